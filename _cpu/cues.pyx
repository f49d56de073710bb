"""Measures the cues by which a hierarchy ranks borders, for pymsocl/hierarchies/cues.py.

The loops run over the shrunken image. `planes` is (plane, z, y, x): brightness and each chroma.
`leaves` has each sample's leaf from 1, or 0 where there is none.

Floats come from exactly rounded operations in a fixed order, so they are alike everywhere. In hot
loops numbers are cast to float, or Cython would make them doubles.
"""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memmove, memset

include "columns.pxi"
include "hashing.pxi"

cdef enum:
    BLOCK = 4  # surroundings are measured once for each block of so many samples a side
    REACH = 3  # of the filters
    TAPS = 2 * REACH + 1
    SCRATCH_LINES = 4 + TAPS
    RECENT_BITS = 12  # of the tables that remember pairs of leaves
    RUN = 256  # samples that are added to the leaves' rows together
    CHANNEL_GROUP = 8  # a block's channels are padded to a multiple, for whole vectors

# The channels, which are measured at each sample and averaged over blocks.
cdef enum:
    SLOPE_SIZE  # the gradient
    COSINE  # of twice the slope's angle within its slice, times its size
    SINE
    ROUGHNESS  # the root of the finest slope of brightness
    GRAIN  # the root of its Laplacian
    FIRST_COLOUR


cdef struct Image:
    const float *planes
    Py_ssize_t count, depth, height, width
    float chroma_weight


cdef Image image_of(const float[:, :, :, ::1] planes, float chroma_weight):
    return Image(
        &planes[0, 0, 0, 0], planes.shape[0], planes.shape[1], planes.shape[2], planes.shape[3],
        chroma_weight)


cdef inline float clamp(float value, float low, float high) noexcept nogil:
    value = value if value > low else low
    return value if value < high else high


cdef inline const float *row_of(
    const Image *image, Py_ssize_t plane, Py_ssize_t z, Py_ssize_t y,
) noexcept nogil:
    """Beyond the image, its edge repeats."""
    z, y = min(max(z, 0), image.depth - 1), min(max(y, 0), image.height - 1)
    return image.planes + ((plane * image.depth + z) * image.height + y) * image.width


