# The terms from which a network judges a whole border between two regions.

include "columns.pxi"
include "network.pxi"


cdef struct Terms:
    float length
    float chance, root_odds, gradient, surroundings, step, relief  # means along the border
    float brightness, chroma, hue  # how the regions' means differ
    float texture_histograms, brightness_histograms, chroma_histograms
    float enclosure  # the border's share of the smaller region's outline
    float smaller_size, larger_size
    float smaller_outline, larger_outline
    float smaller_chance, larger_chance  # means along the outlines
    float smaller_gradient, larger_gradient  # means inside
    float smaller_clutter, larger_clutter


cdef enum:
    TERM_COUNT = 24
    PARTIAL_SUMS = 8


cdef Terms NAMED
TERMS = tuple(<dict>NAMED)


cdef struct Side:
    const float *cues
    float size  # in samples of the smaller image, as are lengths
    float perimeter
    float chances  # summed along the perimeter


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


cdef inline Terms terms_of(
    const float *border, Side smaller, Side larger, int chromas, float chroma_weight,
) noexcept nogil:
    cdef const float *a = smaller.cues
    cdef const float *b = larger.cues
    cdef Difference apart = difference_of(a + BRIGHTNESS, b + BRIGHTNESS, chromas, chroma_weight)
    cdef float step = sqrtf(squared(apart.brightness) + CHROMA_GAIN2 * squared(apart.chroma))
    # A border may be too short to show in the smaller image, so each gets one more pair of
    # samples, which differ as the regions' means do. Its chance is a low guess.
    cdef float length = border[LENGTH] + 1, mean = 1 / length, guess = step / (step + 200)
    cdef Terms terms
    terms.length = length
    terms.chance = (border[CHANCE] + guess) * mean
    terms.root_odds = (border[ROOT_ODDS] + guess + <float>0.5) * mean
    terms.gradient = (border[GRADIENT] + step / 4) * mean
    terms.surroundings = (border[SURROUNDINGS] + b[MEAN_GRADIENT]) * mean
    terms.step = (border[STEP] + step) * mean
    terms.relief = (border[RELIEF] + step / (step + 60)) * mean
    terms.brightness, terms.chroma, terms.hue = apart.brightness, apart.chroma, apart.hue
    terms.enclosure = length / (smaller.perimeter + 1)
    terms.smaller_size, terms.larger_size = smaller.size, larger.size
    terms.smaller_outline, terms.larger_outline = smaller.perimeter, larger.perimeter
    terms.smaller_chance = smaller.chances / (smaller.perimeter + 1)
    terms.larger_chance = larger.chances / (larger.perimeter + 1)
    terms.smaller_gradient, terms.larger_gradient = a[MEAN_GRADIENT], b[MEAN_GRADIENT]
    terms.smaller_clutter, terms.larger_clutter = a[CLUTTER], b[CLUTTER]

    a, b = a + FIRST_CHROMA + chromas, b + FIRST_CHROMA + chromas
    terms.texture_histograms = half_distance2(a, b, TEXTURE_BINS)
    a, b = a + TEXTURE_BINS, b + TEXTURE_BINS
    terms.brightness_histograms = half_distance2(a, b, BINS)
    terms.chroma_histograms = half_distance2(a + BINS, b + BINS, BINS * chromas) * chroma_weight
    return terms
