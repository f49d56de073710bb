"""Measures the cues by which a hierarchy ranks borders, for pymsocl/hierarchies/cues.py.

The loops run over the shrunken image. `planes` is (plane, z, y, x): brightness and each chroma.
`leaves` has each sample's leaf from 1, or 0 where there is none.

Floats come from exactly rounded operations in a fixed order, so they are alike everywhere.
"""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.math cimport fabsf, sqrtf
from libc.string cimport memcpy, memset

include "columns.pxi"

cdef enum:
    BLOCK = 4  # surroundings are measured once for each block of so many samples a side
    REACH = 3  # of the filters

BLOCK_SIDE = BLOCK

# The binomial filter of deviation 1, and its central difference.
cdef extern from *:
    """
    static const float SMOOTH[] = {0, 0.0625, 0.25, 0.375, 0.25, 0.0625, 0};
    static const float SLOPE[] = {-0.03125, -0.125, -0.15625, 0, 0.15625, 0.125, 0.03125};
    """
    const float *SMOOTH
    const float *SLOPE


cdef struct Image:
    const float *planes
    Py_ssize_t count, depth, height, width
    float chroma_weight


cdef Image image_of(const float[:, :, :, ::1] planes, float chroma_weight):
    return Image(
        &planes[0, 0, 0, 0], planes.shape[0], planes.shape[1], planes.shape[2], planes.shape[3],
        chroma_weight)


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


cdef inline void add_squared_slopes(
    const Image *image, Py_ssize_t plane, Py_ssize_t z, Py_ssize_t y, const float *across,
    const float *down, const float *inward, float gain, float *line, float *out,
) noexcept nogil:
    """Filter one row of a plane along x, y and z."""
    cdef Py_ssize_t x, dz, dy, width = image.width, reach = REACH if image.depth > 1 else 0
    cdef const float *rows[7]
    cdef float total, factor
    memset(line, 0, width * sizeof(float))
    for dz in range(-reach, reach + 1):
        factor = inward[REACH + dz] if reach else 1
        for dy in range(2 * REACH + 1):
            rows[dy] = row_of(image, plane, z + dz, y + dy - REACH)
        for x in range(width):
            total = 0
            for dy in range(2 * REACH + 1):
                total += down[dy] * rows[dy][x]
            line[x] += factor * total
    repeat_ends(line, width)
    for x in range(width):
        total = 0
        for dy in range(2 * REACH + 1):
            total += across[dy] * line[x + dy - REACH]
        out[x] += gain * total * total


cdef void measure_row(
    const Image *image, Py_ssize_t z, Py_ssize_t y, float *line, float *gradient, float *roughness,
    unsigned char *texture,
) noexcept nogil:
    cdef Py_ssize_t plane, x, width = image.width
    cdef const float *above
    cdef const float *below
    cdef const float *front
    cdef const float *back
    cdef float gain, dx, dy, dz, size2
    cdef int bits
    memset(gradient, 0, width * sizeof(float))
    memset(roughness, 0, width * sizeof(float))
    for plane in range(image.count):
        gain = CHROMA_GAIN2 * image.chroma_weight if plane else 1
        add_squared_slopes(image, plane, z, y, SLOPE, SMOOTH, SMOOTH, gain, line, gradient)
        add_squared_slopes(image, plane, z, y, SMOOTH, SLOPE, SMOOTH, gain, line, gradient)
        if image.depth > 1:
            add_squared_slopes(image, plane, z, y, SMOOTH, SMOOTH, SLOPE, gain, line, gradient)
        above, below = row_of(image, plane, z, y - 1), row_of(image, plane, z, y + 1)
        front, back = row_of(image, plane, z - 1, y), row_of(image, plane, z + 1, y)
        memcpy(line, row_of(image, plane, z, y), width * sizeof(float))
        repeat_ends(line, width)
        for x in range(width):
            dx, dy, dz = line[x + 1] - line[x - 1], below[x] - above[x], back[x] - front[x]
            roughness[x] += gain * <float>0.25 * (dx * dx + dy * dy + dz * dz)
        if plane:
            continue
        for x in range(width):
            dx, dy = line[x + 1] - line[x - 1], below[x] - above[x]
            # A float's exponent is its logarithm: slopes start at 0, 1, 2, 4 and so on to 64.
            size2 = min(max(2 * roughness[x], <float>0.5), <float>8192)
            memcpy(&bits, &size2, 4)
            texture[x] = (
                4 * ((bits >> 24) - 63)
                + 2 * (dx * dx - dy * dy > 2 * dx * dy)
                + (dy * dy - dx * dx > 2 * dx * dy))
    for x in range(width):
        gradient[x] = sqrtf(gradient[x])
        roughness[x] = sqrtf(sqrtf(roughness[x]))