cdef inline void repeat_ends(float *line, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(1, REACH + 1):
        line[-i], line[width - 1 + i] = line[0], line[width - 1]


cdef inline void filter_lines(
    const float **taps, Py_ssize_t width, bint slope, float *out,
) noexcept nogil:
    """Apply the binomial filter of deviation 1, or its central difference, to TAPS lines."""
    cdef Py_ssize_t x
    if slope:
        for x in range(width):
            out[x] = <float>(1.0 / 32) * (
                (taps[6][x] - taps[0][x]) + <float>4 * (taps[5][x] - taps[1][x])
                + <float>5 * (taps[4][x] - taps[2][x]))
    else:
        for x in range(width):
            out[x] = <float>(1.0 / 16) * (
                (taps[1][x] + taps[5][x]) + <float>4 * (taps[2][x] + taps[4][x])
                + <float>6 * taps[3][x])


cdef void slope_along(
    const Image *image, Py_ssize_t plane, Py_ssize_t z, Py_ssize_t y, int axis, float *scratch,
    Py_ssize_t pitch, float *out,
) noexcept nogil:
    """Filter one row of a plane along y, z and x. `scratch` has 1 + TAPS lines."""
    cdef Py_ssize_t dz, i, width = image.width, reach = REACH if image.depth > 1 else 0
    cdef const float *taps[TAPS]
    cdef float *line = scratch + REACH
    for dz in range(-reach, reach + 1):
        for i in range(TAPS):
            taps[i] = row_of(image, plane, z + dz, y + i - REACH)
        filter_lines(taps, width, axis == 1, line + (1 + REACH + dz) * pitch if reach else line)
    if reach:
        for i in range(TAPS):
            taps[i] = line + (1 + i) * pitch
        filter_lines(taps, width, axis == 0, line)
    repeat_ends(line, width)
    for i in range(TAPS):
        taps[i] = line + i - REACH
    filter_lines(taps, width, axis == 2, out)


cdef void measure_slopes(
    const Image *image, Py_ssize_t z, Py_ssize_t y, float *lines, Py_ssize_t pitch,
) noexcept nogil:
    """Fill the lines of a row's gradient and direction. Scratch follows the channels'."""
    cdef Py_ssize_t plane, x, width = image.width
    cdef float *sizes = lines + SLOPE_SIZE * pitch
    cdef float *cosines = lines + COSINE * pitch
    cdef float *sines = lines + SINE * pitch
    cdef float *dx = lines + FIRST_COLOUR * pitch
    cdef float *dy = dx + pitch
    cdef float *dz = dy + pitch
    cdef float *scratch = dz + pitch
    cdef float gain, share
    memset(lines, 0, ROUGHNESS * pitch * sizeof(float))
    for plane in range(image.count):
        gain = CHROMA_GAIN2 * image.chroma_weight if plane else 1
        slope_along(image, plane, z, y, 2, scratch, pitch, dx)
        slope_along(image, plane, z, y, 1, scratch, pitch, dy)
        for x in range(width):
            sizes[x] += gain * (dx[x] * dx[x] + dy[x] * dy[x])
        for x in range(width):
            cosines[x] += gain * (dx[x] * dx[x] - dy[x] * dy[x])
            sines[x] += (gain + gain) * dx[x] * dy[x]
        if image.depth > 1:
            slope_along(image, plane, z, y, 0, scratch, pitch, dz)
            for x in range(width):
                sizes[x] += gain * dz[x] * dz[x]
    for x in range(width):
        sizes[x] = sqrtf(sizes[x])
        share = <float>1 / (sizes[x] + <float>0.001)
        cosines[x] *= share
        sines[x] *= share


cdef void measure_texture(
    const Image *image, Py_ssize_t z, Py_ssize_t y, float *lines, Py_ssize_t pitch,
    unsigned char *texture,
) noexcept nogil:
    """Fill a row's texture, and its lines of roughness and grain."""
    cdef Py_ssize_t x, width = image.width
    cdef float *roughness = lines + ROUGHNESS * pitch
    cdef float *grain = lines + GRAIN * pitch
    cdef float *line = lines + FIRST_COLOUR * pitch + REACH
    cdef const float *above = row_of(image, 0, z, y - 1)
    cdef const float *below = row_of(image, 0, z, y + 1)
    cdef const float *front = row_of(image, 0, z - 1, y)
    cdef const float *back = row_of(image, 0, z + 1, y)
    cdef float dx, dy, dz, size2, around
    cdef int bits
    memcpy(line, row_of(image, 0, z, y), width * sizeof(float))
    repeat_ends(line, width)
    for x in range(width):
        dx, dy, dz = line[x + 1] - line[x - 1], below[x] - above[x], back[x] - front[x]
        roughness[x] = <float>0.25 * (dx * dx + dy * dy + dz * dz)
    for x in range(width):
        dx, dy = line[x + 1] - line[x - 1], below[x] - above[x]
        # A float's exponent is its logarithm: slopes start at 0, 1, 2, 4 and so on to 64.
        size2 = clamp(<float>2 * roughness[x], 0.5, 8192)
        memcpy(&bits, &size2, 4)
        texture[x] = (
            4 * ((bits >> 24) - 63)
            + 2 * (dx * dx - dy * dy > (dx + dx) * dy)
            + (dy * dy - dx * dx > (dx + dx) * dy))
    for x in range(width):
        around = <float>0.25 * ((line[x + 1] + line[x - 1]) + (below[x] + above[x]))
        grain[x] = sqrtf(fabsf(line[x] - around))
    for x in range(width):
        roughness[x] = sqrtf(sqrtf(roughness[x]))


cdef inline void add_present(
    const float *values, const int *leaves, Py_ssize_t width, float *sums,
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(width):
        sums[x] += (values[x] if values else 1) * (leaves[x] > 0)


cdef inline void sum_columns(
    const float *columns, Py_ssize_t count, float *blocks, Py_ssize_t pitch,
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(count):
        blocks[x * pitch] = (columns[0] + columns[1]) + (columns[2] + columns[3])
        columns += BLOCK


def measure(
    const float[:, :, :, ::1] planes, float chroma_weight, const int[:, :, ::1] leaves, int threads,
):
    """Each sample's gradient; its texture, as one of 8 sizes times 4 directions of the finest
    slope; each block's sums of the channels, as (z, y, x, channel); and its count of samples."""
    cdef Image image = image_of(planes, chroma_weight)
    cdef Py_ssize_t depth = image.depth, height = image.height, width = image.width
    cdef Py_ssize_t channels = FIRST_COLOUR + image.count, pitch = width + 4 * REACH
    cdef Py_ssize_t padded = (channels + CHANNEL_GROUP - 1) // CHANNEL_GROUP * CHANNEL_GROUP
    shape = depth, height, width
    in_blocks = [(side + BLOCK - 1) // BLOCK for side in shape]
    cdef float[:, :, ::1] gradient = np.empty(shape, np.float32)
    cdef unsigned char[:, :, ::1] texture = np.empty(shape, np.uint8)
    cdef float[:, :, :, ::1] sums = np.zeros((*in_blocks, padded), np.float32)
    cdef float[:, :, :, ::1] counts = np.empty((*in_blocks, 1), np.float32)
    cdef float[:, :, ::1] lines = np.empty(
        (threads, FIRST_COLOUR + SCRATCH_LINES, pitch), np.float32)
    cdef float[:, :, ::1] columns = np.empty((threads, channels + 1, pitch), np.float32)
    cdef Py_ssize_t row, layer, band, z, y, channel, me, across = sums.shape[2]
    cdef const float *values
    for row in prange(sums.shape[0] * sums.shape[1], nogil=True, num_threads=threads):
        layer, band, me = row // sums.shape[1], row % sums.shape[1], threadid()
        memset(&columns[me, 0, 0], 0, columns.strides[0])
        for z in range(layer * BLOCK, min((layer + 1) * BLOCK, depth)):
            for y in range(band * BLOCK, min((band + 1) * BLOCK, height)):
                measure_slopes(&image, z, y, &lines[me, 0, 0], pitch)
                measure_texture(&image, z, y, &lines[me, 0, 0], pitch, &texture[z, y, 0])
                memcpy(&gradient[z, y, 0], &lines[me, SLOPE_SIZE, 0], width * sizeof(float))
                for channel in range(channels):
                    if channel < FIRST_COLOUR:
                        values = &lines[me, channel, 0]
                    else:
                        values = &planes[channel - FIRST_COLOUR, z, y, 0]
                    add_present(values, &leaves[z, y, 0], width, &columns[me, channel, 0])
                add_present(NULL, &leaves[z, y, 0], width, &columns[me, channels, 0])
        for channel in range(channels):
            sum_columns(&columns[me, channel, 0], across, &sums[layer, band, 0, channel], padded)
        sum_columns(&columns[me, channels, 0], across, &counts[layer, band, 0, 0], 1)
    return gradient.base, texture.base, sums.base, counts.base


cdef inline Py_ssize_t shuffled(Py_ssize_t i, Py_ssize_t size) noexcept nogil:
    """Take a whole run column by column, as adding to one leaf twice in a row would stall."""
    return (i & 15) << 4 | i >> 4 if size == RUN else i


cdef inline void add_to_histograms(
    const float *values, bint chroma, const int *leaves, Py_ssize_t size, float *bins,
    Py_ssize_t pitch,
) noexcept nogil:
    """Each value of a run is shared between the two bins around it."""
    cdef float positions[RUN]
    cdef Py_ssize_t i, at
    cdef int below
    cdef float *pair
    for i in range(size):
        if chroma:  # most are near 0, so the bins are narrowest there
            positions[i] = <float>7 + <float>7 * values[i] / (fabsf(values[i]) + <float>24)
        else:
            positions[i] = clamp(values[i] * <float>(1.0 / 18), 0, 14.5)
    for i in range(size):
        at = shuffled(i, size)
        below = <int>positions[at]
        pair = bins + leaves[at] * pitch + below
        pair[0] += (below + 1) - positions[at]
        pair[1] += positions[at] - below


def leaf_rows(
    const float[:, ::1] planes, const float[::1] gradient, const unsigned char[::1] texture,
    const int[::1] leaves, leaf_colours,
):
    """Return each leaf's row of cues. The arrays are flat, and `leaf_colours` is (plane, leaf)."""
    cdef Py_ssize_t plane, i, leaf, count = planes.shape[0], first = BRIGHTNESS + count
    cdef Py_ssize_t pitch = first + TEXTURE_BINS + count * BINS
    cdef float[:, ::1] rows = np.zeros((1 + leaf_colours.shape[1], pitch), np.float32)
    cdef Py_ssize_t at, size, start = 0
    cdef float samples
    cdef float *row
    with nogil:
        while size := min(leaves.shape[0] - start, RUN):
            for i in range(size):
                at = start + shuffled(i, size)
                row = &rows[leaves[at], 0]
                row[MEAN_GRADIENT] += gradient[at]
                row[BRIGHTNESS] += 1  # counts the samples for now
                row[first + texture[at]] += 1
            for plane in range(count):
                add_to_histograms(
                    &planes[plane, start], plane > 0, &leaves[start], size,
                    &rows[0, first + TEXTURE_BINS + plane * BINS], pitch)
            start += size
        for leaf in range(rows.shape[0]):
            samples = max(rows[leaf, BRIGHTNESS], 1)
            rows[leaf, MEAN_GRADIENT] /= samples
            for i in range(first, pitch):
                rows[leaf, i] = sqrtf(rows[leaf, i] / samples)
    rows.base[1:, BRIGHTNESS:first] = leaf_colours.T
    return rows.base[1:]


def contacts_of(const int[:, ::1] edges, const int[::1] numbers):
    """The pairs of leaves, from 0, that a graph's edges link. Most repeats are dropped."""
    cdef int[:, ::1] contacts = np.empty((edges.shape[0], 2), np.int32)
    cdef uint64_t[::1] recent = np.zeros(1 << RECENT_BITS, np.uint64)
    cdef Py_ssize_t edge, slot, kept = 0
    cdef int a, b
    with nogil:
        for edge in range(edges.shape[0]):
            a, b = numbers[edges[edge, 0]] - 1, numbers[edges[edge, 1]] - 1
            contacts[kept, 0], contacts[kept, 1] = a, b
            slot = hash_bits(pair_key(a, b), RECENT_BITS)
            kept += recent[slot] != pair_key(a, b)
            recent[slot] = pair_key(a, b)
    return contacts.base[:kept].copy()


include "fragments.pxi"
