"""Draws a made-up landscape, so that there is something to segment without a file."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from pymsocl.results.segmentation import Segmentation

WIDTH, HEIGHT = 4896, 3264
PREVIEW_SHRINK = 4
SKY = [(38, 84, 160), (120, 160, 205), (250, 205, 150)]
HILLS = [(130, 120, 160), (84, 100, 130), (62, 112, 84), (150, 160, 60), (96, 70, 44)]
BALLOONS = [(214, 48, 49), (253, 203, 60), (240, 240, 235), (140, 50, 150), (20, 150, 140)]


def landscape() -> NDArray[np.uint8]:
    """Draw 16 megapixels of sky, hills and balloons, with shading and sensor noise."""
    rng = np.random.default_rng(0)
    sky = Image.fromarray(np.array([*SKY, SKY[-1]], np.uint8)[:, np.newaxis])
    picture = sky.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR)
    draw = ImageDraw.Draw(picture)
    draw.ellipse((3300, 1050, 3900, 1650), fill=(255, 246, 214))
    x = np.arange(0, WIDTH + 1, 8)
    for row, colour in enumerate(HILLS):
        waves = sum(
            np.sin(x * octave / 700 + rng.uniform(0, 7)) * 110 / octave for octave in (1, 2, 5, 13)
        )
        ridge = np.column_stack([x, 1600 + 310 * row + waves]).ravel().tolist()
        draw.polygon([*ridge, WIDTH, HEIGHT, 0, HEIGHT], fill=colour)
    for column, colour in enumerate(BALLOONS):
        left, top, size = 250 + 580 * column, rng.uniform(150, 800), rng.uniform(200, 380)
        middle = left + size / 2
        draw.line((middle, top + size, middle + 90, top + size + 700), fill=(25, 20, 20), width=6)
        draw.ellipse((left, top, left + size, top + 1.2 * size), fill=colour)

    shading = Image.fromarray(rng.integers(0, 14, (40, 60), np.uint8)).resize((WIDTH, HEIGHT))
    grain = rng.integers(0, 14, (HEIGHT, WIDTH, 3), np.uint8)
    grain += np.asarray(shading)[..., np.newaxis] // 2
    return np.asarray(np.maximum(np.asarray(picture), grain) - grain)


def before_and_after(image: NDArray[np.uint8], result: Segmentation) -> NDArray[np.uint8]:
    """Put a small copy of the image beside one of its outlined regions."""
    outlined = result.mean_image()
    edges = result.boundaries()
    outlined[edges | np.roll(edges, 2, axis=0) | np.roll(edges, 2, axis=1)] = 0
    halves = (Image.fromarray(half).reduce(PREVIEW_SHRINK) for half in (image, outlined))
    return np.hstack([np.asarray(half) for half in halves])
