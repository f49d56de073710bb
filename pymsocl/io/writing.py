"""Encodes pictures, labels, tables and figures as the bytes of files."""

import csv
import io
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pymsocl.arrays.images import take_image
from pymsocl.arrays.survey import survey_volume
from pymsocl.io.decoding import Tags
from pymsocl.options.keywords import Options
from pymsocl.results.measurements import Table
from pymsocl.results.pictures import for_display

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TIFF = (".tif", ".tiff")
JPEG = (".jpg", ".jpeg")
LABEL_FORMATS = (*TIFF, ".png")
FIGURE_FORMATS = (".png", ".svg", ".pdf")
PILLOW_OPTIONS: dict[str, dict[str, Any]] = {
    ".webp": {"lossless": True, "method": 0, "exact": True},
    ".avif": {"quality": 90, "speed": 10},
    ".bmp": {},
    ".gif": {},
}
PICTURE_FORMATS = (".png", *JPEG, *PILLOW_OPTIONS, *TIFF)
WITHOUT_ALPHA = (*JPEG, ".bmp")
GDAL_NODATA_TAG = 42113
MAX_CLASSIC_TIFF_BYTES = 2**31


def encode_picture(
    suffix: str,
    image: NDArray[Any],
    hidden: NDArray[np.bool_] | None = None,
    *,
    nodata: float | None = None,
    value_range: Any = None,
    georeferencing: Tags = (),
    axes: int = 2,
) -> bytes:
    """Encode an image in its own values if the format holds them, or else as 8-bit RGB.

    `hidden` pixels are transparent, or in a TIFF with a `nodata` value, marked by that. Only a
    TIFF holds a volume, which has 3 `axes`.
    """
    import imagecodecs

    suffix, bands = suffix.lower(), image.shape[-1] if image.ndim > axes else 1
    deep_enough = image.dtype == np.uint8 or (image.dtype == np.uint16 and suffix in LABEL_FORMATS)
    usual = deep_enough and bands in (1, 3)
    if not usual and suffix not in TIFF:
        image, usual = to_look_at(image, hidden, value_range), True
    tagged = suffix in TIFF and nodata is not None
    has_alpha = hidden is not None and usual and not tagged and suffix not in WITHOUT_ALPHA
    if hidden is not None and has_alpha:
        alpha = ~hidden[..., None] * image.dtype.type(np.iinfo(image.dtype).max)
        image = np.concatenate([image.reshape(*hidden.shape, -1), alpha], axis=-1)
    if suffix in TIFF:
        return _encode_tiff(image, axes, nodata, has_alpha, georeferencing)
    if suffix == ".png":
        return bytes(imagecodecs.png_encode(image, level=1, filter=imagecodecs.PNG.FILTER.SUB))
    if suffix in JPEG:
        return bytes(imagecodecs.jpeg8_encode(np.ascontiguousarray(image), level=95))
    if image.shape[2:] == (2,):  # these formats have alpha only with colour
        image = image[..., [0, 0, 0, 1]]
    import imageio.v3 as iio

    options = PILLOW_OPTIONS[suffix]
    return bytes(iio.imwrite("<bytes>", image, extension=suffix, plugin="pillow", **options))


def to_look_at(
    image: NDArray[Any], hidden: NDArray[np.bool_] | None, value_range: Any
) -> NDArray[np.uint8]:
    """Stretch an image over a value range, by default its own, to 8-bit RGB."""
    mask = None if hidden is None else ~hidden
    volume, _ = take_image(image, mask, 2 if image.ndim > 2 else None)
    value_range = value_range or survey_volume(volume, Options(color_space="raw")).value_range
    return np.asarray(for_display(volume, value_range)[0])


def encode_labels(suffix: str, labels: NDArray[np.int32], georeferencing: Tags = ()) -> bytes:
    """Encode labels as a TIFF of 32 bits or a PNG of 16."""
    if suffix.lower() in TIFF:
        return _encode_tiff(
            labels, labels.ndim, 0 if georeferencing else None, False, georeferencing
        )
    if (count := labels.max()) > np.iinfo(np.uint16).max:
        raise ValueError(f"a PNG cannot hold {count} labels, only 65535; use a .tif")
    return encode_picture(suffix, labels.astype(np.uint16))


def encode_table(table: Table, *, header: bool = True) -> bytes:
    """Encode a table as CSV."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([table] * header)
    writer.writerows(zip(*(column.tolist() for column in table.values()), strict=True))
    return text.getvalue().encode()


def encode_figure(suffix: str, figure: "Figure") -> bytes:
    """Encode a matplotlib figure in the format that a suffix names."""
    stream = io.BytesIO()
    figure.savefig(stream, format=suffix[1:].lower())
    return stream.getvalue()


def tiff_options(channels: int, has_alpha: bool = False) -> dict[str, Any]:
    """Return tifffile's arguments for a page of so many channels."""
    colours = 3 if channels - has_alpha == 3 else 1
    return {
        "photometric": "rgb" if colours == 3 else "minisblack",
        "planarconfig": "contig" if channels > 1 else None,
        "extrasamples": ["unassalpha" if has_alpha else "unspecified"] * (channels - colours),
        "compression": "zlib",
        "compressionargs": {"level": 1},
        "metadata": None,
    }


def _encode_tiff(
    image: NDArray[Any], axes: int, nodata: float | None, has_alpha: bool, georeferencing: Tags
) -> bytes:
    import tifffile

    stream = io.BytesIO()
    marks = [] if nodata is None else [(GDAL_NODATA_TAG, "s", 0, f"{nodata:.17g}")]
    # tifffile reads text as Unicode, and writes only ASCII or bytes.
    tags: list[Any] = [
        (*head, value.encode() if isinstance(value, str) else value, True)
        for *head, value in (*georeferencing, *marks)
    ]
    options = tiff_options(image.shape[-1] if image.ndim > axes else 1, has_alpha)
    with tifffile.TiffWriter(stream, bigtiff=image.nbytes > MAX_CLASSIC_TIFF_BYTES) as tiff:
        for page in image if axes > 2 else [image]:
            tiff.write(page, extratags=tags, **options)
    return stream.getvalue()
