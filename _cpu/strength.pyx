"""The level at which each border of a hierarchy goes."""

import numpy as np

from cython.parallel cimport prange
from libc.limits cimport INT_MAX


cdef struct Forest:
    # A smaller tree always hangs under a larger one, so a leaf is a few links from its root.
    int *parents
    int *times  # per node: the join that gave it its parent
    const float *levels  # per join


cdef inline float level_between(const Forest *forest, int a, int b) noexcept nogil:
    cdef int time = 0
    if a == b or a == 0 or b == 0:
        return 0
    while a != b:
        if forest.times[a] > forest.times[b]:
            a, b = b, a
        time, a = forest.times[a], forest.parents[a]
    return forest.levels[time]


cdef void mark_row(
    const Forest *forest, const int *leaves, const int *others, float *out, Py_ssize_t count,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef int a = 0, b = 0
    cdef float level = 0
    for x in range(count):
        if leaves[x] != others[x]:
            if leaves[x] != a or others[x] != b:
                a, b = leaves[x], others[x]
                level = level_between(forest, a, b)
            out[x] = max(out[x], level)


def border_levels(
    const int[:, :, ::1] leaves, const int[:, ::1] joins, const float[::1] levels, int count,
    int threads,
):
    """For each pixel, the highest level at which it joins a face neighbour.

    Leaves are from 1 to `count`, or 0. Each join names a leaf of each side, from 0.
    """
    cdef int[::1] parents = np.arange(count + 1, dtype=np.int32)
    cdef int[::1] times = np.full(count + 1, INT_MAX, np.int32)
    cdef int[::1] sizes = np.ones(count + 1, np.int32)
    cdef int a, b, time
    for time in range(joins.shape[0]):
        a, b = joins[time, 0] + 1, joins[time, 1] + 1
        while parents[a] != a:
            a = parents[a]
        while parents[b] != b:
            b = parents[b]
        if sizes[a] > sizes[b]:
            a, b = b, a
        parents[a], times[a] = b, time
        sizes[b] += sizes[a]

    cdef Forest forest = Forest(&parents[0], &times[0], &levels[0])
    cdef Py_ssize_t depth = leaves.shape[0], height = leaves.shape[1], width = leaves.shape[2]
    cdef float[:, :, ::1] strength = np.zeros((depth, height, width), np.float32)
    cdef Py_ssize_t row, z, y
    cdef const int *here
    cdef float *out
    for row in prange(depth * height, nogil=True, num_threads=threads, schedule="static"):
        z, y = row // height, row % height
        here, out = &leaves[z, y, 0], &strength[z, y, 0]
        mark_row(&forest, here, here + 1, out, width - 1)
        mark_row(&forest, here + 1, here, out + 1, width - 1)
        mark_row(&forest, here, here - width, out, width * (y > 0))
        mark_row(&forest, here, here + width, out, width * (y + 1 < height))
        mark_row(&forest, here, here - height * width, out, width * (z > 0))
        mark_row(&forest, here, here + height * width, out, width * (z + 1 < depth))
    return strength.base
