import json
import struct
import zlib

import imagecodecs
import imageio.v3 as iio
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image
from scenes import patchwork

import pymsocl
from pymsocl.cli import main

IMAGE = patchwork((30, 44))[0]
DEEP = IMAGE.astype(np.uint16) * 251
STORED = {
    1: lambda image: image,
    2: np.fliplr,
    3: lambda image: np.rot90(image, 2),
    4: np.flipud,
    5: lambda image: image.swapaxes(0, 1),
    6: np.rot90,
    7: lambda image: np.rot90(image, 2).swapaxes(0, 1),
    8: lambda image: np.rot90(image, -1),
}
"""How an upright image is stored under each EXIF orientation."""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_every_shared_file_reads_as_listed_and_segments(data):
    expected, labels = json.loads((data / "expected.json").read_text()), {}
    for name, listed in expected["files"].items():
        if "frames" in listed:
            with pytest.raises(
                pymsocl.FileError, match=f"{listed['frames']} frames.*pymsocl segment"
            ):
                pymsocl.read_image(data / name)
        image = pymsocl.read_image(data / name, frame=0 if "frames" in listed else None)
        labels[name] = pymsocl.segment(image).labels
        found = *np.atleast_3d(image).shape, image.dtype.name, (labels[name] == 0).sum()
        keys = "height", "width", "bands", "dtype", "transparent"
        assert found == tuple(listed[key] for key in keys), name
        assert np.ma.isMaskedArray(image) == (listed["transparent"] > 0), name
    for first, second in expected["identical_pairs"]:
        assert np.array_equal(labels[first], labels[second]), (first, second)


def test_the_shared_orientations_come_out_upright(data):
    first, *others = (pymsocl.read_image(data / f"formats/exif/Landscape_{n}.jpg") for n in STORED)
    assert all(np.abs(other - first.astype(int)).mean() < 4 for other in others)


def test_each_corrupt_png_gives_one_line(data, capfd):
    paths = sorted((data / "formats/pngsuite/corrupt").glob("*.png"))
    assert len(paths) == 14
    for path in paths:
        assert main(["segment", str(path), "-o", "out.png"]) == 1
        (line,) = capfd.readouterr().err.splitlines()
        assert f"cannot read {path}" in line
        assert "damaged" in line


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize(
    ("mode", "suffix", "plain"),
    [
        *[(mode, "png", "L") for mode in ("1", "L", "LA")],
        *[(mode, suffix, "RGB") for mode in ("P", "RGBA") for suffix in ("png", "tif")],
        ("1", "tif", "L"),
        ("CMYK", "tif", "RGB"),
        ("RGB", "tif", "RGB"),
        ("RGB", "webp", "RGB"),
    ],
)
def test_pictures_are_read_upright_as_grey_or_rgb(mode, suffix, plain, orientation):
    stored, exif = Image.fromarray(STORED[orientation](IMAGE)).convert(mode), Image.Exif()
    exif[0x0112] = orientation
    stored.save(f"x.{suffix}", exif=exif, lossless=True)
    found = pymsocl.read_image(f"x.{suffix}")
    assert np.array_equal(STORED[orientation](found), stored.convert(plain))
    assert (type(found), found.flags.writeable) == (np.ndarray, True)


@pytest.mark.parametrize("suffix", ["jpg", "avif", "heic"])
def test_lossy_formats_are_upright(suffix):
    pillow_heif.register_heif_opener()
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(STORED[6](IMAGE)).save(
        f"x.{suffix}", exif=exif.tobytes(), quality=95, chroma=444
    )
    assert np.abs(pymsocl.read_image(f"x.{suffix}") - IMAGE.astype(int)).mean() < 12


SIX = patchwork((30, 44), 6)[0].astype(np.float32)
TIFFS = {
    "deep": (DEEP, DEEP, {}),
    "big-endian": (DEEP, DEEP, {"byteorder": ">"}),
    "planar": (DEEP, DEEP.transpose(2, 0, 1), {"photometric": "rgb", "planarconfig": "separate"}),
    "tiled BigTIFF": (DEEP, DEEP, {"tile": (16, 16), "compression": "lzw", "bigtiff": True}),
    "ImageJ": (SIX, SIX.transpose(2, 0, 1), {"imagej": True, "metadata": {"axes": "CYX"}}),
    "OME": (SIX, SIX.transpose(2, 0, 1), {"ome": True, "metadata": {"axes": "CYX"}}),
    "an array as it is": (SIX, SIX, {}),
    "white is 0": (DEEP[..., 0], ~DEEP[..., 0], {"photometric": "miniswhite"}),
    "signed": (DEEP[..., 0].view(np.int16), DEEP[..., 0].view(np.int16), {}),
}


@pytest.mark.parametrize("name", TIFFS)
def test_tiffs(name):
    expected, stored, options = TIFFS[name]
    tifffile.imwrite("x.tif", stored, **options)
    found = pymsocl.read_image("x.tif")
    assert found.dtype == expected.dtype
    assert np.array_equal(found, expected)


def test_a_tiffs_overviews_are_no_frames():
    with tifffile.TiffWriter("x.tif") as tiff:
        tiff.write(IMAGE)
        tiff.write(IMAGE[::3, ::5], subfiletype=1)
    assert np.array_equal(pymsocl.read_image("x.tif"), IMAGE)


@pytest.mark.parametrize(
    ("dtype", "nodata"),
    [("u1", "0"), ("i2", "-9999"), ("f4", "nan"), ("f4", "-3.4028234663852886e+38")],
)
def test_nodata_in_one_band_is_masked_only_if_far_from_the_data(dtype, nodata):
    image = IMAGE.astype(dtype) + 1
    image[:5] = image[9, 9, 0] = float(nodata)
    tifffile.imwrite("x.tif", image, photometric="rgb", extratags=[(42113, "s", 0, nodata)])
    found = pymsocl.read_image("x.tif")
    assert found.mask[:5].all()
    assert np.argwhere(found.mask[5:, :, 0]).tolist() == [[4, 9]] * (dtype != "u1")


def test_the_mask_of_a_jpeg_compressed_geotiff():
    shown = IMAGE[..., 0] > 100
    with tifffile.TiffWriter("x.tif") as tiff:
        tiff.write(IMAGE, compression="jpeg", metadata=None)
        tiff.write(shown, subfiletype=4, photometric="mask", metadata=None)
    found = pymsocl.read_image("x.tif")
    assert np.array_equal(found.mask[..., 0], ~shown)
    assert np.abs(found.data - IMAGE.astype(int)).mean() < 12


def test_nodata_in_a_palette():
    indices, colours = (
        IMAGE[..., 0] // 64,
        np.arange(768, dtype=np.uint16).reshape(3, 256) // 3 * 257,
    )
    tifffile.imwrite("x.tif", indices, colormap=colours, extratags=[(42113, "s", 0, "2")])
    found = pymsocl.read_image("x.tif")
    assert np.array_equal(found.data, colours.T[indices] // 257)
    assert np.array_equal(found.mask[..., 0], indices == 2)


def test_deep_png_with_alpha_under_a_wrong_name(folder):
    alpha = np.where(IMAGE[..., 0] > 100, 300, 0).astype(np.uint16)
    (folder / "x.jpg").write_bytes(imagecodecs.png_encode(np.dstack([DEEP, alpha])))
    found = pymsocl.read_image("x.jpg")
    assert np.array_equal(found.data, DEEP)
    assert np.array_equal(found.mask[..., 1], alpha == 0)


@pytest.mark.parametrize("suffix", ["tif", "gif", "png", "webp"])
def test_one_of_several_frames(suffix):
    frames = [Image.fromarray(IMAGE // 64 * 64 + 9 * n) for n in range(3)]
    frames[0].save(f"x.{suffix}", save_all=True, append_images=frames[1:], lossless=True)
    with pytest.raises(pymsocl.FileError, match="has 3 frames"):
        pymsocl.read_image(f"x.{suffix}")
    for number, frame in enumerate(frames):
        assert np.array_equal(pymsocl.read_image(f"x.{suffix}", frame=number), frame)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp", "avif", "bmp", "gif"])
@pytest.mark.parametrize("kept", [0, 0.002, 0.02, 0.5, 0.9])
def test_a_truncated_file_gives_one_line(folder, capfd, suffix, kept):
    whole = iio.imwrite("<bytes>", patchwork((99, 99))[0], extension=f".{suffix}", plugin="pillow")
    (folder / f"x.{suffix}").write_bytes(whole[: int(kept * len(whole))])
    assert main(["segment", f"x.{suffix}", "-o", "out.png"]) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert f"cannot read x.{suffix}" in line


def png_header(width, height):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b"")


def test_a_file_past_the_limit_is_refused_from_its_header(folder):
    (folder / "x.png").write_bytes(png_header(50_000, 50_000))
    tifffile.imwrite("x.tif", shape=(50_000, 50_000), dtype="u1")  # sparse on disk
    limit = Image.MAX_IMAGE_PIXELS
    for name in ("x.png", "x.tif"):
        with pytest.raises(pymsocl.FileError, match="limits are 2147483647 pixels"):
            pymsocl.read_image(name)
    assert Image.MAX_IMAGE_PIXELS == limit is not None


def test_pillows_own_limit_does_not_apply(monkeypatch):
    iio.imwrite("x.bmp", IMAGE)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert np.array_equal(pymsocl.read_image("x.bmp"), IMAGE)


def test_a_missing_file():
    with pytest.raises(FileNotFoundError, match=r"missing\.png"):
        pymsocl.read_image("missing.png")
