"""The outlines of regions, as corners and as polygons.

A corner is a row of (label, y, x, kind) at the vertex above and left of pixel (y, x). Its two arms
enclose one of the four pixels there: in the direction EAST or west, and SOUTH or north. That pixel
is the region's, unless the corner is CONCAVE.
"""

import numpy as np

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy

cdef enum:
    EAST = 1
    SOUTH = 2
    CONCAVE = 4
    LABEL = 0
    Y = 1
    X = 2
    KIND = 3
    WKB_POLYGON = 3


cdef inline int add_corners(const int *around, int y, int x, int *corners) noexcept nogil:
    """Where a region meets itself across a vertex, the other two pixels get the corners. So each
    ring goes round one 4-connected part of the outside, and never touches itself."""
    cdef int pixel, own, beside, below, across, count = 0
    for pixel in range(4):
        own, across = around[pixel], around[pixel ^ (EAST | SOUTH)]
        beside, below = around[pixel ^ EAST], around[pixel ^ SOUTH]
        if own and own != beside and own != below and own != across:
            corners[LABEL], corners[Y], corners[X], corners[KIND] = own, y, x, pixel
            corners, count = corners + 4, count + 1
        if beside and beside == below and beside != own:
            corners[LABEL], corners[Y], corners[X], corners[KIND] = beside, y, x, pixel | CONCAVE
            corners, count = corners + 4, count + 1
    return count


def find_corners(const int[:, ::1] labels, int top, int left):
    """Return the corners at each vertex between four labels, in raster order from (top, left)."""
    cdef int64_t y, x, count = 0, width = labels.shape[1] - 1
    cdef int[:, ::1] corners = np.empty((0, 4), np.int32)
    cdef int around[4]
    y = 0
    while y < labels.shape[0] - 1:
        grown = np.empty((2 * count + 256 * width, 4), np.int32)
        grown[:count] = corners[:count]
        corners = grown
        with nogil:
            while y < labels.shape[0] - 1 and count + 4 * width <= corners.shape[0]:
                for x in range(width):
                    around[0], around[EAST] = labels[y, x], labels[y, x + 1]
                    around[SOUTH], around[SOUTH | EAST] = labels[y + 1, x], labels[y + 1, x + 1]
                    if (
                        (around[0] != around[EAST]) | (around[SOUTH] != around[SOUTH | EAST])
                    ) & ((around[0] != around[SOUTH]) | (around[EAST] != around[SOUTH | EAST])):
                        count += add_corners(around, top + y, left + x, &corners[count, 0])
                y += 1
    return np.asarray(corners)[:count]


cdef void link_sides(
    const int[:, ::1] corners, const int64_t[::1] order, int along, int64_t[::1] following,
) noexcept nogil:
    """`order` runs along the lines of one direction, on which sides that have their region on
    the same hand never overlap. So the nth to start is the nth to end."""
    cdef int64_t i, start, end
    cdef int64_t ends[2]
    cdef int kind, hand
    ends[0] = ends[1] = 0
    for i in range(order.shape[0]):
        start = order[i]
        if not corners[start, KIND] & along:
            continue
        hand = hand_of(corners[start, KIND], along)
        while True:
            end = order[ends[hand]]
            ends[hand] += 1
            kind = corners[end, KIND]
            if not kind & along and hand_of(kind, along) == hand:
                break
        if hand == (along == SOUTH):
            following[start] = end
        else:
            following[end] = start


cdef inline int hand_of(int kind, int along) noexcept nogil:
    """1 if the region is south of the corner's level arm, or east of its upright one."""
    return (kind & (along ^ (EAST | SOUTH)) != 0) != (kind & CONCAVE != 0)


cdef inline char *put(char *place, const void *value, size_t size) noexcept nogil:
    memcpy(place, value, size)
    return place + size


def trace_polygons(const int[:, ::1] corners, transform):
    """Given all corners of some 4-connected regions, in raster order: their ascending labels, and
    their polygons as well-known binary. `transform` is affine, from (x, y) to the map, where outer
    rings run anticlockwise."""
    cdef int64_t count = corners.shape[0], first = 0, end, i, corner
    table = np.asarray(corners)
    cdef int64_t[::1] following = np.empty(count, np.int64)
    cdef const int64_t[::1] by_rows = np.arange(count)
    cdef const int64_t[::1] by_columns = stable_order(table[:, X])
    cdef const int64_t[::1] by_labels = stable_order(table[:, LABEL])
    with nogil:
        link_sides(corners, by_rows, EAST, following)
        link_sides(corners, by_columns, SOUTH, following)
    cdef double a, b, c, d, e, f
    a, b, c, d, e, f = transform
    if a * e > b * d:  # the map is not mirrored against the rows, as one with north up is
        np.asarray(following)[np.array(following)] = by_rows

    cdef char[::1] text = np.empty(0, np.int8)
    cdef char *place
    cdef char *ring
    cdef uint32_t rings, points, kind = WKB_POLYGON
    cdef double point[2]
    labels, polygons = [], []
    while first < count:
        end = first + 1
        while end < count and corners[by_labels[end], LABEL] == corners[by_labels[first], LABEL]:
            end += 1
        if text.shape[0] < 9 + 21 * (end - first):  # a ring has at least 4 corners
            text = np.empty(9 + 42 * (end - first), np.int8)
        place, rings = &text[9], 0
        # A region's first corner is on its outer ring.
        for i in range(first, end):
            corner = by_labels[i]
            if following[corner] < 0:
                continue
            ring, place, points, rings = place, place + 4, 0, rings + 1
            while corner >= 0:
                point[0] = a * corners[corner, X] + b * corners[corner, Y] + c
                point[1] = d * corners[corner, X] + e * corners[corner, Y] + f
                place, points = put(place, point, sizeof(point)), points + 1
                following[corner], corner = -1, following[corner]
            put(ring, &points, 4)
        text[0] = (<char *>&kind)[0] != 0  # whether numbers are little-endian
        put(put(&text[1], &kind, 4), &rings, 4)
        labels.append(corners[by_labels[first], LABEL])
        polygons.append(PyBytes_FromStringAndSize(&text[0], place - &text[0]))
        first = end
    return np.array(labels, np.int32), polygons


def stable_order(values):
    """Sorting with the index in the low half is several times faster than a stable argsort."""
    return np.sort(values.astype(np.int64) << 32 | np.arange(len(values))) & (2**32 - 1)
