"""Passes between label images and tables with a row per label."""

import numpy as np

from cython.parallel cimport prange
from libc.stdint cimport int64_t
from libc.string cimport memcpy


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


cdef inline void add_run_totals(
    const int *labels, const unsigned char *pixels, Py_ssize_t count, int bands, int64_t *totals,
) noexcept nogil:
    cdef Py_ssize_t start = 0, end, i
    cdef int band
    cdef int64_t label, total
    while start < count:
        label = labels[start]
        end = start + 1
        while end < min(count, start + 1024) and labels[end] == label:
            end += 1
        totals[label * (1 + bands)] += end - start
        for band in range(bands):
            total = 0
            for i in range(start, end):
                total += pixels[i * bands + band]
            totals[label * (1 + bands) + 1 + band] += total
        start = end


def sum_regions(
    const int[::1] labels, const unsigned char[:, ::1] pixels, int regions, int threads,
):
    """For each label from 0 to `regions`: its size, and its sum in each band."""
    cdef Py_ssize_t part, start, end, size = labels.shape[0]
    cdef int bands = pixels.shape[1]
    # Each thread has its own table, which must stay small beside the image.
    threads = max(1, min(threads, size // (32 * (<int64_t>regions + 1))))
    cdef int64_t[:, :, ::1] totals = np.zeros((threads, regions + 1, 1 + bands), np.int64)
    for part in prange(threads, nogil=True, num_threads=threads, schedule="static"):
        start = size * part // threads
        end = size * (part + 1) // threads
        if bands == 3:
            add_run_totals(&labels[start], &pixels[start, 0], end - start, 3, &totals[part, 0, 0])
        else:
            add_run_totals(
                &labels[start], &pixels[start, 0], end - start, bands, &totals[part, 0, 0])
    return totals.base.sum(axis=0)


def paint(const int[::1] labels, const unsigned char[:, ::1] colours, int threads):
    """colours[labels]."""
    cdef Py_ssize_t i, band, bands = colours.shape[1]
    cdef unsigned char[:, ::1] out = np.empty((labels.shape[0], bands), np.uint8)
    for i in prange(labels.shape[0], nogil=True, num_threads=threads, schedule="static"):
        if bands == 3:
            memcpy(&out[i, 0], &colours[labels[i], 0], 3)
        else:
            for band in range(bands):
                out[i, band] = colours[labels[i], band]
    return out.base
