"""Dense `smooth` beside OpenCV, and `segment` on each kind of array beside plain bytes."""

from functools import partial
from statistics import geometric_mean

import cv2
import numpy as np
from common import DENSE, Image, Targets, parse, photos, print_row, resized, time_in_turns

import pymsocl

BAND_COUNTS = (3, 4, 8, 16, 64, 256)
BANDS_PIXELS = 1e6
CROP = np.s_[1000:1600, 1500:2100]


def forms(image: Image) -> dict[str, np.ndarray]:
    half = np.indices(image.shape[:2], np.int16).sum(axis=0) % 1000 < 500
    return {
        "uint8": image,
        "uint16": image * np.uint16(257),
        "float32": image / np.float32(255),
        "float64": image / 255,
        "RGBA": np.dstack([image, np.full(half.shape, 255, np.uint8)]),
        "half masked": np.ma.array(image, mask=half[..., None].repeat(3, axis=2)),
    }


def with_bands(image: Image, bands: int) -> Image:
    """Each band is a blend of red, green and blue, as a spectrum's are."""
    blends = [np.interp(np.linspace(0, 2, bands), range(3), row) for row in np.eye(3)]
    return (image @ np.float32(blends)).astype(np.uint8)


def dense_errors(image: Image) -> list[float]:
    """Root mean squares against the modes of all pixels: of ours, and of the image."""
    exact = pymsocl.smooth(image, preset="paper-quality", **DENSE).astype(float)
    return [
        np.sqrt(np.mean((each - exact) ** 2)) for each in (pymsocl.smooth(image, **DENSE), image)
    ]


def means(rows: list[dict], against: object) -> dict:
    return {name: geometric_mean(row[name] / row[against] for row in rows) for name in rows[0]}


def main() -> None:
    arguments, targets = parse(__doc__, repeats=3), Targets()
    segment = partial(pymsocl.segment, device="cpu")
    smooth = partial(pymsocl.smooth, device="cpu", **DENSE)
    dense, kinds, bands, errors = [], [], [], []
    for name, image in photos(arguments.photos):
        arrays = forms(image)
        jobs = {
            kind: partial(smooth, arrays[kind], range_bandwidth=DENSE["range_bandwidth"] * unit)
            for kind, unit in {"uint8": 1, "uint16": 257, "float32": 1 / 255}.items()
        }
        jobs["OpenCV"] = partial(cv2.pyrMeanShiftFiltering, image, 8, 16, maxLevel=0)
        dense.append(time_in_turns(jobs, 1))
        print_row(name, dense[-1].values())
        errors.append(dense_errors(image[CROP]))

        jobs = {kind: partial(segment, array) for kind, array in arrays.items()}
        jobs["Lab"] = partial(segment, image, color_space="lab")
        # In pairs: among many, the largest would pay for pages that a virtual machine took back.
        pairs = ({"uint8": jobs["uint8"], kind: job} for kind, job in jobs.items())
        timed = [list(time_in_turns(pair, arguments.repeats).values()) for pair in pairs]
        kinds.append({kind: pair[-1] / pair[0] for kind, pair in zip(jobs, timed, strict=True)})
        del arrays
        small = resized(image, BANDS_PIXELS)
        jobs = {n: partial(segment, with_bands(small, n), color_space="raw") for n in BAND_COUNTS}
        bands.append(time_in_turns(jobs, 1))

    print_row("dense, seconds", (geometric_mean(row[name] for row in dense) for name in dense[0]))
    print_row("dense, errors", np.mean(errors, axis=0))
    for ratios in (means(kinds, "uint8"), means(bands, 3)):
        print_row("segment", ratios)
        print_row("  its time", ratios.values())
    targets.at_least("dense smooth against OpenCV", means(dense, "uint8")["OpenCV"], 3)
    for function, rows in (("segment", kinds), ("dense smooth", dense)):
        for kind in ("uint16", "float32"):
            targets.at_most(f"{function}, {kind} against uint8", means(rows, "uint8")[kind], 1.5)
    for count, ratio in list(means(bands, 3).items())[1:]:
        targets.at_most(f"time per band at {count} bands against 3", ratio * 3 / count, 1)
    targets.exit()


if __name__ == "__main__":
    main()
