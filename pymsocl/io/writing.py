"""Encodes pictures, labels, tables and figures as the bytes of files."""

import csv
import io
import zlib
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pymsocl.arrays.images import Volume, take_image
from pymsocl.arrays.nodata import moved_off
from pymsocl.arrays.survey import survey_volume
from pymsocl.io.picture import Header, Picture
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
    **{suffix: {"quality": 95} for suffix in JPEG},
    ".bmp": {},
    ".gif": {},
}
PICTURE_FORMATS = (".png", *PILLOW_OPTIONS, *TIFF)
WITHOUT_ALPHA = (*JPEG, ".bmp")
MAX_CLASSIC_TIFF_BYTES = 2**31
PNG_HEADER_BYTES = 33


def encode_picture(
    suffix: str,
    image: NDArray[Any],
    hidden: NDArray[np.bool_] | None = None,
    *,
    source: Picture | None = None,
    header: Header | None = None,
    shown_range: Any = None,
) -> bytes:
    """Encode an image of a `source` file. `hidden` pixels are transparent, or masked in a GeoTIFF.

    A TIFF has the image's own values. The other formats are for looking at, so they get it
    stretched over `shown_range`, by default its own, unless it is a picture already.
    """
    import imagecodecs

    suffix, axes = suffix.lower(), source.axes if source else 2
    bands = image.shape[-1] if image.ndim > axes else 1
    usual = image.dtype in (np.uint8, np.uint16) and bands in (1, 3)
    if suffix not in TIFF and not (image.dtype == np.uint8 and (not source or source.for_viewing)):
        shown_range = shown_range or own_range(image, hidden)
        deep_enough = usual and (image.dtype == np.uint8 or suffix == ".png")
        if not (deep_enough and np.allclose(shown_range, (0, np.iinfo(image.dtype).max))):
            image, usual = to_look_at(image, hidden, shown_range), True
            image, bands = (image[..., 0].copy(), 1) if bands == 1 else (image, 3)
    profile = source.profile if source and usual else None
    if profile and profile[16:20] != (b"RGB " if bands == 3 else b"GRAY"):
        profile = None
    if suffix in TIFF and header:
        return _encode_geotiff(image, axes, hidden, header)
    has_alpha = hidden is not None and usual and suffix not in WITHOUT_ALPHA
    if hidden is not None and has_alpha:
        alpha = ~hidden[..., None] * image.dtype.type(np.iinfo(image.dtype).max)
        image = np.concatenate([image.reshape(*hidden.shape, -1), alpha], axis=-1)
    if suffix in TIFF:
        return _encode_tiff(image, axes, has_alpha, iccprofile=profile)
    if suffix == ".png":
        return _encode_png(image, profile)
    if suffix in JPEG and not profile:
        return bytes(imagecodecs.jpeg8_encode(np.ascontiguousarray(image), level=95))
    if image.shape[2:] == (2,):  # these formats have alpha only with colour
        image, profile = image[..., [0, 0, 0, 1]], None
    import imageio.v3 as iio

    options: dict[str, Any] = PILLOW_OPTIONS[suffix] | ({"icc_profile": profile} if profile else {})
    return bytes(iio.imwrite("<bytes>", image, extension=suffix, plugin="pillow", **options))


def own_range(image: NDArray[Any], hidden: NDArray[np.bool_] | None) -> Any:
    """Find the values of an image that are to be shown as black and white."""
    return survey_volume(_as_volume(image, hidden), Options()).display_range


def to_look_at(
    image: NDArray[Any], hidden: NDArray[np.bool_] | None, shown_range: Any
) -> NDArray[np.uint8]:
    """Stretch an image over a range, to 8-bit RGB."""
    return np.asarray(for_display(_as_volume(image, hidden), shown_range)[0])


def encode_labels(suffix: str, labels: NDArray[np.int32], header: Header | None = None) -> bytes:
    """Encode labels as a TIFF of 32 bits or a PNG of 16."""
    if suffix.lower() in TIFF:
        return _encode_tiff(labels, labels.ndim, extratags=header.tags if header else ())
    if (count := labels.max()) > np.iinfo(np.uint16).max:
        raise ValueError(f"a PNG cannot hold {count} labels, only 65535; use a .tif")
    return _encode_png(labels.astype(np.uint16))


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


def _as_volume(image: NDArray[Any], hidden: NDArray[np.bool_] | None) -> Volume:
    mask = None if hidden is None else ~hidden
    return take_image(image, mask, 2 if image.ndim > 2 else None, on_empty=lambda _: None)[0]


def _encode_png(image: NDArray[Any], profile: bytes | None = None) -> bytes:
    import imagecodecs

    png = bytes(imagecodecs.png_encode(image, level=1, filter=imagecodecs.PNG.FILTER.SUB))
    if not profile:
        return png
    chunk = b"iCCPprofile\0\0" + zlib.compress(profile)  # imagecodecs cannot write it
    chunk = (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    return png[:PNG_HEADER_BYTES] + chunk + png[PNG_HEADER_BYTES:]


def _encode_geotiff(
    image: NDArray[Any], axes: int, hidden: NDArray[np.bool_] | None, header: Header
) -> bytes:
    if header.nodata is not None:
        moved = moved_off(image, header.nodata)
        if hidden is not None:  # many programs know a nodata value, and no mask
            moved = np.array(moved, copy=moved is image or None)
            moved[hidden], hidden = header.nodata, None
        image = moved
    return _encode_tiff(
        image, axes, shown=None if hidden is None else ~hidden, extratags=header.tags
    )


def _encode_tiff(
    image: NDArray[Any],
    axes: int,
    has_alpha: bool = False,
    shown: NDArray[np.bool_] | None = None,
    **more: Any,
) -> bytes:
    import tifffile

    stream, options = (
        io.BytesIO(),
        tiff_options(image.shape[-1] if image.ndim > axes else 1, has_alpha),
    )
    with tifffile.TiffWriter(stream, bigtiff=image.nbytes > MAX_CLASSIC_TIFF_BYTES) as tiff:
        for page in image if axes > 2 else [image]:
            tiff.write(page, **options, **more)
        if shown is not None and axes == 2:
            tiff.write(shown, photometric="mask", subfiletype=4, compression="zlib", metadata=None)
    return stream.getvalue()
