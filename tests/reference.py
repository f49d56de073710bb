"""Varga and Karacs's equations, slowly and plainly, in float64. It uses nothing of pymsocl's.

Features are (z, y, x, band) in levels. A point is (z, y, x) in samples and then its bands.
"""

import itertools
from collections import defaultdict

import numpy as np
from scipy import ndimage
from scipy.sparse import csgraph


def features(volume):
    """Section 4.3: Y/2, Cb and Cr; one band is luma, and any other count is raw."""
    volume = volume.astype(float)
    if volume.shape[-1] != 3:
        return volume / 2 if volume.shape[-1] == 1 else volume
    red, green, blue = np.moveaxis(volume, -1, 0)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    return np.stack([luma / 2, 0.564334 * (blue - luma), 0.713267 * (red - luma)], axis=-1)


def joint(colours):
    """Every sample as a point."""
    positions = np.moveaxis(np.indices(colours.shape[:3]), 0, -1)
    return np.concatenate([positions, colours], axis=-1)


def distances2(points, point, hs, hr):
    """Squared, in space and in colour, each in its bandwidths."""
    offsets = points - point
    return ((offsets[..., :3] / hs) ** 2).sum(-1), ((offsets[..., 3:] / hr) ** 2).sum(-1)


def mean_shift(points, point, hs, hr):
    """Eq. 2, with each Gaussian cut at 0.1."""
    space, colour = distances2(points, point, hs, hr)
    spatial, ranged = np.exp(-space), np.exp(-colour / 2)
    weights = np.where((spatial > 0.1) & (ranged > 0.1), spatial * ranged, 0)
    if not weights.any():
        return point
    return np.tensordot(weights, points, weights.ndim) / weights.sum()


def climb(points, seed, hs, hr, max_steps=40):
    """The path from `seed` until Eq. 3 holds."""
    path = [seed]
    for _ in range(max_steps):
        path.append(mean_shift(points, path[-1], hs, hr))
        if sum(distances2(path[-1], path[-2], hs, hr)) < 0.02**2:
            break
    return np.array(path)


def cover(points, paths, hs, hr):
    """Eq. 4 and 5: the index of each sample's path, or -1."""
    owners, best = np.full(points.shape[:3], -1), np.full(points.shape[:3], np.inf)
    for index, path in enumerate(paths):
        covered = np.zeros(points.shape[:3], bool)
        for point in path:
            space, colour = distances2(points, point, hs, hr)
            covered |= (space < 1) & (colour < 1)
        to_mode = distances2(points, path[-1], hs, hr)[1]
        wins = covered & (to_mode < best - 1e-9)
        owners[wins], best[wins] = index, to_mode[wins]
    return owners


def mode_costs(points, modes, hs, hr, distance_cost):
    """Section 3.2: how far each mode (first axis) is from each sample in the joint space."""
    each = (distances2(points, mode, hs, hr) for mode in modes)
    return np.array([distance_cost * space + colour for space, colour in each])


def touching(labels, diagonals):
    """The pairs of labels that meet, lower first."""
    pairs = set()
    for offset in itertools.product((-1, 0, 1), repeat=3):
        if diagonals or np.abs(offset).sum() == 1:
            spans = list(zip(offset, labels.shape, strict=True))
            here = labels[tuple(slice(max(-step, 0), side - max(step, 0)) for step, side in spans)]
            there = labels[tuple(slice(max(step, 0), side - max(-step, 0)) for step, side in spans)]
            lower = here < there
            pairs |= set(zip(here[lower].tolist(), there[lower].tolist(), strict=True))
    return pairs


def join_nearest(labels, colours, diagonals, wants):
    """Each region for which wants(size, distance) holds joins its nearest neighbour, in rounds.

    A region's colour is the mean of `colours` over it, which is Eq. 7.
    """
    while True:
        names = np.unique(labels)
        sizes = np.bincount(labels.ravel())
        sums = np.array([np.bincount(labels.ravel(), band.ravel()) for band in colours]).T
        means = sums / np.maximum(sizes, 1)[:, None]
        neighbours = defaultdict(list)
        for a, b in touching(labels, diagonals):
            distance = np.linalg.norm(means[a] - means[b])
            neighbours[a].append((distance, b))
            neighbours[b].append((distance, a))
        groups = np.arange(names.max() + 1)
        for name, options in neighbours.items():
            distance, nearest = min(options)
            if wants(sizes[name], distance):
                low, high = sorted((groups[name], groups[nearest]))
                groups[groups == high] = low
        if (groups[names] == names).all():
            return labels
        labels = groups[labels]


def merge(clusters, mode_colours, hr):
    """Section 3.3: C1, C2 and Eq. 7, until no pair qualifies."""
    colours = np.moveaxis(mode_colours[clusters], -1, 0)
    return join_nearest(clusters, colours, True, lambda _, distance: distance < hr)