cdef inline void add_to_blocks(
    const float *values, const int *leaves, Py_ssize_t width, float *line, float *blocks,
) noexcept nogil:
    cdef Py_ssize_t x
    memset(line + width, 0, REACH * sizeof(float))
    for x in range(width):
        line[x] = (values[x] if values else 1) * (leaves[x] > 0)
    for x in range((width + BLOCK - 1) // BLOCK):
        blocks[x] += (line[4 * x] + line[4 * x + 1]) + (line[4 * x + 2] + line[4 * x + 3])


def measure(
    const float[:, :, :, ::1] planes, float chroma_weight, const int[:, :, ::1] leaves, int threads,
):
    """Each sample's gradient; its texture, as one of 8 sizes times 4 directions of the finest
    slope; and each block's samples, and its sums of gradient, roughness and each chroma."""
    cdef Image image = image_of(planes, chroma_weight)
    cdef Py_ssize_t depth = image.depth, height = image.height, width = image.width
    shape = depth, height, width
    cdef float[:, :, ::1] gradient = np.empty(shape, np.float32)
    cdef unsigned char[:, :, ::1] texture = np.empty(shape, np.uint8)
    cdef float[:, :, :, ::1] blocks = np.zeros(
        (2 + image.count, *[(side + BLOCK - 1) // BLOCK for side in shape]), np.float32)
    cdef float[:, :, ::1] lines = np.empty((threads, 2, width + 16 * REACH), np.float32)
    cdef Py_ssize_t row, layer, band, z, y, plane
    cdef float *line
    cdef float *roughness
    cdef const int *owners
    for row in prange(blocks.shape[1] * blocks.shape[2], nogil=True, num_threads=threads):
        layer, band = row // blocks.shape[2], row % blocks.shape[2]
        line, roughness = &lines[threadid(), 0, REACH], &lines[threadid(), 1, 0]
        for z in range(layer * BLOCK, min((layer + 1) * BLOCK, depth)):
            for y in range(band * BLOCK, min((band + 1) * BLOCK, height)):
                measure_row(&image, z, y, line, &gradient[z, y, 0], roughness, &texture[z, y, 0])
                owners = &leaves[z, y, 0]
                add_to_blocks(NULL, owners, width, line, &blocks[0, layer, band, 0])
                add_to_blocks(&gradient[z, y, 0], owners, width, line, &blocks[1, layer, band, 0])
                add_to_blocks(roughness, owners, width, line, &blocks[2, layer, band, 0])
                for plane in range(1, image.count):
                    add_to_blocks(
                        &planes[plane, z, y, 0], owners, width, line,
                        &blocks[2 + plane, layer, band, 0])
    return gradient.base, texture.base, blocks.base


cdef void add_to_histograms(
    const float *chromas, const int *leaves, Py_ssize_t count, float *bins, Py_ssize_t pitch,
) noexcept nogil:
    """Each chroma is shared between the two bins around it."""
    cdef float positions[256]
    cdef Py_ssize_t i, size
    cdef int below
    cdef float *pair
    while size := min(count, 256):
        for i in range(size):
            # Most chromas are near 0, so the bins are narrowest there.
            positions[i] = 7 + 7 * chromas[i] / (fabsf(chromas[i]) + 24)
        for i in range(size):
            below = <int>positions[i]
            pair = bins + leaves[i] * pitch + below
            pair[0] += (below + 1) - positions[i]
            pair[1] += positions[i] - below
        chromas, leaves, count = chromas + size, leaves + size, count - size


def leaf_rows(
    const float[:, ::1] planes, const float[::1] contrast, const unsigned char[::1] texture,
    const int[::1] leaves, leaf_colours,
):
    """Return each leaf's row of cues. The arrays are flat, and `leaf_colours` is (plane, leaf)."""
    cdef Py_ssize_t plane, i, leaf, count = planes.shape[0], first = BRIGHTNESS + count
    cdef Py_ssize_t pitch = first + TEXTURE_BINS + (count - 1) * BINS
    cdef float[:, ::1] rows = np.zeros((1 + leaf_colours.shape[1], pitch), np.float32)
    cdef float samples
    with nogil:
        for i in range(leaves.shape[0]):
            rows[leaves[i], MEAN_CONTRAST] += contrast[i]
            rows[leaves[i], BRIGHTNESS] += 1  # counts the samples for now
            rows[leaves[i], first + texture[i]] += 1
        for plane in range(1, count):
            add_to_histograms(
                &planes[plane, 0], &leaves[0], leaves.shape[0],
                &rows[0, first + TEXTURE_BINS + (plane - 1) * BINS], pitch)
        for leaf in range(rows.shape[0]):
            samples = max(rows[leaf, BRIGHTNESS], 1)
            rows[leaf, MEAN_CONTRAST] /= samples
            for i in range(first, pitch):
                rows[leaf, i] = sqrtf(rows[leaf, i] / samples)
    rows.base[1:, BRIGHTNESS:first] = leaf_colours.T
    return rows.base[1:]


def border_rows(
    const float[:, :, :, ::1] planes, float chroma_weight, const float[::1] contrast,
    const float[:, :, :, :, ::1] around, const int[:, :, ::1] leaves, contacts,
):
    """Edges and their rows: one for each of `contacts`, and one for each pair of neighbouring
    samples in two leaves. `around` has, for each axis and block, the steps of texture and chroma
    and the mean gradient."""
    cdef Image image = image_of(planes, chroma_weight)
    cdef Py_ssize_t[3] shape = [image.depth, image.height, image.width]
    cdef Py_ssize_t[3] steps = [image.height * image.width, image.width, 1]
    cdef Py_ssize_t axis, z, y, x, i, at, near, plane, found, edge = len(contacts)
    cdef Py_ssize_t size = image.depth * steps[0]
    flat = np.asarray(leaves).ravel()
    most = 1 + edge + sum([np.count_nonzero(flat[step:] != flat[:-step]) for step in steps])
    cdef int[:, ::1] edges = np.empty((most, 2), np.int32)
    cdef float[:, ::1] rows = np.empty((most, BORDER_COLUMNS), np.float32)
    cdef int[::1] columns = np.empty(image.width + 1, np.int32)
    cdef const int *owners = &leaves[0, 0, 0]
    cdef const float *values = image.planes
    cdef const float *block
    cdef float step, step2, mean, gradient, relief
    edges.base[:edge], rows.base[:edge] = contacts, np.arange(BORDER_COLUMNS) == CONTACTS
    with nogil:
        for axis in range(3):
            for z in range(shape[0] - (axis == 0)):
                for y in range(shape[1] - (axis == 1)):
                    found, at = 0, z * steps[0] + y * steps[1]
                    for x in range(shape[2] - (axis == 2)):  # a branch here would be mispredicted
                        columns[found] = <int>x
                        found += owners[at + x] != owners[at + x + steps[axis]]
                    for i in range(found):
                        x = columns[i]
                        at = z * steps[0] + y * steps[1] + x
                        near, step2 = at + steps[axis], 0
                        for plane in range(1, image.count):
                            step = values[plane * size + near] - values[plane * size + at]
                            step2 += step * step
                        step = values[near] - values[at]
                        edges[edge, 0], edges[edge, 1] = owners[at] - 1, owners[near] - 1
                        rows[edge, LENGTH], rows[edge, CONTACTS] = 1, 0
                        rows[edge, CONTRAST] = mean = (contrast[at] + contrast[near]) / 2
                        rows[edge, STEP] = sqrtf(step * step + CHROMA_GAIN2 * chroma_weight * step2)
                        block = &around[axis, z // BLOCK, y // BLOCK, x // BLOCK, 0]
                        rows[edge, TEXTURE_STEP], rows[edge, CHROMA_STEP] = block[0], block[1]
                        gradient = mean * (block[2] + 1)
                        relief = max(gradient - block[2], rows[edge, STEP] - gradient, <float>0)
                        rows[edge, RELIEF] = relief * relief / (relief * relief + <float>1)
                        edge += (owners[at] > 0) & (owners[near] > 0)
    return edges.base[:edge], rows.base[:edge]
