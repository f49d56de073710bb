"""The files of microscopes, scanners and cameras are read as their makers' tools show them."""

import os
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from scenes import fields

import pymsocl
from pymsocl.io.reading import read_picture

STACK = np.arange(12 * 20 * 30, dtype=np.uint16).reshape(12, 20, 30)
PHOTO = np.uint8(fields(30, 220, 3))
pytestmark = pytest.mark.usefixtures("in_a_folder")


def ome(**sizes):
    return {
        "ome": True,
        "metadata": {"axes": "ZYX"} | {f"PhysicalSize{k}": v for k, v in sizes.items()},
    }


def imagej(axes="ZYX", **stated):
    return {"imagej": True, "resolution": (2, 4), "metadata": {"axes": axes, **stated}}


@pytest.mark.parametrize(
    ("options", "spacing"),
    [
        (ome(Z=2, Y=0.25, X=0.5), (4, 0.5, 1)),
        (ome(Z=2, Y=500, X=500, YUnit="nm", XUnit="nm"), (4, 1, 1)),
        (ome(Y=0.5, X=0.5), None),
        (imagej(spacing=2, unit="um"), (4, 0.5, 1)),
        (imagej(spacing=2000, unit="micron", zunit="nm"), (4, 0.5, 1)),
        (imagej(unit="um"), (2, 0.5, 1)),
        (imagej("TYX", unit="um"), None),
    ],
)
def test_a_voxels_sides(options, spacing):
    tifffile.imwrite("in.tif", STACK, **options)
    assert read_picture("in.tif", stacks=True).spacing == (spacing and pytest.approx(spacing))


@pytest.mark.parametrize(("offset", "gain"), [(-32768, 1), (5, 0.25)])
def test_imagejs_calibration_of_the_values(offset, gain):
    tifffile.imwrite("in.tif", STACK, **imagej(cf=0, c0=offset, c1=gain))
    assert np.array_equal(pymsocl.read_volume("in.tif"), STACK * float(gain) + offset)


def test_a_display_table_is_not_measured():
    green = np.outer((0, 256, 0), np.arange(256)).astype("u2")
    tifffile.imwrite("in.tif", PHOTO[..., 0], imagej=True, colormap=green)
    assert np.array_equal(pymsocl.read_image("in.tif"), PHOTO[..., 0])


def test_a_palette_of_8_bits_is_not_black():
    tifffile.imwrite("in.tif", PHOTO[..., 0], colormap=np.tile(np.arange(256, dtype="u2"), (3, 1)))
    assert np.array_equal(pymsocl.read_image("in.tif")[..., 2], PHOTO[..., 0])


def test_a_slide_is_its_largest_image():
    with tifffile.TiffWriter("in.svs") as file:
        for image, text in (
            (PHOTO, "160x160"),
            (PHOTO[::8, ::8], "160x160 -> 20x20"),
            (PHOTO[:9], "label 160x9"),
        ):
            tile = (32, 32) if image is PHOTO else None
            file.write(
                image, tile=tile, description=f"Aperio Image Library v1\n{text}", metadata=None
            )
    assert np.array_equal(pymsocl.read_image("in.svs"), PHOTO)


def test_a_thumbnail_may_come_first():
    with tifffile.TiffWriter("in.tif") as file:
        file.write(PHOTO[::8, ::8], subfiletype=1, metadata=None)
        file.write(PHOTO[..., 0] > 99, photometric="minisblack", metadata=None)
    assert np.array_equal(pymsocl.read_image("in.tif") > 0, PHOTO[..., 0] > 99)


def test_a_raw_photo_is_not_taken_for_its_thumbnail():
    with tifffile.TiffWriter("in.nef") as file:
        file.write(PHOTO[::8, ::8], subifds=1)
        file.write(PHOTO[..., 1].astype("u2"), photometric="cfa")
    with pytest.raises(pymsocl.FileError, match="raw photo"):
        pymsocl.read_image("in.nef")


@pytest.mark.parametrize("kept", [0.3, 0.5, 0.8, 0.95])
@pytest.mark.parametrize(
    "options", [{}, {"metadata": None}, {"compression": "zlib"}, imagej(), ome()]
)
def test_a_truncated_stack_is_refused(options, kept):
    tifffile.imwrite("in.tif", STACK, **options)
    assert np.array_equal(pymsocl.read_volume("in.tif"), STACK)
    os.truncate("in.tif", int(os.path.getsize("in.tif") * kept))
    with pytest.raises(pymsocl.FileError, match="truncated"):
        pymsocl.read_volume("in.tif")


def test_an_acquisition_that_ended_early_is_refused():
    tifffile.imwrite("in.tif", STACK, **ome())
    tifffile.tiffcomment(
        "in.tif", tifffile.tiffcomment("in.tif").replace('SizeZ="12"', 'SizeZ="15"')
    )
    with pytest.raises(pymsocl.FileError, match="lacks some of the planes"):
        pymsocl.read_volume("in.tif")


@pytest.mark.parametrize("read", [pymsocl.read_image, pymsocl.read_video])
def test_a_format_that_is_not_read_is_not_called_damaged(read):
    np.save("in.npy", PHOTO)
    with pytest.raises(pymsocl.FileError, match="that pymsocl reads") as raised:
        read("in.npy")
    assert "damaged" not in str(raised.value)


def test_a_compression_that_is_not_read_is_not_called_damaged():
    tifffile.imwrite("in.tif", PHOTO)
    with tifffile.TiffFile("in.tif", mode="r+b") as file:
        file.pages.first.tags["Compression"].overwrite(32809)
    with pytest.raises(pymsocl.FileError, match="compression that pymsocl does not read"):
        pymsocl.read_image("in.tif")


def test_a_pngs_orientation_may_follow_its_pixels():
    Image.fromarray(PHOTO[:80]).save("in.png")
    (exif := Image.Exif())[0x0112] = 6
    chunk, png = b"eXIf" + exif.tobytes()[6:], Path("in.png").read_bytes()
    chunk = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    Path("in.png").write_bytes(png[:-12] + chunk + png[-12:])
    assert np.array_equal(pymsocl.read_image("in.png"), np.rot90(PHOTO[:80], -1))
