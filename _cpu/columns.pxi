# The rows that cues.pyx fills and borders.pxi reads, and how both compare colours.

from libc.math cimport fabsf, sqrtf

cdef enum:
    BINS = 16
    TEXTURE_BINS = 32
    CHROMA_GAIN2 = 6  # at the borders that people draw, chroma changes less than brightness

# A leaf's row has these means. Then come the roots of its histograms: of texture, of brightness
# and of each chroma.
cdef enum:
    MEAN_GRADIENT
    CLUTTER  # the mean chance along a leaf's outline, which the graph fills in
    BRIGHTNESS
    FIRST_CHROMA

# A border's row has sums over the pairs of neighbouring samples that it parts, and its contacts.
cdef enum:
    LENGTH
    CHANCE  # that a person would draw the pair's fragment
    ROOT_ODDS  # the eighth root of the same odds
    GRADIENT
    SURROUNDINGS  # their mean gradient
    STEP
    RELIEF  # near 0 where the image is smooth, and near 1 where an edge can be seen
    CONTACTS
    BORDER_COLUMNS


cdef struct Difference:
    float brightness
    float chroma
    float hue  # of the chromas over the brightness, which shade keeps


cdef inline float squared(float value) noexcept nogil:
    return value * value


cdef inline Difference difference_of(
    const float *a, const float *b, Py_ssize_t chromas, float chroma_weight,
) noexcept nogil:
    """Compare two colours, each a brightness and its chromas."""
    cdef float a_light = max(a[0], <float>0) + <float>20, b_light = max(b[0], <float>0) + <float>20
    cdef float hue2 = 0, chroma2 = 0
    cdef Py_ssize_t i
    for i in range(1, 1 + chromas):
        hue2 += squared(a[i] * b_light - b[i] * a_light)
        chroma2 += squared(a[i] - b[i])
    return Difference(
        fabsf(a[0] - b[0]), sqrtf(chroma_weight * chroma2),
        sqrtf(chroma_weight * hue2) / (a_light * b_light))
