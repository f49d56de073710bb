# What the cost of a border is made of. pymsocl/hierarchies/ranking.py has the weights.

from libc.math cimport sqrtf

include "columns.pxi"


cdef struct Terms:
    float constant
    float contrast  # the gradient on the border, against its mean in the surroundings
    float step  # from one sample to the next, across the border
    float texture_step  # how fast the surroundings' roughness changes across it
    float chroma_step
    float hue  # the distance of the regions' chromas over their brightness, which shade keeps
    float texture_histogram
    float chroma_histograms
    float smaller_size
    float larger_size
    float width  # of the smaller region
    float length
    float enclosure  # the border's share of the smaller region's outline
    float smaller_contrast  # inside the smaller region
    float least_contrast
    float ribbon  # near 1 if the smaller region is only the slope of a soft edge
    float alike  # near 1 if the regions have one mean colour and one texture
    float unseen  # near 1 if the image is smooth all along the border
    float unseen_step  # so that a smooth slope is parted along its contours


cdef enum:
    TERM_COUNT = 19
    PARTIAL_SUMS = 8


cdef Terms NAMED
TERMS = tuple(<dict>NAMED)


cdef struct Side:
    const float *cues
    float size  # in samples of the smaller image, as are lengths
    float perimeter


cdef inline float log2_of(float value) noexcept nogil:
    """Return the logarithm of a positive value within 0.001, the same on every machine."""
    cdef uint32_t bits
    cdef float rest
    memcpy(&bits, &value, 4)
    rest = (bits & 0x7FFFFF) * <float>(1.0 / 0x800000)
    return (<int>(bits >> 23) - 127) + rest * (
        <float>1.4228645 + rest * (<float>-0.5820845 + rest * <float>0.15922))


cdef inline float half_distance2(const float *a, const float *b, int count) noexcept nogil:
    """Return Hellinger's distance, squared, given the roots of two histograms."""
    cdef float sums[PARTIAL_SUMS]
    cdef float total = 0
    cdef int first, lane
    memset(sums, 0, sizeof(sums))
    for first in range(count // PARTIAL_SUMS):
        for lane in range(PARTIAL_SUMS):
            sums[lane] += (a[lane] - b[lane]) * (a[lane] - b[lane])
        a += PARTIAL_SUMS
        b += PARTIAL_SUMS
    for lane in range(PARTIAL_SUMS):
        total += sums[lane]
    return total * <float>0.5


cdef inline float squared(float value) noexcept nogil:
    return value * value


cdef inline float gate(float value, float threshold) noexcept nogil:
    """Rises steeply from 0 to 1 around the threshold."""
    cdef double power = squared(squared(min(threshold / (value + <float>0.01), <float>100)))
    return 1 / (1 + power * power)


cdef inline Terms terms_of(
    const float *border, Side smaller, Side larger, int chromas, float chroma_weight,
) noexcept nogil:
    """Each constant under a logarithm is about what can just be seen."""
    cdef const float *a = smaller.cues
    cdef const float *b = larger.cues
    cdef float a_dim = 1 / (max(a[BRIGHTNESS], <float>0) + 20), hue2 = 0
    cdef float b_dim = 1 / (max(b[BRIGHTNESS], <float>0) + 20), chroma2 = 0
    cdef int i
    for i in range(FIRST_CHROMA, FIRST_CHROMA + chromas):
        hue2 += squared(a[i] * a_dim - b[i] * b_dim)
        chroma2 += squared(a[i] - b[i])
    cdef float step = sqrtf(
        squared(a[BRIGHTNESS] - b[BRIGHTNESS]) + CHROMA_GAIN2 * chroma_weight * chroma2)
    # A border may be too short to show in the smaller image, so each gets one more pair of
    # samples, which differ as the regions' means do.
    cdef float length = border[LENGTH] + 1, mean = 1 / length
    cdef Terms terms
    terms.constant = 1
    terms.contrast = log2_of((border[CONTRAST] + step / (step + 10)) * mean + 0.15)
    terms.step = log2_of((border[STEP] + step) * mean + 2)
    terms.texture_step = log2_of(border[TEXTURE_STEP] * mean + 0.004)
    terms.chroma_step = log2_of(border[CHROMA_STEP] * mean + 0.04)
    terms.hue = log2_of(sqrtf(hue2 * chroma_weight) + 0.02)
    terms.smaller_size = log2_of(smaller.size + 2000)
    terms.larger_size = log2_of(larger.size)
    terms.width = log2_of(2 * smaller.size / (smaller.perimeter + 1) + 1)
    terms.length = log2_of(length)
    terms.enclosure = length / (smaller.perimeter + 1)
    terms.smaller_contrast = log2_of(a[MEAN_CONTRAST] + 0.1)
    terms.least_contrast = log2_of(min(a[MEAN_CONTRAST], b[MEAN_CONTRAST]) + 0.1)
    # A slope is steepest inside, where a thin line is level.
    cdef float inside = a[MEAN_CONTRAST]
    terms.ribbon = gate(inside, 1.8) * gate(inside, 0.7 * border[CONTRAST] * mean)
    terms.unseen = 1 / (1 + squared(5 * (border[RELIEF] + step / (step + 60)) * mean))
    terms.unseen_step = terms.unseen * log2_of(step + 1)

    a, b = a + FIRST_CHROMA + chromas, b + FIRST_CHROMA + chromas
    terms.texture_histogram = sqrtf(half_distance2(a, b, TEXTURE_BINS))
    a, b = a + TEXTURE_BINS, b + TEXTURE_BINS
    terms.chroma_histograms = sqrtf(half_distance2(a, b, BINS * chromas) * chroma_weight)
    terms.alike = 1 / (1 + squared(step / 4) + 40 * squared(terms.texture_histogram))
    return terms
