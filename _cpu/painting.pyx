"""Passes that make a picture or labels, pixel by pixel."""

from cython.parallel cimport prange
from libc.string cimport memcpy

include "samples.pxi"

cdef extern from *:
    const double ROUNDING "0x1p52"  # a double so large has no fraction
    const float SHORT_ROUNDING "0x1.8p23f"  # nor has a float near this


cdef inline void look_up(const int *keys, const int *table, int *out, int count) noexcept nogil:
    cdef int i
    for i in range(count):
        out[i] = table[keys[i]]


def relabel(
    const int[:, :, ::1] source, const int[::1] table, const int[:, :, ::1] offsets,
    patch, int[:, :, ::1] target, int threads,
):
    """Set `target` to table[source + offset], where each patch has its own offset.

    `target` may be `source`, or have shorter rows.
    """
    cdef int depth = patch[0], height = patch[1], width = patch[2]
    cdef Py_ssize_t row, z, y, column, x
    for row in prange(
        target.shape[0] * target.shape[1], nogil=True, num_threads=threads, schedule="static"
    ):
        z = row // target.shape[1]
        y = row % target.shape[1]
        for column in range(offsets.shape[2]):
            x = column * width
            look_up(
                &source[z, y, x], &table[offsets[z // depth, y // height, column]],
                &target[z, y, x], min(width, target.shape[2] - x))


def copy_bytes(const unsigned char[::1] source, unsigned char[::1] target, int threads):
    cdef Py_ssize_t part, start, size = source.shape[0]
    for part in prange(threads, nogil=True, num_threads=threads, schedule="static"):
        start = size * part // threads
        memcpy(&target[start], &source[start], size * (part + 1) // threads - start)


cdef inline void paint_row(
    const int *labels, const unsigned char *colours, const unsigned char *source,
    unsigned char *target, Py_ssize_t width, Py_ssize_t painted, Py_ssize_t size,
) noexcept nogil:
    cdef Py_ssize_t x
    if painted < size:
        memcpy(target, source, width * size)
    for x in range(width):
        memcpy(
            target + x * size, colours + labels[x] * painted if labels[x] else source + x * size,
            painted)


def paint(
    const int[:, ::1] labels, const unsigned char[:, ::1] colours,
    const unsigned char[:, :, ::1] source, unsigned char[:, :, ::1] target, int threads,
):
    """Set the bytes of each pixel of `target` to its label's, and any others to those of `source`.

    Label 0 has none. The rows of `labels` may be longer.
    """
    cdef Py_ssize_t row, width = target.shape[1], size = target.shape[2], painted = colours.shape[1]
    cdef const unsigned char *table = &colours[0, 0]
    cdef const unsigned char *old
    cdef unsigned char *new
    for row in prange(target.shape[0], nogil=True, num_threads=threads, schedule="static"):
        old, new = &source[row, 0, 0], &target[row, 0, 0]
        # A copy of a known size is an instruction or two, and any other is a call.
        if painted == 1:
            paint_row(&labels[row, 0], table, old, new, width, 1, size)
        elif painted == 2:
            paint_row(&labels[row, 0], table, old, new, width, 2, size)
        elif painted == 3:
            paint_row(&labels[row, 0], table, old, new, width, 3, size)
        elif painted == 4:
            paint_row(&labels[row, 0], table, old, new, width, 4, size)
        elif painted == 6:
            paint_row(&labels[row, 0], table, old, new, width, 6, size)
        elif painted == 12:
            paint_row(&labels[row, 0], table, old, new, width, 12, size)
        else:
            paint_row(&labels[row, 0], table, old, new, width, painted, size)


ctypedef fused short_sample:
    uint8_t
    int16_t
    uint16_t
    float

cdef enum:
    AT_ONCE = 256


cdef inline void mix_band(
    const short *planes, Py_ssize_t pitch, int taps, const float *terms, float lowest,
    float highest, Py_ssize_t count, short_sample *values,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef float value, first = terms[0], second = terms[1], third = terms[2], offset = terms[3]
    for x in range(count):
        value = planes[x] * first
        if taps == 3:
            value += planes[pitch + x] * second + planes[2 * pitch + x] * third
        value += offset
        value = value if value > lowest else lowest
        value = value if value < highest else highest
        if short_sample is float:
            values[x] = value
        else:
            values[x] = <short_sample><int>(value + SHORT_ROUNDING - SHORT_ROUNDING)


cdef void mix_row(
    const short *planes, Py_ssize_t pitch, Py_ssize_t bands, const float *terms, float lowest,
    float highest, const short_sample *source, short_sample *target, Py_ssize_t width,
    Py_ssize_t channels,
) noexcept nogil:
    cdef short_sample values[3][AT_ONCE]
    cdef Py_ssize_t x, band, count
    cdef short least
    while count := min(width, AT_ONCE):
        if channels > bands:
            memcpy(target, source, count * channels * sizeof(short_sample))
        if bands == 3:
            for band in range(3):
                mix_band(planes, pitch, 3, terms + 4 * band, lowest, highest, count, values[band])
            for x in range(count):
                for band in range(3):
                    target[x * channels + band] = values[band][x]
        else:
            for band in range(bands):
                mix_band(
                    planes + band * pitch, 0, 1, terms + 4 * band, lowest, highest, count,
                    values[0])
                for x in range(count):
                    target[x * channels + band] = values[0][x]
        least = 0
        for x in range(count):
            least = min(least, planes[x])
        for x in range(count if least < 0 else 0):
            if planes[x] < 0:
                memcpy(target + x * channels, source + x * channels, bands * sizeof(short_sample))
        planes, width = planes + count, width - count
        source, target = source + count * channels, target + count * channels


def mix_planes(
    const short[:, :, :] planes, const float[:, ::1] terms, float lowest, float highest,
    const short_sample[:, :, ::1] source, short_sample[:, :, ::1] target, int threads,
):
    """Set `target` to an affine map of (row, band, x) planes, rounded and clipped.

    `terms` has each band's weights and offset, laid out as in cl/colour.h. Where the first plane is
    negative, and in any further channels, `source` is copied. Each plane's rows are contiguous.
    """
    cdef Py_ssize_t row, pitch = planes.strides[1] // sizeof(short)
    for row in prange(target.shape[0], nogil=True, num_threads=threads, schedule="static"):
        mix_row(
            &planes[row, 0, 0], pitch, planes.shape[1], &terms[0, 0], lowest, highest,
            &source[row, 0, 0], &target[row, 0, 0], target.shape[1], target.shape[2])


cdef inline unsigned char as_byte(double level) noexcept nogil:
    """Round a level to a byte, with ties to even and NaN as 0."""
    level = level if level > 0 else 0
    return <unsigned char><int>((level if level < 255 else 255) + ROUNDING - ROUNDING)


cdef inline void stretch_row(
    const sample *samples, Py_ssize_t width, Py_ssize_t channels, int bands, const double *lows,
    const double *scales, unsigned char *pixels,
) noexcept nogil:
    cdef Py_ssize_t x, band
    cdef double levels[3]
    cdef double low[3]
    cdef double scale[3]
    for band in range(bands):  # in copies, which the pixels cannot overwrite
        low[band], scale[band] = lows[band], scales[band]
    for x in range(width):
        for band in range(bands):
            levels[band] = (samples[x * channels + band] - low[band]) * scale[band]
        if bands < 3:
            levels[0] = levels[1] = levels[2] = (levels[0] + levels[bands - 1]) * 0.5
        for band in range(3):
            pixels[3 * x + band] = as_byte(levels[band])


def stretch(
    const sample[:, :, ::1] samples, const double[::1] lows, const double[::1] scales,
    unsigned char[:, :, ::1] picture, int threads,
):
    """Set `picture` to the RGB levels of three bands, or the mean of fewer."""
    cdef Py_ssize_t row, width = samples.shape[1], channels = samples.shape[2]
    cdef const double *low = &lows[0]
    cdef const double *scale = &scales[0]
    for row in prange(samples.shape[0], nogil=True, num_threads=threads, schedule="static"):
        if lows.shape[0] == 3:
            stretch_row(&samples[row, 0, 0], width, channels, 3, low, scale, &picture[row, 0, 0])
        elif lows.shape[0] == 2:
            stretch_row(&samples[row, 0, 0], width, channels, 2, low, scale, &picture[row, 0, 0])
        else:
            stretch_row(&samples[row, 0, 0], width, channels, 1, low, scale, &picture[row, 0, 0])
