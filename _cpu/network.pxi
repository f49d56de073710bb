# Evaluates a small neural network. pymsocl/hierarchies/networks.py has the layout of its constants.

from libc.string cimport memcpy

cdef enum:
    MOST_TERMS = 128
    FIRST_UNITS = 24
    SECOND_UNITS = 12

UNITS = FIRST_UNITS, SECOND_UNITS, 1


cdef inline float log2_of(float value) noexcept nogil:
    """Return the logarithm of a positive value within 0.001, the same on every machine."""
    cdef int bits
    cdef float rest
    memcpy(&bits, &value, 4)
    rest = (bits & 0x7FFFFF) * <float>(1.0 / 0x800000)
    return ((bits >> 23) - 127) + rest * (
        <float>1.4228645 + rest * (<float>-0.5820845 + rest * <float>0.15922))


cdef extern from * nogil:
    """
    typedef float Four __attribute__((vector_size(16), aligned(4), may_alias));

    /* Explicit vectors keep the sums in registers. There are at most 32, in fours. */
    static inline __attribute__((always_inline)) const float *rectified_layer(
        const float *inputs, int count, const float *weights, int units, float *outputs) {
        Four sums[8];
        for (int j = 0; j < units / 4; j++) sums[j] = ((const Four *)weights)[j];
        for (int i = 0; i < count; i++) {
            weights += units;
            for (int j = 0; j < units / 4; j++) sums[j] += inputs[i] * ((const Four *)weights)[j];
        }
        for (int j = 0; j < units / 4; j++) ((Four *)outputs)[j] = sums[j];
        for (int j = 0; j < units; j++) outputs[j] = outputs[j] > 0 ? outputs[j] : 0;
        return weights + units;
    }
    """
    const float *rectified_layer(const float *, int, const float *, int, float *)


cdef inline float log_odds_of(const float *terms, int count, const float *constants) noexcept nogil:
    """No term may be negative."""
    cdef float inputs[MOST_TERMS]
    cdef float first[FIRST_UNITS]
    cdef float second[SECOND_UNITS]
    cdef int i
    for i in range(count):
        inputs[i] = log2_of(min(terms[i], constants[count + i]) + constants[i])
    constants = rectified_layer(inputs, count, constants + 2 * count, FIRST_UNITS, first)
    constants = rectified_layer(first, FIRST_UNITS, constants, SECOND_UNITS, second)
    cdef float total = constants[0]
    for i in range(SECOND_UNITS):
        total += constants[1 + i] * second[i]
    return total
