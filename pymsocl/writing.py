"""Writing results, for the command line: each is encoded first, and then stored whole."""

import csv
import io
import os
import secrets
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pymsocl.images import take_image
from pymsocl.measurements import Table
from pymsocl.pictures import for_display
from pymsocl.reading import FileError
from pymsocl.value_range import find_value_range, sample_values

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TIFF = (".tif", ".tiff")
LABEL_FORMATS = (*TIFF, ".png")
FIGURE_FORMATS = (".png", ".svg", ".pdf")
PILLOW_OPTIONS: dict[str, dict[str, Any]] = {
    ".jpg": {"quality": 95},
    ".jpeg": {"quality": 95},
    ".webp": {"lossless": True, "method": 0, "exact": True},
    ".avif": {"quality": 90, "speed": 10},
    ".bmp": {},
    ".gif": {},
}
PICTURE_FORMATS = (".png", *PILLOW_OPTIONS, *TIFF)
WITHOUT_ALPHA = (".jpg", ".jpeg", ".bmp")
GDAL_NODATA_TAG = 42113


def check_targets(
    sources: Iterable[Path],
    targets: Iterable[tuple[Path, Collection[str]]],
    made: Collection[Path] = (),
) -> None:
    """Refuse, before any work, outputs that could not or should not be written.

    Each target comes with the suffixes that it may have. The folders in `made` will be made.
    """
    inputs, taken = {_identity(source) for source in sources}, set()
    for path, suffixes in targets:
        if path.suffix.lower() not in suffixes:
            raise ValueError(f"{path} must end in one of {', '.join(suffixes)}")
        if _identity(path) in inputs:
            raise ValueError(f"{path} is the input; name another file for the output")
        # Some file systems ignore case.
        if (name := os.path.realpath(path).casefold()) in taken:
            raise ValueError(f"two outputs are both {path}; give each its own file")
        if not path.parent.is_dir() and path.parent not in made:
            raise FileError(f"cannot write {path}: there is no folder {path.parent}")
        taken.add(name)


def encode_picture(
    suffix: str,
    image: NDArray[Any],
    hidden: NDArray[np.bool_] | None = None,
    *,
    nodata: float | None = None,
    value_range: Any = None,
) -> bytes:
    """In its own values where the format holds them, and otherwise as 8-bit RGB to look at.

    `hidden` pixels are transparent, or in a TIFF with a `nodata` value, marked by that.
    """
    import imagecodecs
    import imageio.v3 as iio

    suffix, bands = suffix.lower(), np.atleast_3d(image).shape[-1]
    deep_enough = image.dtype == np.uint8 or (image.dtype == np.uint16 and suffix in LABEL_FORMATS)
    usual = deep_enough and bands in (1, 3)
    if not usual and suffix not in TIFF:
        volume = take_image(image, None if hidden is None else ~hidden, -1 if bands > 1 else None)[
            0
        ]
        image, usual = (
            for_display(volume, value_range or find_value_range(volume, sample_values(volume)))[0],
            True,
        )
    tagged = suffix in TIFF and nodata is not None
    has_alpha = hidden is not None and usual and not tagged and suffix not in WITHOUT_ALPHA
    if hidden is not None and has_alpha:
        image = np.dstack([image, ~hidden * image.dtype.type(np.iinfo(image.dtype).max)])
    if suffix in TIFF:
        return _encode_tiff(image, nodata, has_alpha)
    if suffix == ".png":
        return bytes(imagecodecs.png_encode(image, level=1, filter=imagecodecs.PNG.FILTER.SUB))
    if image.shape[2:] == (2,):  # these formats have alpha only with colour
        image = image[..., [0, 0, 0, 1]]
    options = PILLOW_OPTIONS[suffix]
    return bytes(iio.imwrite("<bytes>", image, extension=suffix, plugin="pillow", **options))


def encode_labels(suffix: str, labels: NDArray[np.int32]) -> bytes:
    if suffix.lower() in TIFF:
        return _encode_tiff(labels)
    if (count := labels.max()) > np.iinfo(np.uint16).max:
        raise ValueError(f"a PNG cannot hold {count} labels, only 65535; use a .tif")
    return encode_picture(suffix, labels.astype(np.uint16))


def encode_table(table: Table) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(table)
    writer.writerows(zip(*(column.tolist() for column in table.values()), strict=True))
    return text.getvalue().encode()


def encode_figure(suffix: str, figure: "Figure") -> bytes:
    stream = io.BytesIO()
    figure.savefig(stream, format=suffix[1:].lower())
    return stream.getvalue()


def store(contents: Mapping[Path, bytes]) -> None:
    """No file is replaced until all are written, and none is ever there in part."""
    partials: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            if path.is_dir():
                raise IsADirectoryError("it is a folder")
            name = f".pymsocl-{secrets.token_hex(4)}.partial"
            partials[path] = Path(os.path.realpath(path)).with_name(name)
            partials[path].write_bytes(content)
        for path, partial in partials.items():
            os.replace(partial, os.path.realpath(path))
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        for partial in partials.values():
            with suppress(OSError):
                partial.unlink()


def _encode_tiff(
    image: NDArray[Any], nodata: float | None = None, has_alpha: bool = False
) -> bytes:
    import tifffile

    channels, stream = np.atleast_3d(image).shape[-1], io.BytesIO()
    colours = 3 if channels - has_alpha == 3 else 1
    tifffile.imwrite(
        stream,
        image,
        bigtiff=image.nbytes > 2**31,
        photometric="rgb" if colours == 3 else "minisblack",
        planarconfig="contig" if channels > 1 else None,
        extrasamples=["unassalpha" if has_alpha else "unspecified"] * (channels - colours),
        compression="zlib",
        compressionargs={"level": 1},
        metadata=None,
        extratags=[] if nodata is None else [(GDAL_NODATA_TAG, "s", 0, f"{nodata:.17g}", True)],
    )
    return stream.getvalue()


def _identity(path: Path) -> object:
    """The same for every name of a file."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino
