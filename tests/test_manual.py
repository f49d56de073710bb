"""The manual's examples run, and its links lead somewhere.

A page's Python blocks run in order, in one namespace. Outside the README, `pymsocl` and `image` are
given. Examples may read any NAME.jpg, photos/*.jpg, clip.mp4, stack.tif and scene.tif.
"""

import glob
import re
import shlex
import shutil
from pathlib import Path

import av
import imageio.v3 as iio
import matplotlib.pyplot as plt
import pytest
import rasters
import tifffile
from scenes import moving_square, patchwork

import pymsocl
from pymsocl.cli import commands as cli

ROOT = Path(__file__).resolve().parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(?:^|&&) *(?:\S*/)?(?:python3? -m )?pymsocl ([^&#\n]+)", re.MULTILINE)
FILE = re.compile(r"\.[a-z]\w+$|/$")


def read(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return FENCE.sub("", read(page))


def python_blocks(page):
    """Each is padded, so that a traceback has the page's line numbers."""
    text = read(page)
    blocks = (block for block in FENCE.finditer(text) if block[1] == "python")
    return ["\n" * text.count("\n", 0, block.start(2)) + block[2] for block in blocks]


def commands(page):
    """In prose, a command that names no file is only being spoken of."""
    spans = re.findall(r"`([^`]+)`", prose(page))
    lines = [" ".join(words) for words in map(str.split, spans) if any(map(FILE.search, words))]
    lines += [code for language, code in FENCE.findall(read(page)) if language != "python"]
    found = COMMAND.findall("\n".join(lines).replace("\\\n", " "))
    return [line.strip() for line in found if "://" not in line]  # an address is another machine


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for link in re.findall(r"\]\(([^):]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


def provide_photos(example):
    for name in {*re.findall(r"\w+\.jpg", example)} - {"photo.jpg"}:
        shutil.copy("photo.jpg", name)


def run_python(page):
    names = {} if page == README else {"pymsocl": pymsocl, "image": pymsocl.read_image("photo.jpg")}
    try:
        for block in python_blocks(page):
            provide_photos(block)
            exec(compile(block, page, "exec"), names)
    finally:
        plt.close("all")


def run_command(line):
    provide_photos(line)
    words = [each for word in shlex.split(line) for each in sorted(glob.glob(word)) or [word]]
    assert cli.main(words) == 0
    assert [word for word in words if FILE.search(word) and not Path(word).exists()] == []


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    (folder / "photos").mkdir()
    photo = patchwork((120, 160), patches=40)[0]
    for name in ("photo.jpg", "photos/a.jpg", "photos/b.jpg"):
        iio.imwrite(folder / name, photo)
    tifffile.imwrite(folder / "stack.tif", patchwork((8, 30, 40), bands=1)[..., 0])
    rasters.write(folder / "scene.tif", rasters.fields(90, 120, bands=4))
    with av.open(folder / "clip.mp4", "w") as movie:
        stream = movie.add_stream("mpeg4", 25, width=96, height=60)
        for frame in moving_square(8, (60, 96))[0]:
            movie.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        movie.mux(stream.encode())
    return folder


@pytest.fixture
def among_files(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))


@pytest.mark.parametrize("page", [*filter(python_blocks, PAGES)], ids=lambda page: page.name)
def test_python_examples_run(page, among_files):
    run_python(page)


@pytest.mark.parametrize("line", sorted({line for page in PAGES for line in commands(page)}))
def test_commands_run_and_write_their_files(line, among_files):
    run_command(line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


def test_the_readme_links_to_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name}" not in read(README)] == []


def test_the_faults_of_a_bad_page_are_found(among_files):
    page = Path("bad.md")
    page.write_text(
        "# A `bad(page)`\n"
        "[Here](#a-badpage), [no heading](bad.md#gone), [no file](gone.md), [away](https://a.b).\n"
        "`pymsocl segment` is spoken of, and `pymsocl smooth gone.png -o out.png` is run.\n"
        "```sh\n"
        "cd . && bin/pymsocl devices  # a remark\n"
        "pymsocl raster scene.tif --scheduler tcp://head:8786\n"
        "```\n"
        "```python\n"
        "pymsocl.segment(image, bandwidth=3)\n"
        "```\n"
    )
    assert list(broken_links(page)) == ["bad.md#gone", "gone.md"]
    assert commands(page) == ["smooth gone.png -o out.png", "devices"]
    with pytest.raises(AssertionError):
        run_command(commands(page)[0])
    with pytest.raises(TypeError, match="bandwidth"):
        run_python(page)
