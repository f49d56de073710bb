"""Passes over the pixels that have a face neighbour in another region. Labels are (z, y, x), and
label 0 is no region."""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.limits cimport INT_MAX
from libc.stdint cimport uint64_t
from libc.string cimport memset

include "hashing.pxi"
include "runs.pxi"


cdef enum:
    FACES = 6
    RECENT_PAIRS_BITS = 14


cdef struct Row:
    # Where there is no neighbouring row, the row stands in for it.
    const int *here
    const int *above
    const int *below
    const int *before
    const int *behind
    Py_ssize_t width


cdef inline Row row_of(
    const int[:, :, ::1] labels, Py_ssize_t number, bint across_slices,
) noexcept nogil:
    cdef Py_ssize_t height = labels.shape[1], width = labels.shape[2]
    cdef Py_ssize_t z = number // height, y = number % height
    cdef Py_ssize_t area = height * width * across_slices
    cdef const int *here = &labels[z, y, 0]
    cdef Row row
    row.here, row.width = here, width
    row.above, row.below = here - width * (y > 0), here + width * (y + 1 < height)
    row.before, row.behind = here - area * (z > 0), here + area * (z + 1 < labels.shape[0])
    return row


cdef inline void faces_of(const Row *row, Py_ssize_t x, int *faces) noexcept nogil:
    """Get the labels of a pixel's three later neighbours, and then of the three earlier."""
    faces[0], faces[1], faces[2] = row.here[min(x + 1, row.width - 1)], row.below[x], row.behind[x]
    faces[3], faces[4], faces[5] = row.here[max(x - 1, 0)], row.above[x], row.before[x]


cdef inline int apart(int label, int other) noexcept nogil:
    return (label != other) & (other != 0)


cdef inline unsigned char is_marked(
    Row row, Py_ssize_t x, Py_ssize_t left, Py_ssize_t right, bint deep,
) noexcept nogil:
    cdef int label = row.here[x]
    cdef int marked = (
        apart(label, row.here[left]) | apart(label, row.here[right])
        | apart(label, row.above[x]) | apart(label, row.below[x]))
    if deep:
        marked |= apart(label, row.before[x]) | apart(label, row.behind[x])
    return marked & (label != 0)


cdef void mark_row(Row row, unsigned char *marks) noexcept nogil:
    cdef Py_ssize_t x, last = row.width - 1
    if row.before == row.behind:
        for x in range(1, last):
            marks[x] = is_marked(row, x, x - 1, x + 1, False)
    else:
        for x in range(1, last):
            marks[x] = is_marked(row, x, x - 1, x + 1, True)
    marks[0] = is_marked(row, 0, 0, min(1, last), True)
    marks[last] = is_marked(row, last, max(last - 1, 0), last, True)


cdef int[:, ::1] scratch_for(const int[:, :, ::1] labels, int threads):
    """Allocate the memory that `marked_columns` needs, for each thread."""
    return np.zeros((threads, 2 * labels.shape[2] + SCAN), np.int32)


cdef int marked_columns(const Row *row, int *scratch) noexcept nogil:
    """List a row's boundary columns at the start of `scratch`, and count them."""
    cdef unsigned char *marks = <unsigned char *>(scratch + row.width)
    cdef int x = 0, count = 0
    cdef uint64_t bits
    mark_row(row[0], marks)
    while x < row.width:
        bits = marks_among(marks + x)
        while bits:
            scratch[count] = x + lowest_bit(bits)
            count, bits = count + 1, bits & bits - 1
        x += SCAN
    return count


def boundaries(const int[:, :, ::1] labels, int threads):
    """Return a mask of the pixels that touch another region."""
    cdef Py_ssize_t row, rows = labels.shape[0] * labels.shape[1]
    cdef unsigned char[:, ::1] marks = np.empty((rows, labels.shape[2]), np.uint8)
    for row in prange(rows, nogil=True, num_threads=threads, schedule="static"):
        mark_row(row_of(labels, row, True), &marks[row, 0])
    return marks.base.view(bool)


cdef void draw_row(
    Row row, int *scratch, const unsigned char *colour, unsigned char *pixels,
) noexcept nogil:
    cdef Py_ssize_t i, band
    cdef int least = INT_MAX
    for i in range(marked_columns(&row, scratch)):
        for band in range(3):
            pixels[3 * scratch[i] + band] = colour[band]
    for i in range(row.width):
        least = min(least, row.here[i])
    for i in range(row.width if least <= 0 else 0):
        if not row.here[i]:
            memset(pixels + 3 * i, 0, 3)


def draw_boundaries(
    const int[:, :, ::1] labels, const unsigned char[::1] colour, unsigned char[:, ::1] picture,
    int threads,
):
    """Draw each slice's own boundaries into rows of RGB. Label 0 becomes black."""
    cdef int[:, ::1] scratch = scratch_for(labels, threads)
    cdef Py_ssize_t row
    for row in prange(picture.shape[0], nogil=True, num_threads=threads, schedule="static"):
        draw_row(row_of(labels, row, False), &scratch[threadid(), 0], &colour[0], &picture[row, 0])


