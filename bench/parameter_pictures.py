"""Draws the pictures of docs/parameters.md: one photo, with one option varied in each row."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from common import Image, resized
from PIL import Image as Picture
from PIL import ImageDraw, ImageFont

import pymsocl

PIXELS = 1200 * 800
PANEL_WIDTH = 400
CAPTION_HEIGHT = 26
GAP = 4
ROWS: dict[str, list[Any]] = {
    "spatial_bandwidth": ["0.5%", "2%", "6%"],
    "range_bandwidth": ["1.5%", "3%", "8%"],
    "min_size": [1, 36, 3000],
    "max_size": [2000, 8000, 32000],
    "n_regions": [5, 30, 200],
}
SMOOTHING = {"spatial_bandwidth": 16, "range_bandwidth": 16}


def panel(image: Image, caption: str) -> Picture.Image:
    height = round(PANEL_WIDTH * image.shape[0] / image.shape[1])
    framed = Picture.new("RGB", (PANEL_WIDTH + GAP, height + CAPTION_HEIGHT), "white")
    framed.paste(Picture.fromarray(image).resize((PANEL_WIDTH, height), Picture.Resampling.LANCZOS))
    ImageDraw.Draw(framed).text((2, height + 3), caption, "black", ImageFont.load_default(16))
    return framed


def segmented(image: Image, option: str, value: Any) -> Picture.Image:
    result = pymsocl.segment(image, **{option: value})
    painted = result.mean_image()
    painted[result.boundaries()] //= 2
    count = "" if option == "n_regions" else f": {result.n_regions:,} regions"
    return panel(painted, f"{option}={value!r}{count}".replace("'", '"'))


def smoothed(image: Image) -> list[Picture.Image]:
    """The middle of the photo, pixel for pixel."""
    top, left = (side // 3 for side in image.shape[:2])
    middle = np.s_[top : 2 * top, left : 2 * left]
    return [panel(image[middle], "The photo")] + [
        panel(pymsocl.smooth(image, sampling=each, **SMOOTHING)[middle], f'sampling="{each}"')
        for each in ("adaptive", "dense")
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("folder", type=Path, help="where the pictures go")
    arguments = parser.parse_args()
    image = resized(pymsocl.read_image(arguments.photo), PIXELS)
    rows = {name: [segmented(image, name, each) for each in ROWS[name]] for name in ROWS}
    rows |= {"sampling": smoothed(image), "photo": [panel(image, "The photo")]}
    for name, panels in rows.items():
        path = arguments.folder / f"choosing-{name.replace('_', '-')}.jpg"
        Picture.fromarray(np.hstack(panels)[:, :-GAP]).save(path, quality=80, optimize=True)


if __name__ == "__main__":
    main()
