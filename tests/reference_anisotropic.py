"""Wang, Thiesson, Xu and Cohen's kernels as docs/anisotropic.md reads them, plainly, in float64.

It uses nothing of pymsocl's. `places` are (sample, axis) in bandwidths, and `colours` are
(sample, band) in the reach of a kernel that has not grown.
"""

import numpy as np


def clamped(matrix, shortest, longest):
    values, vectors = np.linalg.eigh(matrix)
    return vectors * values.clip(shortest**2, longest**2) @ vectors.T


def estimate(places, colours, sample, step, shortest):
    """`step` is from one sample to the next along each axis."""
    offsets, axes = places - places[sample], places.shape[1]
    weights = (1 - ((colours - colours[sample]) ** 2).sum(1)).clip(0)
    matrix = np.eye(axes)
    for _ in range(2):
        inside = (offsets @ np.linalg.inv(matrix) * offsets).sum(1) < 1
        spread = offsets.T * (weights * inside) @ offsets / (weights * inside).sum()
        matrix = clamped((axes + 2) * (spread + np.diag(step**2) / 12), shortest, 3)
    return matrix


def modulate(matrix, shortest, scale=1.0, eccentricity=1.5, alpha=1.0):
    """The kernel's matrix, and the factor r. Time, if there is any, is the first axis."""
    values, vectors = (each[..., ::-1] for each in np.linalg.eigh(matrix))
    volume = values.prod() ** (1 / len(values))
    shape = values / volume
    thinner = np.where(shape <= 1, shape**eccentricity, shape ** (2 - eccentricity))
    thinner *= alpha + (1 - alpha) * (vectors[1:, 0] ** 2).sum()
    thinner[0] = shape[0]
    growth = (shape / thinner).prod() ** (1 if len(values) == 2 else 1 / 3) * scale**2
    return clamped(vectors * (growth * volume * thinner) @ vectors.T, shortest, 3 * scale), growth


def climb(places, colours, inverses, reaches2, place, colour, steps, unit):
    """To the plain mean of the samples whose own kernels contain the point, until a step is below
    0.02 bandwidths. A range bandwidth is `unit` in `colours`."""
    for _ in range(steps):
        offsets = places - place
        inside = np.einsum("ni,nij,nj->n", offsets, inverses, offsets) < 1
        inside &= ((colours - colour) ** 2).sum(1) < reaches2
        if not inside.any():
            break
        before = np.r_[place, colour / unit]
        place, colour = places[inside].mean(0), colours[inside].mean(0)
        if np.linalg.norm(np.r_[place, colour / unit] - before) < 0.02:
            break
    return place, colour
