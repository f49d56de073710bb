"""The passes over a video's frame that relate it to the frame before."""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

include "hashing.pxi"
include "runs.pxi"


cdef enum:
    SIDE = 4  # of a block


cdef struct Stillness:  # pymsocl/video/tracking.py explains it
    float jump2
    float slight2
    float drift2
    float noise_share


cdef inline void add_changes(
    const short *now, const short *then, float *distances2, int *column_sums, Py_ssize_t width,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef int change
    for x in range(width):
        change = now[x] - then[x]
        column_sums[x] += change
        distances2[x] += <float>change * <float>change


cdef inline bint block_is_still(
    float drift2, float spread2, const Stillness *limits,
) noexcept nogil:
    """Judge a block by the squared change of its mean, and its pixels' mean squared change."""
    cdef float noise2 = (spread2 - drift2) * limits.noise_share
    return (drift2 < limits.slight2) | ((drift2 < limits.drift2) & (drift2 < noise2))


cdef inline void choose_row(
    const int *clusters, const int *regions, const float *distances2, const float *limits2,
    int offset, int *chosen, Py_ssize_t width,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef int held
    for x in range(width):
        held = -((distances2[x] < limits2[x]) & (regions[x] != 0) & (clusters[x] != 0))
        chosen[x] = (held & (regions[x] + offset)) | (~held & clusters[x])


cdef inline void renew_row(
    const int *chosen, int offset, const short *now, short *then, Py_ssize_t width,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef short held
    for x in range(width):
        held = -(chosen[x] > offset)
        then[x] = (held & then[x]) | (~held & now[x])


cdef void measure_blocks(
    const short *now, const short *then, Py_ssize_t now_row, Py_ssize_t now_band, Py_ssize_t rows,
    Py_ssize_t bands, Py_ssize_t width, const Stillness *limits, float *scratch, int *sums,
) noexcept nogil:
    """Leaves each pixel's squared change in the first rows of `scratch`, and then each column's
    limit for it, which is 0 in a block that has changed."""
    cdef Py_ssize_t pitch = width + SIDE, blocks = (width + SIDE - 1) // SIDE, band, y, x, block
    cdef float *limits2 = scratch + SIDE * pitch
    cdef float *drifts2 = limits2 + pitch
    cdef float mean, spread2, limit2, share = 1.0 / (SIDE * SIDE)
    memset(scratch, 0, (SIDE + 2) * pitch * sizeof(float))
    for band in range(bands):
        memset(sums, 0, pitch * sizeof(int))
        for y in range(rows):
            add_changes(
                now + y * now_row + band * now_band, then + (y * bands + band) * width,
                scratch + y * pitch, sums, width)
        for block in range(blocks):
            x = block * SIDE
            mean = <float>(sums[x] + sums[x + 1] + sums[x + 2] + sums[x + 3]) * share
            drifts2[block] += mean * mean
    for y in range(rows):
        for x in range(width):
            limits2[x] += scratch[y * pitch + x]
    for block in range(blocks):
        x = block * SIDE
        spread2 = (limits2[x] + limits2[x + 1] + limits2[x + 2] + limits2[x + 3]) * share
        limit2 = limits.jump2 * block_is_still(drifts2[block], spread2, limits)
        for y in range(SIDE):
            limits2[x + y] = limit2


def hold_still_pixels(
    const short[:, :, :] features, short[:, :, ::1] reference, const int[:, ::1] clusters,
    const int[:, ::1] regions, int offset, Stillness limits, int[:, ::1] chosen, int threads,
):
    """Set `chosen` to a pixel's region plus `offset` if it is still, and else to its cluster.

    Changes are measured from `reference`, which is renewed where pixels are not still. It and the
    features are (y, band, x).
    """
    cdef Py_ssize_t height = regions.shape[0], width = regions.shape[1], bands = features.shape[1]
    cdef Py_ssize_t top, y, band, me
    cdef float[:, :, ::1] scratch = np.empty((threads, SIDE + 2, width + SIDE), np.float32)
    cdef int[:, ::1] sums = np.empty((threads, width + SIDE), np.int32)
    for top in prange(0, height, SIDE, nogil=True, num_threads=threads, schedule="static"):
        me = threadid()
        measure_blocks(
            &features[top, 0, 0], &reference[top, 0, 0], features.strides[0] // 2,
            features.strides[1] // 2, min(SIDE, height - top), bands, width, &limits,
            &scratch[me, 0, 0], &sums[me, 0])
        for y in range(top, min(top + SIDE, height)):
            choose_row(
                &clusters[y, 0], &regions[y, 0], &scratch[me, y - top, 0], &scratch[me, SIDE, 0],
                offset, &chosen[y, 0], width)
            for band in range(bands):
                renew_row(
                    &chosen[y, 0], offset, &features[y, band, 0], &reference[y, band, 0], width)


def feature_totals(const int[:, ::1] labels, const short[:, :, :] features, int count):
    """Return each label's size, and its sum in each band of the (y, band, x) features.

    The rows of `labels` may be longer.
    """
    cdef int bands = features.shape[1], width = features.shape[2], x, start, end, band
    cdef int64_t[:, ::1] totals = np.zeros((count, 1 + bands), np.int64)
    cdef int64_t[:, ::1] before = np.zeros((bands, width + 1), np.int64)
    cdef Py_ssize_t y
    cdef uint64_t ends
    cdef int64_t running
    cdef int64_t *row
    cdef const short *values
    with nogil:
        for y in range(features.shape[0]):
            for band in range(bands):
                running, values, row = 0, &features[y, band, 0], &before[band, 1]
                for x in range(width):
                    running += values[x]
                    row[x] = running
            x = start = 0
            while x < width:
                ends = run_ends_among(&labels[y, x], width - x)
                while ends:
                    end, row = x + lowest_bit(ends) + 1, &totals[labels[y, start], 0]
                    ends &= ends - 1
                    row[0] += end - start
                    for band in range(bands):
                        row[1 + band] += before[band, end] - before[band, start]
                    start = end
                x += SCAN
    return totals.base


cdef bint count_pairs(
    const int *first, const int *second, int width, int64_t *table, int bits, int64_t *room,
) noexcept nogil:
    """Add a row to a hash table of (pair, count). Say whether there was room."""
    cdef int x = 0, start = 0, end
    cdef uint64_t ends, slot
    cdef int64_t key
    while x < width:
        ends = run_ends_among(first + x, width - x) | run_ends_among(second + x, width - x)
        while ends:
            end = x + lowest_bit(ends) + 1
            ends &= ends - 1
            key = <int64_t>first[start] << 32 | second[start]
            slot = hash_bits(key, bits)
            while table[2 * slot] != key and table[2 * slot + 1]:
                slot = (slot + 1) & ((1ULL << bits) - 1)
            room[0] -= table[2 * slot + 1] == 0
            if room[0] < 0:
                return False
            table[2 * slot] = key
            table[2 * slot + 1] += end - start
            start = end
        x += SCAN
    return True


def overlaps(const int[:, ::1] first, const int[:, ::1] second, int64_t expected):
    """Each pair of labels, neither 0, that share pixels, and how many: three arrays, in no order.

    The rows of `first` may be longer. About `expected` pairs are made room for at first.
    """
    cdef int bits = (4 * expected + 16).bit_length()
    cdef int64_t[:, ::1] table
    cdef int64_t room, y
    while True:
        table, room, y = np.zeros((1LL << bits, 2), np.int64), 1LL << (bits - 1), 0
        with nogil:
            while y < second.shape[0] and count_pairs(
                &first[y, 0], &second[y, 0], second.shape[1], &table[0, 0], bits, &room
            ):
                y += 1
        if y == second.shape[0]:
            break
        bits += 2
    keys, counts = np.asarray(table).T
    real = np.flatnonzero((keys >> 32 > 0) & (keys.astype(np.int32) > 0))
    return (keys[real] >> 32).astype(np.int32), keys[real].astype(np.int32), counts[real]


def find_labels(const int[::1] labels, const int[::1] present, int[::1] places):
    """Set `places` to where each label is in the ascending `present`. Say whether all are there."""
    cdef Py_ssize_t i, count, half, place = 0
    cdef bint found = True
    with nogil:
        for i in range(labels.shape[0]):
            if labels[i] != present[place]:
                place, count = 0, present.shape[0]
                while count > 1:
                    half = count // 2
                    place += half * (present[place + half] <= labels[i])
                    count -= half
                found &= labels[i] == present[place]
            places[i] = <int>place
    return found
