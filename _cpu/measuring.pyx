"""Sums and extremes over each label's pixels. Label 0 is skipped. Labels are (row, x), and samples
(row, x, channel).

The rows are summed in parts that do not depend on the threads, so neither does the rounding.
"""

import numpy as np

from cython.parallel cimport prange
from libc.math cimport INFINITY

include "samples.pxi"
include "runs.pxi"

cdef enum:
    MAX_PARTS = 16
    FEW_BANDS = 4


cdef inline int find_run_ends(const int *labels, int width, int *ends) noexcept nogil:
    cdef int x = 0, count = 0
    cdef uint64_t bits
    while x < width:
        bits = run_ends_among(labels + x, width - x)
        while bits:
            ends[count] = x + lowest_bit(bits) + 1
            count, bits = count + 1, bits & bits - 1
        x += SCAN
    return count


cdef int count_parts(const int[:, ::1] labels, int64_t regions):
    """Each part has its own table, and all must stay small beside the image."""
    return max(1, min(MAX_PARTS, labels.shape[0], labels.size // (64 * (regions + 1))))


cdef inline void add_run(
    const sample *run, int64_t length, int64_t channels, double *totals,
) noexcept nogil:
    cdef int64_t i, band
    cdef int whole[FEW_BANDS]
    cdef double real[FEW_BANDS]
    totals[0] += length
    if channels > FEW_BANDS:
        for i in range(length):
            for band in range(channels):
                totals[1 + band] += run[i * channels + band]
        return
    for band in range(channels):
        whole[band], real[band] = 0, 0
    for i in range(length):
        for band in range(channels):
            if sample is uint8_t:
                whole[band] += run[i * channels + band]
            else:
                real[band] += run[i * channels + band]
    for band in range(channels):
        totals[1 + band] += whole[band] + real[band]


cdef inline void add_spread(
    const sample *run, int64_t length, int64_t channels, int64_t bands, const double *means,
    double *spread,
) noexcept nogil:
    """Sum up to FEW_BANDS channels side by side, so that no sum waits for the last."""
    cdef int64_t i, band
    cdef sample value
    cdef double squares[FEW_BANDS]
    cdef sample least[FEW_BANDS]
    cdef sample most[FEW_BANDS]
    for band in range(bands):
        squares[band], least[band], most[band] = 0, run[band], run[band]
    for i in range(length):
        for band in range(bands):
            value = run[i * channels + band]
            squares[band] += (value - means[band]) * (value - means[band])
            least[band], most[band] = min(least[band], value), max(most[band], value)
    for band in range(bands):
        spread[3 * band] += squares[band]
        spread[3 * band + 1] = min(spread[3 * band + 1], <double>least[band])
        spread[3 * band + 2] = max(spread[3 * band + 2], <double>most[band])


cdef inline void add_spreads(
    const sample *run, int64_t length, int64_t channels, const double *means, double *spread,
) noexcept nogil:
    cdef int64_t band = 0
    while band + 4 <= channels:
        add_spread(run + band, length, channels, 4, means + band, spread + 3 * band)
        band += 4
    if band + 3 == channels:
        add_spread(run + band, length, channels, 3, means + band, spread + 3 * band)
    else:
        for band in range(band, channels):
            add_spread(run + band, length, channels, 1, means + band, spread + 3 * band)


cdef void add_row(
    const int *labels, const sample *samples, int width, int64_t channels, int *ends,
    const double *means, double *table,
) noexcept nogil:
    cdef int64_t run, label, length, start = 0
    for run in range(find_run_ends(labels, width, ends)):
        label, length = labels[start], ends[run] - start
        if label and means:
            add_spreads(
                samples, length, channels, means + label * channels, table + label * 3 * channels)
        elif label and channels == 3:
            add_run(samples, length, 3, table + label * 4)
        elif label and channels == 1:
            add_run(samples, length, 1, table + label * 2)
        elif label:
            add_run(samples, length, channels, table + label * (1 + channels))
        start, samples = start + length, samples + length * channels


def sum_samples(
    const int[:, ::1] labels, const sample[:, :, ::1] samples, int64_t regions,
    const double[:, ::1] means, int threads,
):
    """For each part and label: its size and each channel's sum. Given each label's `means`, it is
    instead each channel's squared deviations, least value and greatest value."""
    cdef int64_t part, row, rows = labels.shape[0], channels = samples.shape[2]
    cdef int parts = count_parts(labels, regions)
    cdef const double *centres = NULL
    if means is not None:
        centres = &means[0, 0]
    start = [0.0] * (1 + channels) if means is None else [0, INFINITY, -INFINITY] * channels
    cdef double[:, :, ::1] tables = np.tile(start, (parts, regions + 1, 1))
    cdef int[:, ::1] ends = np.empty((parts, labels.shape[1]), np.int32)
    for part in prange(parts, nogil=True, num_threads=min(threads, parts), schedule="dynamic"):
        for row in range(rows * part // parts, rows * (part + 1) // parts):
            add_row(
                &labels[row, 0], &samples[row, 0, 0], labels.shape[1], channels, &ends[part, 0],
                centres, &tables[part, 0, 0])
    return np.asarray(tables)


def sum_places(const int[:, ::1] labels, int64_t height, int64_t regions, int threads):
    """For each part, label and axis of (z, y, x): the sum, least and greatest of its indices; and
    in place of a fourth axis, its size."""
    cdef int64_t part, row, rows = labels.shape[0]
    cdef int parts = count_parts(labels, regions)
    start = np.array([0, 2**31, -1], np.int64)
    cdef int64_t[:, :, :, ::1] tables = np.tile(start, (parts, regions + 1, 4, 1))
    cdef int[:, ::1] ends = np.empty((parts, labels.shape[1]), np.int32)
    for part in prange(parts, nogil=True, num_threads=min(threads, parts), schedule="dynamic"):
        for row in range(rows * part // parts, rows * (part + 1) // parts):
            add_places(
                &labels[row, 0], labels.shape[1], row // height, row % height, &ends[part, 0],
                &tables[part, 0, 0, 0])
    return np.asarray(tables)


cdef inline void add_span(int64_t *axis, int64_t total, int64_t first, int64_t last) noexcept nogil:
    axis[0], axis[1], axis[2] = axis[0] + total, min(axis[1], first), max(axis[2], last)


cdef void add_places(
    const int *labels, int width, int64_t z, int64_t y, int *ends, int64_t *table,
) noexcept nogil:
    cdef int64_t run, length, last, start = 0
    cdef int64_t *places
    for run in range(find_run_ends(labels, width, ends)):
        places, length, last = table + 12 * <int64_t>labels[start], ends[run] - start, ends[run] - 1
        add_span(places, length * z, z, z)
        add_span(places + 3, length * y, y, y)
        add_span(places + 6, length * (start + last) // 2, start, last)
        places[9] += length
        start = ends[run]
