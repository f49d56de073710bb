"""Made-up images with known contents, for the tests and for bench/."""

import numpy as np


def patchwork(shape, bands=3, seed=0, patches=12, noise=3.0):
    """Shaded, noisy patches in a (z, y, x, band) volume; a 2-D shape gives one slice."""
    rng = np.random.default_rng(seed)
    shape = (1, *shape)[-3:]
    positions = np.moveaxis(np.indices(shape), 0, -1)
    centres = rng.uniform(0, shape, (patches, 3))
    nearest = np.argmin([((positions - centre) ** 2).sum(-1) for centre in centres], axis=0)
    shading = positions @ rng.normal(0, 15 / max(shape), (3, bands))
    values = rng.uniform(30, 225, (patches, bands))[nearest] + shading
    return np.clip(rng.normal(values, noise), 0, 255).round().astype(np.uint8)


def known_shapes(seed=0, step=(60, 60, 60), height=3264, width=4896):
    """Shapes `step` away from their surroundings, under noise of sigma 4; and the truth."""
    rng = np.random.default_rng(seed)
    y, x = np.ogrid[0 : 2 : height * 1j, 0 : 3 : width * 1j]
    y, x = np.float32(y + rng.uniform(-0.03, 0.03)), np.float32(x + rng.uniform(-0.03, 0.03))
    ring = np.hypot(y - 1.45, x - 1.5)
    shapes = [
        np.hypot(y - 0.5, x - 0.5) < 0.35,
        (abs(y - 0.5) < 0.3) & (abs(x - 1.5) < 0.4),
        abs(y - 0.5) + 0.9 * abs(x - 2.5) < 0.33,
        (y < 1.85) & (3 * abs(x - 0.5) < y - 1.05),
        ring < 0.4,
        ring < 0.2,
        (abs(y - 1.45 - 0.2 * np.sin(14 * x)) < 0.1) & (abs(x - 2.5) < 0.4),
    ]
    truth = np.zeros((height, width), np.uint8)
    for number, inside in enumerate(shapes, 1):
        truth[inside] = number
    colours = np.float32(120 + np.outer([0, 1, -1, 1, -1, 1, 0, -1], step))
    image = rng.standard_normal((height, width, 3), np.float32) * 4 + colours[truth]
    return image.round().astype(np.uint8), truth


def line_across(shape, rng, angle):
    """The pixels of a line 4 pixels wide through the middle 90% of the image."""
    rows, columns = (np.arange(side) - rng.uniform(0.05, 0.95) * side for side in shape)
    distance = np.add.outer(np.float32(rows * np.cos(angle)), np.float32(columns * np.sin(angle)))
    return (distance >= -2) & (distance < 2)


def square_within(shape, rng, side=80):
    inside = np.zeros(shape, bool)
    top, left = (rng.integers(length - side + 1) for length in shape)
    inside[top : top + side, left : left + side] = True
    return inside


def is_one_region(labels, inside):
    return np.array_equal(labels == labels[inside][0], inside)


def noise(height=3264, width=4896):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


def checkerboard(height=3264, width=4896):
    rows, columns = (np.arange(side).astype(np.uint8) for side in (height, width))
    return np.repeat((np.add.outer(rows, columns) % 2 * 255)[..., None], 3, axis=2)


def curved_ramp(shape, bands=1, noise=1.0):
    """Rings around a point beyond a corner, with another slope in each band; and their heights."""
    places = np.indices(shape) / max(shape) + 0.1
    heights = np.sqrt((places**2).sum(axis=0))
    heights = (heights - heights.min()) / np.ptp(heights)
    colours = 128 + np.multiply.outer(heights - 0.5, 200 * 0.8 ** np.arange(bands))
    return np.random.default_rng(0).normal(colours, noise).round().astype(np.uint8), heights


def length_against_contours(labels, heights):
    """The length of a ramp's borders, over that of the contours halfway between its regions."""
    sums, sizes = (np.bincount(labels.ravel(), each)[1:] for each in (heights.ravel(), None))
    means = np.sort(sums / sizes)
    found, true = (
        sum(np.count_nonzero(np.diff(each, axis=axis)) for axis in range(each.ndim))
        for each in (labels, np.digitize(heights, (means[1:] + means[:-1]) / 2))
    )
    return found / true