cdef void rise_in_row(Row row, int *scratch, const float *values, float *out) noexcept nogil:
    cdef int faces[FACES]
    cdef int i, face
    cdef float own, most
    for i in range(marked_columns(&row, scratch)):
        faces_of(&row, scratch[i], faces)
        own = most = values[row.here[scratch[i]]]
        for face in range(FACES):
            most = max(most, values[faces[face]])
        out[scratch[i]] = most - own


def greatest_rises(const int[:, :, ::1] labels, const float[::1] values, int threads):
    """By how much the highest value of a neighbour's label exceeds that of each pixel's own.

    Label 0 must have the least value.
    """
    cdef int[:, ::1] scratch = scratch_for(labels, threads)
    cdef Py_ssize_t row, rows = labels.shape[0] * labels.shape[1]
    cdef float[:, ::1] rises = np.zeros((rows, labels.shape[2]), np.float32)
    for row in prange(rows, nogil=True, num_threads=threads, schedule="static"):
        rise_in_row(row_of(labels, row, True), &scratch[threadid(), 0], &values[0], &rises[row, 0])
    return rises.base


cdef Py_ssize_t list_pairs(Row row, int *scratch, uint64_t *recent, uint64_t *keys) noexcept nogil:
    cdef int faces[FACES]
    cdef int i, face, label
    cdef uint64_t key, slot
    cdef Py_ssize_t count = 0
    for i in range(marked_columns(&row, scratch)):
        faces_of(&row, scratch[i], faces)
        label = row.here[scratch[i]]
        for face in range(FACES // 2):
            key = pair_key(label, faces[face]) * apart(label, faces[face])
            slot = hash_bits(key, RECENT_PAIRS_BITS)
            keys[count] = key
            count += (key != 0) & (recent[slot] != key)
            recent[slot] = key
    return count


def touching_pairs(const int[:, :, ::1] labels):
    """Return the pairs of labels that touch, as lower << 32 | higher, some more than once."""
    cdef int[:, ::1] scratch = scratch_for(labels, 1)
    cdef uint64_t[::1] recent = np.zeros(1 << RECENT_PAIRS_BITS, np.uint64)
    cdef uint64_t[::1] keys = np.empty(FACES * labels.shape[2], np.uint64)
    cdef Py_ssize_t count, row = 0, rows = labels.shape[0] * labels.shape[1]
    found = []
    while row < rows:
        count = 0
        with nogil:
            while row < rows and 2 * count <= keys.shape[0]:  # another row's will fit
                count += list_pairs(
                    row_of(labels, row, True), &scratch[0, 0], &recent[0], &keys[count])
                row += 1
        found.append(keys.base[:count].astype(np.int64))
    return np.concatenate(found)


cdef struct Forest:
    # A smaller tree always hangs under a larger one, so a leaf is a few links from its root.
    int *parents
    int *times  # per node: the join that gave it its parent
    const float *levels  # per join


cdef inline float level_between(const Forest *forest, int a, int b) noexcept nogil:
    cdef int time = 0
    while a != b:
        if forest.times[a] > forest.times[b]:
            a, b = b, a
        time, a = forest.times[a], forest.parents[a]
    return forest.levels[time]


cdef void levels_in_row(
    Row row, int *scratch, const Forest *forest, uint64_t *recent, float *their_levels, float *out,
) noexcept nogil:
    cdef int faces[FACES]
    cdef int i, face, leaf
    cdef uint64_t key, slot
    cdef float most
    for i in range(marked_columns(&row, scratch)):
        faces_of(&row, scratch[i], faces)
        leaf, most = row.here[scratch[i]], 0
        for face in range(FACES):
            if apart(leaf, faces[face]):
                key = pair_key(leaf, faces[face])
                slot = hash_bits(key, RECENT_PAIRS_BITS)
                if recent[slot] != key:
                    recent[slot], their_levels[slot] = key, level_between(forest, leaf, faces[face])
                most = max(most, their_levels[slot])
        out[scratch[i]] = most


def border_levels(
    const int[:, :, ::1] leaves, const int[:, ::1] joins, const float[::1] levels, int count,
    int threads,
):
    """For each pixel, the highest level of a hierarchy at which it joins a neighbour.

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
    cdef int[:, ::1] scratch = scratch_for(leaves, threads)
    cdef Py_ssize_t row, rows = leaves.shape[0] * leaves.shape[1]
    cdef uint64_t[:, ::1] recent = np.zeros((threads, 1 << RECENT_PAIRS_BITS), np.uint64)
    cdef float[:, ::1] their_levels = np.empty_like(recent, np.float32)
    cdef float[:, ::1] out = np.zeros((rows, leaves.shape[2]), np.float32)
    for row in prange(rows, nogil=True, num_threads=threads, schedule="static"):
        levels_in_row(
            row_of(leaves, row, True), &scratch[threadid(), 0], &forest, &recent[threadid(), 0],
            &their_levels[threadid(), 0], &out[row, 0])
    return out.base
