"""Made-up scenes with known regions, for fitting: what a set of photos hardly has."""

import numpy as np
from bsds_score import Example, outline
from scipy import ndimage

SHAPE = (320, 480)


def drawing(seed: int) -> Example:
    """Plain or shaded shapes of any size on a plain or shaded ground; often blurred or noisy."""
    rng = np.random.default_rng(seed)
    y, x = np.indices(SHAPE)
    truth = np.zeros(SHAPE, np.int16)
    count, largest = rng.integers(4, 25), rng.choice([10, 20, 50, 150])
    for number in range(1, count):
        (top, left), angle = rng.uniform(0, SHAPE), rng.uniform(0, np.pi)
        along = (y - top) * np.cos(angle) + (x - left) * np.sin(angle)
        across = (x - left) * np.cos(angle) - (y - top) * np.sin(angle)
        radius, power = largest * rng.uniform(0.3, 1), rng.choice([1, 2, 2, 8])
        stretch = rng.choice([1, 1, 1.5, 3])
        truth[abs(along / stretch) ** power + abs(across) ** power < radius**power] = number

    bands = rng.choice([1, 3, 3])
    colours = 128 + rng.uniform(-110, 110, (count, bands)) * rng.choice([0.3, 1, 1])
    slopes = rng.normal(0, rng.choice([0, 0.03, 0.15]), (2, count, bands))
    image = colours[truth] + sum(
        slope[truth] * (place - place.mean())[..., None]
        for slope, place in zip(slopes, (y, x), strict=True)
    )
    blur = rng.choice([0, 0.7, 1.5, 3, 5])
    image = rng.normal(ndimage.gaussian_filter(image, (blur, blur, 0)), rng.choice([0, 1, 3, 8]))
    return Example(image.clip(0, 255).round().astype(np.uint8), [truth], [outline(truth)])