def made_of_integers():
    """The same on every machine, which random floats need not be."""
    y, x = np.indices((300, 400))
    grain = (x * 7919 + y * 104729 + x * y * 31) % 1009 % 9
    bands = [x * x // 700 % 5 * 40, (x + 2 * y) // 5, y * y // 1500 * 3]
    return (np.stack(bands, axis=-1) + grain[..., None]).astype(np.uint8)


def noisy_line(seed, noise, contrast=80, side=120, length=90):
    """A grey line 2 pixels wide at any angle, under noise in each band; and its pixels."""
    rng = np.random.default_rng(seed)
    angle = rng.uniform(0, np.pi)
    y, x = np.indices((side, side)) - side / 2 + rng.uniform(0, 1, (2, 1, 1))
    across, along = y * np.cos(angle) + x * np.sin(angle), x * np.cos(angle) - y * np.sin(angle)
    inside = (across >= -1) & (across < 1) & (abs(along) < length / 2)
    image = rng.normal(90 + contrast * inside[..., None], noise, (side, side, 3))
    return image.clip(0, 255).round().astype(np.uint8), inside


def known_solids(side=256, noise=8.0, squash=1):
    """A ball, a box, a tube and a hollow ball, 60 levels from their surroundings; and the truth.

    Slices are `squash` voxels thick.
    """
    z, y, x = np.ogrid[0 : 1 : side // squash * 1j, 0 : 1 : side * 1j, 0 : 1 : side * 1j]
    hollow = np.sqrt((z - 0.7) ** 2 + (y - 0.7) ** 2 + (x - 0.7) ** 2)
    solids = [
        (z - 0.3) ** 2 + (y - 0.3) ** 2 + (x - 0.3) ** 2 < 0.2**2,
        (abs(z - 0.3) < 0.15) & (abs(y - 0.75) < 0.15) & (abs(x - 0.4) < 0.3),
        (abs(x - 0.5) < 0.4) & ((z - 0.75 - 0.1 * np.sin(6 * x)) ** 2 + (y - 0.2) ** 2 < 0.06**2),
        hollow < 0.22,
        hollow < 0.12,
    ]
    truth = np.zeros(hollow.shape, np.uint8)
    for number, inside in enumerate(solids, 1):
        truth[inside] = number
    grain = np.random.default_rng(0).standard_normal(truth.shape, np.float32) * noise
    levels = np.float32([120, 180, 60, 180, 60, 120])[truth]
    return (levels + grain).round().astype(np.uint8), truth


def moving_square(frames=40, shape=(60, 131), noise=3.0, seed=0):
    """Frames of a square that crosses a ground of two colours; and where it is in each."""
    rng, (y, x) = np.random.default_rng(seed), np.indices(shape)
    ground = np.where(y[..., None] < shape[0] // 2, (60, 90, 160), (90, 140, 60))
    inside = np.array([(abs(y - 30) < 9) & (abs(x - 15 - 2 * t) < 9) for t in range(frames)])
    video = rng.normal(np.where(inside[..., None], (220, 60, 60), ground), noise)
    return video.round().astype(np.uint8), inside


FIELDS = np.add.outer(np.arange(160) // 40 * 4, np.arange(160) // 40)
"""The true regions of `fields`."""


def fields(low, high, bands=None, seed=0):
    """Sixteen squares. Each has its own level in each band, well apart from its neighbours'."""
    order = np.array([0, 8, 2, 10, 12, 4, 14, 6, 3, 11, 1, 9, 15, 7, 13, 5]).reshape(4, 4)
    turned = (np.rot90(order, seed + band).ravel()[FIELDS] for band in range(bands or 1))
    image = low + np.dstack(list(turned)) * ((high - low) / 15)
    return image if bands else image[..., 0]


def grain(sigma, bands=None, seed=0):
    return np.random.default_rng(seed).normal(0, sigma, FIELDS.shape + (bands,) * bool(bands))


def finds(labels, truth, most=3):
    """Whether regions hardly cross the true ones, and these are in at most so many each."""
    counted = labels > 0
    _, labels = np.unique(labels[counted], return_inverse=True)
    table = np.zeros((labels.max() + 1, truth.max() + 1))
    np.add.at(table, (labels, truth[counted]), 1)
    pure = table.max(axis=1).sum() > 0.97 * counted.sum()
    return pure and len(table) <= most * table.any(axis=0).sum()
