# The hash of the tables that hold pairs of labels, or colours.

from libc.stdint cimport uint64_t


cdef inline uint64_t hash_bits(uint64_t key, int bits) noexcept nogil:
    """Fibonacci hashing: the top bits of the key times 2^64 over the golden ratio."""
    return key * 0x9E3779B97F4A7C15ULL >> (64 - bits)


cdef inline uint64_t pair_key(int a, int b) noexcept nogil:
    """One key for an unordered pair, with the lower label in the high half."""
    return <uint64_t>min(a, b) << 32 | <unsigned>max(a, b)
