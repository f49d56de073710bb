# The entry point of levels.h, which has no twin for OpenCL.

from libc.string cimport memset

include "samples.pxi"

cdef extern from "levels.h" nogil:
    enum:
        CODES_AT_ONCE
        OPEN
    ctypedef struct Reading:
        int channels, lowest, highest, tail, clips
    int PIXELS_AT_ONCE(int)
    void fetch_ahead(const void *)
    int code_of(double, double, double, Reading)
    int features_of_codes(
        const Grid *, Reading, int, int *, const int *, const int *, short *, int *)
    void pad_row(int, const Grid *, short *, int *)


cdef int read_row(
    const Grid *grid, Reading reading, const sample *samples, const unsigned char *mask,
    const double *lows, const double *gains, const int *lab, const int *transform,
    short *features, int *labels,
) noexcept nogil:
    cdef int codes[CODES_AT_ONCE]
    cdef int64_t i, count, x = 0, width = grid.shape[2]
    cdef int absent = 0
    if mask:
        for i in range(width):
            labels[i] = OPEN * (mask[i] != 0)
    else:
        memset(labels, OPEN, width * sizeof(int))
    while count := min(width - x, PIXELS_AT_ONCE(reading.channels)):
        for i in range(count * reading.channels * sizeof(sample) // 64):
            fetch_ahead(<const char *>(samples + 2 * count * reading.channels) + 64 * i)
        for i in range(count * reading.channels):
            codes[i] = code_of(samples[i], lows[i], gains[i], reading)
        absent += features_of_codes(
            grid, reading, count, codes, lab, transform, features + x, labels + x)
        x, samples = x + count, samples + count * reading.channels
    pad_row(grid.bands, grid, features, labels)
    return absent


def read_features(
    int threads, int64_t first, int64_t end,
    bytes grid, Reading reading, const sample[::1] image, const unsigned char[::1] mask, scales,
    const int[::1] lab, const int[::1] transform, short[::1] features, int[::1] labels,
    int[::1] absent,
):
    """Make the features of rows of any type. `reading` is a dict of the struct's fields.

    `scales` has a row of each channel's low end, and one of its codes per unit. `mask` and `lab`
    may be None. `absent` gets the count of each row's pixels that are left out.
    """
    cdef const Grid *g = <const Grid *>unpack(grid, sizeof(Grid))
    cdef const double[:, ::1] tiled = scales.take(
        np.arange(PIXELS_AT_ONCE(reading.channels) * reading.channels) % reading.channels, axis=1)
    cdef const int *tables = NULL
    if lab is not None:
        tables = &lab[0]
    cdef const unsigned char *counts
    cdef bint masked = mask is not None
    cdef int64_t row, width = g.shape[2], pitch = g.pitch
    for row in prange(first, end, nogil=True, num_threads=threads, schedule="static"):
        counts = NULL
        if masked:
            counts = &mask[row * width]
        absent[row] = read_row(
            g, reading, &image[row * width * reading.channels], counts,
            &tiled[0, 0], &tiled[1, 0], tables, &transform[0], &features[row * g.bands * pitch],
            &labels[row * pitch])
