"""Made-up inputs of any size, of kinds that the code was not tuned to."""

from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np
from common import Image, scenes

Shape = tuple[int, int]


class Input(NamedTuple):
    image: np.ndarray
    rgb: Image
    """The same picture for peers that take nothing else."""
    options: dict[str, Any]


def blurred(shape: Shape, knots: Shape, low: int, high: int) -> Image:
    values = np.random.default_rng(knots).integers(low, high, (*knots, 3), np.uint8)
    return cv2.resize(values, shape[::-1], interpolation=cv2.INTER_CUBIC)


def smooth(shape: Shape) -> Image:
    return blurred(shape, (4, 6), 30, 226)


def textured(shape: Shape) -> Image:
    """Patches of colour under grain of three sizes."""
    image = (blurred(shape, (12, 18), 0, 150) & 0xE0) + np.uint8(10)
    for size in (2, 7, 23):
        grain = blurred(shape, (shape[0] // size + 1, shape[1] // size + 1), 4, 28)
        cv2.add(image, cv2.cvtColor(grain[..., 0], cv2.COLOR_GRAY2RGB), image)
    return image


def drawing(shape: Shape) -> Image:
    image, rng = np.full((*shape, 3), 255, np.uint8), np.random.default_rng(0)
    for _ in range(shape[1] // 10):
        start, end = rng.integers(shape[::-1], size=(2, 2)).tolist()
        cv2.line(image, start, end, (0, 0, 0), int(rng.integers(1, 4)), cv2.LINE_AA)
    return image


def half(shape: Shape) -> np.ndarray:
    return blurred(shape, (7, 9), 0, 256)[..., 0] > 127


def panning(image: Image) -> Image:
    """16 frames: of the image's size if it is small, and else of a sixteenth of its pixels."""
    height, width = (side if image.size < 1e6 else side // 4 for side in image.shape[:2])
    return np.stack([np.roll(image[:height, :width], (t, 2 * t), (0, 1)) for t in range(16)])


def plain(image: Image, **options: Any) -> Input:
    return Input(image, image, options)


def recast(cast: Callable[[Image], np.ndarray]) -> Callable[[Shape], Input]:
    return lambda shape: Input(cast(rgb := textured(shape)), rgb, {})


INPUTS: dict[str, Callable[[Shape], Input]] = {
    "textured": lambda shape: plain(textured(shape)),
    "smooth": lambda shape: plain(smooth(shape)),
    "noise": lambda shape: plain(scenes.noise(*shape)),
    "drawing": lambda shape: plain(drawing(shape)),
    "grey": recast(lambda rgb: cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)),
    "16-bit": recast(lambda rgb: rgb * np.uint16(256) + rgb[::-1]),
    "8-bands": recast(lambda rgb: np.dstack([rgb, 255 - rgb, rgb[..., :2] // 2])),
    "masked": lambda shape: plain(textured(shape), mask=half(shape)),
    "narrow": lambda shape: plain(textured(shape), spatial_bandwidth=2, range_bandwidth="1%"),
    "wide": lambda shape: plain(textured(shape), spatial_bandwidth="50%", range_bandwidth="25%"),
}