def absorb(pieces, pixel_colours, min_size):
    colours = np.moveaxis(pixel_colours, -1, 0)
    return join_nearest(pieces, colours, False, lambda size, _: size < min_size)


def pieces(labels):
    """Face-connected pieces, in raster order."""
    numbers = np.zeros(labels.shape, int)
    for name in np.unique(labels):
        found = ndimage.label(labels == name)[0]
        numbers[found > 0] = found[found > 0] + numbers.max()
    return in_raster_order(numbers)


def in_raster_order(labels):
    _, firsts, inverse = np.unique(labels.ravel(), return_index=True, return_inverse=True)
    return (firsts.argsort().argsort()[inverse] + 1).reshape(labels.shape)


def count_pieces(joined_across, joined_down):
    """Connected pieces of an image, given which neighbours in a row and in a column are joined."""
    height, width = len(joined_across), joined_down.shape[1]
    spread = np.zeros((2 * height - 1, 2 * width - 1), bool)
    spread[::2, ::2], spread[::2, 1::2], spread[1::2, ::2] = True, joined_across, joined_down
    return ndimage.label(spread)[1]


def pieces_before_merging(modes, inside, hr):
    """The pieces of `inside`, where pixels that touch join if their modes are within hr / 2."""
    places = np.argwhere(inside)
    colours = features(modes[inside])
    touch = np.abs(places[:, None] - places).max(-1) <= 1
    alike = np.linalg.norm(colours[:, None] - colours, axis=-1) < hr / 2
    return csgraph.connected_components(touch & alike)[0]


def border_lengths(labels):
    """The faces that each pair of different labels shares, with the lower label first."""
    pairs = [
        np.sort([turned[:-1].ravel(), turned[1:].ravel()], axis=0).T
        for turned in (np.moveaxis(labels, axis, 0) for axis in range(labels.ndim))
    ]
    found, counts = np.unique(np.vstack(pairs), axis=0, return_counts=True)
    return {(a, b): count for (a, b), count in zip(found, counts, strict=True) if a != b}


def border_cost(sizes, offset, length, step, variance, hs, axes=2):
    """Our merge rule. The means' offset, the step and the variance are in range bandwidths."""
    pixels, d2 = np.prod(sizes, dtype=float) / np.sum(sizes), np.sum(np.square(offset))
    h, span = pixels / hs**axes, length / hs ** (axes - 1)
    usual2 = min(4 + 100 * variance + 200 * hs**axes / np.max(sizes), 4**2)
    striking = max(h, 1 / 16) ** 2 * min(d2, 64) ** 2 / usual2**2 / np.sqrt(span)
    cost = 0.88 * (d2 + 0.1) * (h**2 / span + striking)
    chance2 = min(min(variance, 0.1) * (600 + 4 * length) / pixels, 1.5**2)
    alike2 = max(
        max(0.75**2 - 24 * variance, 0.15**2) * (step**2 < max(d2, 0.15) + 5 * variance), chance2
    )
    return min(cost, (1 + d2 / alike2) / 2) if d2 < alike2 else cost


def blends(points, modes, nearness, hs, hr, own_cost, margin=4.6, reach=4):
    """Ours: each point's weighted mean of the modes' colours and its own; and the modes' weight."""
    offsets = points[..., None, :] - modes
    u = nearness[:, None] * (offsets[..., :3] / hs) ** 2
    in_space = 0.25 * u + (own_cost + margin) * (u / reach**2) ** 4
    costs = in_space.sum(-1) + ((offsets[..., 3:] / hr) ** 2).sum(-1)
    ceilings = costs.min(-1, keepdims=True, initial=own_cost) + margin
    weights, own = ((ceilings - each).clip(0) ** 2 for each in (costs, own_cost))
    total = weights.sum(-1, keepdims=True)
    return (weights @ modes[:, 3:] + own * points[..., 3:]) / (total + own), total[..., 0]


def guided_blends(features, trust, means, blend, noise, box=8):
    """Ours: an image's blends, given the guide's nodes as (row, column, ...) and `blend` of points.

    Also returns each pixel's share of the guide, and the modes' weight in its own blend.
    """
    nodes = joint(means[None])[0]
    nodes[..., 1:3] = nodes[..., 1:3] * box - box // 2
    at = (np.indices(features.shape[1:3]) + (box + 1) / 2) / box

    def between(planes):
        planes = np.moveaxis(np.atleast_3d(planes), -1, 0)
        return np.stack([ndimage.map_coordinates(each, at, order=1) for each in planes], axis=-1)

    distances2 = ((between(means) - features[0]) ** 2).sum(-1, keepdims=True)
    shares = between(trust) * (2 - distances2 / noise**2).clip(0, 1)
    own, weights = blend(joint(features)[0])
    return shares * between(blend(nodes)[0]) + (1 - shares) * own, shares[..., 0], weights
