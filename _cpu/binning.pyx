"""Numbers the distinct colours of an image."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcmp, memcpy

include "hashing.pxi"

cdef enum:
    MAX_BANDS = 256


cdef inline int *slot_of(
    const short *colour, int64_t bands, const short *colours, int *slots, uint64_t capacity,
) noexcept nogil:
    """The slot that has a colour's number, or the empty one where it belongs."""
    cdef uint64_t place = 0
    cdef int64_t band
    for band in range(bands):
        place = hash_bits(place + colour[band], 64)
    place = (place >> 32) * capacity >> 32
    while slots[place] and memcmp(colours + (slots[place] - 1) * bands, colour, 2 * bands):
        place = place + 1 if place + 1 < capacity else 0
    return slots + place


def number_bins(const short[:, :, :] features, int shift):
    """Number the colours of (row, band, x) features, without their `shift` low bits.

    Returns each pixel's number, from 1 in order of appearance or 0 where it is absent, and each
    number's colour.
    """
    cdef int64_t rows = features.shape[0], bands = features.shape[1], width = features.shape[2]
    cdef int[:, ::1] labels = np.empty((rows, width), np.int32)
    cdef short[:, ::1] colours = np.empty((0, bands), np.int16)
    cdef int[::1] slots
    cdef short colour[MAX_BANDS]
    cdef int64_t row, x, band, i, count = 0
    cdef int *slot = NULL
    cdef short changed
    for row in range(rows):
        PyErr_CheckSignals()
        if count + width > colours.shape[0]:
            room = min(2 * (count + width), rows * width + width)
            colours = np.pad(colours.base[:count], ((0, room - count), (0, 0)))
            slots = np.zeros(min(2 * room, 2**32 - 1), np.int32)
            for i in range(count):
                slot_of(&colours[i, 0], bands, &colours[0, 0], &slots[0], slots.shape[0])[0] = i + 1
        with nogil:
            for x in range(width):
                changed = x == 0
                for band in range(bands):
                    changed |= colour[band] ^ features[row, band, x] >> shift
                    colour[band] = features[row, band, x] >> shift
                if changed and colour[0] >= 0:
                    slot = slot_of(colour, bands, &colours[0, 0], &slots[0], slots.shape[0])
                    if not slot[0]:
                        memcpy(&colours[count, 0], colour, 2 * bands)
                        count += 1
                        slot[0] = <int>count
                labels[row, x] = slot[0] if colour[0] >= 0 else 0
    return labels.base, colours.base[:count]
