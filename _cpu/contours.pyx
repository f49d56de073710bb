"""Parts the pixels of plain clusters along contours, for pymsocl/method/contours.py.

Floats come from exactly rounded operations on a pixel's place in its box, so they are alike
everywhere, and in any part of an image.
"""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.stdint cimport int64_t, uint64_t

include "runs.pxi"

cdef enum:
    BIN_BITS = 20
    BIN_ZERO = 1 << 19
    ROUGH = -1

ctypedef int64_t Bins  # one for each channel, side by side


cdef struct Contours:
    const float *heights
    const unsigned char *smooth
    Py_ssize_t knots[3]
    int box[3]
    int channels
    const int *first_parts
    const int *own_bins


cdef inline int part_of(const Contours *contours, int cluster, Bins bins) noexcept nogil:
    """Find the cluster's part in these bins. It has none if they are not beside its own."""
    cdef int channel, part = 0, weight = 1
    cdef const int *own = contours.own_bins + <int64_t>cluster * contours.channels
    cdef unsigned offset
    cdef bint near = contours.first_parts[cluster] > 0
    for channel in range(contours.channels - 1, -1, -1):
        offset = (bins & ((1 << BIN_BITS) - 1)) - BIN_ZERO - own[channel] + 1
        near &= offset < 3
        part, weight, bins = part + weight * (offset & 3), 3 * weight, bins >> BIN_BITS
    return contours.first_parts[cluster] + part if near else cluster


cdef void part_span(const Contours *contours, int *labels, int count, Bins bins) noexcept nogil:
    cdef int x, end, part, start = 0, scanned = 0
    cdef uint64_t ends
    while scanned < count and bins != ROUGH:
        ends = run_ends_among(labels + scanned, count - scanned)
        while ends:
            end = scanned + lowest_bit(ends) + 1
            ends &= ends - 1
            if labels[start] > 0:
                part = part_of(contours, labels[start], bins)
                for x in range(start, end):
                    labels[x] = part
            start = end
        scanned += SCAN


cdef inline Py_ssize_t knot_before(Py_ssize_t at, int side, float *share) noexcept nogil:
    """Knot 1 is at the centre of the first box. `share` gets the way from there to the next."""
    at = 2 * at + 1 + side
    share[0] = <float>(at % (2 * side)) / <float>(2 * side)
    return at // (2 * side)


cdef inline void interpolate_row(
    const Contours *contours, const float *heights, float inward, float down, float *line,
) noexcept nogil:
    cdef Py_ssize_t i, row = contours.knots[2] * contours.channels
    cdef Py_ssize_t layer = contours.knots[1] * row * (contours.knots[0] > 1)
    cdef Py_ssize_t below = row * (contours.knots[1] > 1)
    cdef float front, back
    for i in range(row):
        front = heights[i] + down * (heights[i + below] - heights[i])
        back = heights[i + layer] + down * (heights[i + layer + below] - heights[i + layer])
        line[i] = front + inward * (back - front)


cdef inline Bins bins_at(const Contours *contours, const float *knot, int place) noexcept nogil:
    """Find the bins of the pixel that is so many after a knot."""
    cdef int channel, channels = contours.channels, side = contours.box[2]
    cdef float share = <float>(2 * place + 1 - side % 2) / <float>(2 * side)
    cdef float height
    cdef Bins bins = 0
    for channel in range(channels):
        height = knot[channel] + share * (knot[channels + channel] - knot[channel])
        bins = (bins << BIN_BITS) + (<int>height - (height < <int>height) + BIN_ZERO)
    return bins


cdef void part_row(
    const Contours *contours, int *labels, int width, Py_ssize_t z, Py_ssize_t y, float *line,
) noexcept nogil:
    """Gather the row into spans of pixels in the same bins, and part each span."""
    cdef float inward = 0, down = 0
    cdef int side = contours.box[2], knot, x, left, right, start = 0
    cdef Bins here, last, bins = ROUGH
    cdef const float *heights
    z = knot_before(z, contours.box[0], &inward) * (contours.knots[0] > 1)
    y = knot_before(y, contours.box[1], &down) * (contours.knots[1] > 1)
    cdef Py_ssize_t first = (z * contours.knots[1] + y) * contours.knots[2]
    interpolate_row(contours, contours.heights + first * contours.channels, inward, down, line)
    for knot in range(knot_before(width - 1, side, &down) + 1):
        left, heights = knot * side - (side + 1) // 2, line + knot * contours.channels
        right, last = min(left + side, width), ROUGH
        if contours.smooth[first + knot]:
            last = bins_at(contours, heights, right - 1 - left)
        for x in range(max(left, 0), right):
            here = ROUGH if last == ROUGH else bins_at(contours, heights, x - left)
            if here != bins:
                part_span(contours, labels + start, x - start, bins)
                start, bins = x, here
            if here == last:
                break
    part_span(contours, labels + start, width - start, bins)


def part_clusters(
    int[:, :, ::1] labels, int width, const float[:, :, :, ::1] heights,
    const unsigned char[:, :, ::1] smooth, box, const int[::1] first_parts,
    const int[:, ::1] own_bins, int threads,
):
    """Replace each label of a plain cluster with that of its part in the pixel's bins.

    `heights` is (z, y, x, channel), in bins, at the centres of boxes. It has one more knot at each
    end of x, and of any other axis that is longer than 1. `smooth` says for each knot whether the
    space up to the next may be interpolated. A cluster's parts start at `first_parts`, which is 0
    unless it is plain, and there is one for each of the 3 ** channels bins around its own.
    """
    cdef Contours contours
    contours.heights, contours.smooth = &heights[0, 0, 0, 0], &smooth[0, 0, 0]
    contours.knots = [heights.shape[0], heights.shape[1], heights.shape[2]]
    contours.box, contours.channels = box, heights.shape[3]
    contours.first_parts, contours.own_bins = &first_parts[0], &own_bins[0, 0]
    cdef float[:, ::1] lines = np.empty(
        (threads, heights.shape[2] * heights.shape[3] + 16), np.float32)
    cdef Py_ssize_t row, z, y
    for row in prange(
        labels.shape[0] * labels.shape[1], nogil=True, num_threads=threads, schedule="static",
        chunksize=16,
    ):
        z, y = row // labels.shape[1], row % labels.shape[1]
        part_row(&contours, &labels[z, y, 0], width, z, y, &lines[threadid(), 0])
