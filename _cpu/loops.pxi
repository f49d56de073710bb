# The entry points for the CPU. cl/loops.cl has their twins, and both call the headers in cl/.
# Each does the tasks from `first` to `end`; structs come packed as bytes.

import numpy as np

from cython.parallel cimport prange
from libc.stdint cimport int64_t

cdef extern from * nogil:
    """
    #include "lanes.h"
    #include "grid.h"
    #include "colour.h"
    #include "sampling.h"
    #include "density.h"
    #include "ellipsoids.h"
    #include "seeking.h"
    #include "strips.h"
    #include "covering.h"
    #include "closest.h"
    #include "contacts.h"
    #include "shrinking.h"
    #include "dense.h"
    #include "blending.h"
    #define make_features_task(...) BY_BANDS(make_features_row, __VA_ARGS__)
    #define make_lattice_task(...) BY_BANDS(make_lattice_row, __VA_ARGS__)
    #define draw_seeds_task(...) BY_BANDS(draw_seed_in_cell, __VA_ARGS__)
    #define seek_task(bands, grid, climb, features, ...) \\
        BY_BANDS(seek_mode, bands, grid, climb, ((SampleSource){features, 0, 0}), __VA_ARGS__)
    #define seek_fitted_task(bands, grid, climb, density, samples, ...) \\
        BY_BANDS(seek_mode, bands, grid, climb, ((SampleSource){0, &density, samples}), __VA_ARGS__)
    #define fit_kernels_task(...) BY_BANDS(fit_kernels_in_run, __VA_ARGS__)
    #define cover_task(...) BY_BANDS(cover_strip, __VA_ARGS__)
    #define assign_task(...) BY_BANDS(assign_strip, __VA_ARGS__)
    #define blend_guide_task(...) BY_BANDS(blend_guide_strip, __VA_ARGS__)
    #define blend_task(...) BY_BANDS(blend_strip, __VA_ARGS__)
    #define sample_density_task(...) BY_BANDS(sample_density_row, __VA_ARGS__)
    #define seek_densely_task(...) BY_BANDS(seek_densely_in_patch, __VA_ARGS__)
    """
    enum:
        AXES
        POINT
        STRIPS_PER_TILE
    ctypedef struct Grid:
        int shape[3]
        int pitch
        int bands
    ctypedef struct Climb:
        int path_capacity
    ctypedef struct Jitter:
        pass
    ctypedef struct SeedDraw:
        pass
    ctypedef struct Cover:
        pass
    ctypedef struct Search:
        pass
    ctypedef struct Blend:
        pass
    ctypedef struct PairSet:
        pass
    ctypedef struct Boxes:
        pass
    ctypedef struct Density:
        pass
    ctypedef struct DenseClimb:
        pass
    ctypedef struct Fitting:
        int bands
    void make_features_task(
        int, int64_t, const Grid *, const unsigned char *, const int *, short *, int *)
    void make_lattice_task(
        int, int64_t, const Grid *, const Grid *, const Jitter *, const short *, short *, int *)
    void draw_seeds_task(
        int, int, const Grid *, const SeedDraw *, const short *, const int *, int *, int64_t *)
    void seek_task(int, const Grid *, const Climb *, const short *, int *, int *, int64_t *)
    void cover_task(
        int, int64_t, int, const Grid *, const Cover *,
        const int *, const int *, const int *, const int *, const short *, int *, int *)
    void assign_task(
        int, int64_t, int, const Grid *, const Search *,
        const int *, const int *, const int *, const short *, int *, int *)
    void blend_guide_task(
        int, int64_t, int, const Grid *, const Blend *,
        const int *, const int *, const int *, float *)
    void blend_task(
        int, int64_t, int, const Grid *, const Blend *,
        const int *, const int *, const int *, const int *, const float *, short *)
    void find_contacts_in_box(
        int64_t, const Grid *, const PairSet *, const int *, unsigned *, int *, int *)
    void shrink_row(int, int64_t, const Grid *, const Boxes *, const short *, short *)
    void sample_density_task(int, int64_t, const Grid *, const Density *, const short *, float *)
    void seek_densely_task(
        int, bint, int64_t, const Grid *, const Density *, const DenseClimb *, const float *,
        short *)
    void fit_kernels_task(int, int64_t, const Density *, const Fitting *, float *)
    void seek_fitted_task(
        int, const Grid *, const Climb *, const Density, const float *, int *, int *, int64_t *)


cdef const void *unpack(bytes packed, size_t size) except NULL:
    if <size_t>len(packed) != size:
        raise ValueError(f"a struct of {size} bytes was given {len(packed)}")
    return <const char *>packed


cdef inline int chunk(int64_t tasks, int threads) noexcept nogil:
    """Many tasks at a time spare the queue and keep neighbours on one core."""
    return <int>min(max(tasks // (16 * threads), 1), 256)


def make_features(
    int threads, int64_t first, int64_t end,
    bytes grid, const unsigned char[::1] image,
    const int[::1] transform, short[::1] features, int[::1] labels,
):
    cdef const Grid *g = <const Grid *>unpack(grid, sizeof(Grid))
    cdef int64_t row
    for row in prange(first, end, nogil=True, num_threads=threads, schedule="static"):
        make_features_task(g.bands, row, g, &image[0], &transform[0], &features[0], &labels[0])


def make_lattice(
    int threads, int64_t first, int64_t end,
    bytes lattice, bytes pixels, bytes jitter,
    const short[::1] pixel_features, short[::1] features, int[::1] labels,
):
    cdef const Grid *g = <const Grid *>unpack(lattice, sizeof(Grid))
    cdef const Grid *source = <const Grid *>unpack(pixels, sizeof(Grid))
    cdef const Jitter *j = <const Jitter *>unpack(jitter, sizeof(Jitter))
    cdef int64_t row
    for row in prange(first, end, nogil=True, num_threads=threads, schedule="static"):
        make_lattice_task(g.bands, row, g, source, j, &pixel_features[0], &features[0], &labels[0])


def draw_seeds(
    int threads, int64_t first, int64_t end,
    bytes grid, bytes seed_draw, const int[::1] cells,
    const short[::1] features, const int[::1] labels, int[::1] found,
):
    cdef const Grid *g = <const Grid *>unpack(grid, sizeof(Grid))
    cdef const SeedDraw *draw = <const SeedDraw *>unpack(seed_draw, sizeof(SeedDraw))
    cdef int64_t task
    for task in prange(first, end, nogil=True, num_threads=threads, schedule="static"):
        draw_seeds_task(
            g.bands, cells[task], g, draw, &features[0], &labels[0],
            &found[task * (AXES + g.bands)], NULL)


def seek(
    int threads, int64_t first, int64_t end,
    bytes grid, bytes climb, const int[::1] moving,
    const short[::1] features, int[::1] records, int[::1] paths,
):
    cdef const Grid *g = <const Grid *>unpack(grid, sizeof(Grid))
    cdef const Climb *c = <const Climb *>unpack(climb, sizeof(Climb))
    cdef int64_t task, size = AXES + g.bands
    for task in prange(
        first, end, nogil=True, num_threads=threads, schedule="dynamic",
        chunksize=chunk(end - first, threads),
    ):
        seek_task(
            g.bands, g, c, &features[0], &records[moving[task] * (POINT + size)],
            &paths[moving[task] * size * c.path_capacity], NULL)


def cover(
    int threads, int64_t first, int64_t end,
    bytes grid, bytes rule, const int[::1] cells,
    const int[::1] starts, const int[::1] records, const int[::1] paths,
    const short[::1] features, int[::1] labels, int[::1] open_counts,
):
    cdef const Grid *g = <const Grid *>unpack(grid, sizeof(Grid))
    cdef const Cover *c = <const Cover *>unpack(rule, sizeof(Cover))
    cdef int64_t task
    cdef int strip
    for task in prange(
        first, end, nogil=True, num_threads=threads, schedule="dynamic",
        chunksize=chunk(end - first, threads),
    ):
        for strip in range(STRIPS_PER_TILE):
            cover_task(
                g.bands, task, strip, g, c, &cells[0], &starts[0], &records[0],
                &paths[0], &features[0], &labels[0], &open_counts[0])


def assign_closest(
    int threads, int64_t first, int64_t end,
    bytes grid, bytes search, const int[::1] cells,
    const int[::1] starts, const int[::1] modes, const short[::1] features, int[::1] labels,
    int[::1] open_counts,
):
    cdef const Grid *g = <const Grid *>unpack(grid, sizeof(Grid))
    cdef const Search *c = <const Search *>unpack(search, sizeof(Search))
    cdef int64_t task
    cdef int strip
    for task in prange(
        first, end, nogil=True, num_threads=threads, schedule="dynamic",
        chunksize=chunk(end - first, threads),
    ):
        for strip in range(STRIPS_PER_TILE):
            assign_task(
                g.bands, task, strip, g, c, &cells[0], &starts[0], &modes[0],
                &features[0], &labels[0], &open_counts[0])


def blend_guide(
    int threads, int64_t first, int64_t end,
    bytes grid, bytes rule,
    const int[::1] starts, const int[::1] modes, const int[::1] bases, float[::1] guide,
):
    cdef const Grid *g = <const Grid *>unpack(grid, sizeof(Grid))
    cdef const Blend *b = <const Blend *>unpack(rule, sizeof(Blend))
    cdef int64_t task
    cdef int strip
    for task in prange(
        first, end, nogil=True, num_threads=threads, schedule="dynamic",
        chunksize=chunk(end - first, threads),
    ):
        for strip in range(STRIPS_PER_TILE):
            blend_guide_task(
                g.bands, task, strip, g, b, &starts[0], &modes[0], &bases[0], &guide[0])


def blend(
    int threads, int64_t first, int64_t end,
    bytes grid, bytes rule, const int[::1] cells,
    const int[::1] starts, const int[::1] modes, const int[::1] bases, const float[::1] guide,
    short[::1] features,
):
    cdef const Grid *g = <const Grid *>unpack(grid, sizeof(Grid))
    cdef const Blend *b = <const Blend *>unpack(rule, sizeof(Blend))
    cdef int64_t task
    cdef int strip
    for task in prange(
        first, end, nogil=True, num_threads=threads, schedule="dynamic",
        chunksize=chunk(end - first, threads),
    ):
        for strip in range(STRIPS_PER_TILE):
            blend_task(
                g.bands, task, strip, g, b, &cells[0], &starts[0], &modes[0], &bases[0],
                &guide[0], &features[0])


def find_contacts(
    int threads, int64_t first, int64_t end,
    bytes grid, bytes pair_set, const int[::1] labels,
    unsigned[::1] sizes, int[::1] pairs, int[::1] overflow,
):
    cdef const Grid *g = <const Grid *>unpack(grid, sizeof(Grid))
    cdef const PairSet *s = <const PairSet *>unpack(pair_set, sizeof(PairSet))
    cdef int64_t task
    # Threads that work near each other fight over the same clusters' words.
    cdef int boxes = chunk(8 * (end - first), threads)
    for task in prange(
        first, end, nogil=True, num_threads=threads, schedule="dynamic", chunksize=boxes,
    ):
        find_contacts_in_box(task, g, s, &labels[0], &sizes[0], &pairs[0], &overflow[0])


def shrink(
    int threads, int64_t first, int64_t end,
    bytes grid, bytes boxes, const short[::1] features, short[::1] means,
):
    cdef const Grid *g = <const Grid *>unpack(grid, sizeof(Grid))
    cdef const Boxes *b = <const Boxes *>unpack(boxes, sizeof(Boxes))
    cdef int64_t row
    for row in prange(first, end, nogil=True, num_threads=threads, schedule="static"):
        shrink_row(g.bands, row, g, b, &features[0], &means[0])


def sample_density(
    int threads, int64_t first, int64_t end,
    bytes grid, bytes density, const short[::1] features, float[::1] samples,
):
    cdef const Grid *g = <const Grid *>unpack(grid, sizeof(Grid))
    cdef const Density *d = <const Density *>unpack(density, sizeof(Density))
    cdef int64_t row
    for row in prange(first, end, nogil=True, num_threads=threads, schedule="static"):
        sample_density_task(g.bands, row, g, d, &features[0], &samples[0])


def seek_densely(
    int threads, int64_t first, int64_t end,
    bytes grid, bytes density, bytes climb, const float[::1] samples, short[::1] features,
    bint fitted=False,
):
    cdef const Grid *g = <const Grid *>unpack(grid, sizeof(Grid))
    cdef const Density *d = <const Density *>unpack(density, sizeof(Density))
    cdef const DenseClimb *c = <const DenseClimb *>unpack(climb, sizeof(DenseClimb))
    cdef int64_t task
    for task in prange(
        first, end, nogil=True, num_threads=threads, schedule="dynamic",
        chunksize=chunk(end - first, threads),
    ):
        # Each call has a constant, so that the compiler makes a loop for each kind of kernel.
        if fitted:
            seek_densely_task(g.bands, True, task, g, d, c, &samples[0], &features[0])
        else:
            seek_densely_task(g.bands, False, task, g, d, c, &samples[0], &features[0])


def seek_fitted_densely(*arguments):
    seek_densely(*arguments, fitted=True)


def fit_kernels(
    int threads, int64_t first, int64_t end, bytes density, bytes fitting, float[::1] samples,
):
    cdef const Density *d = <const Density *>unpack(density, sizeof(Density))
    cdef const Fitting *f = <const Fitting *>unpack(fitting, sizeof(Fitting))
    cdef int64_t task
    for task in prange(
        first, end, nogil=True, num_threads=threads, schedule="dynamic",
        chunksize=chunk(end - first, threads),
    ):
        fit_kernels_task(f.bands, task, d, f, &samples[0])


def seek_fitted(
    int threads, int64_t first, int64_t end,
    bytes grid, bytes climb, const int[::1] moving,
    bytes density, const float[::1] samples, int[::1] records, int[::1] paths,
):
    cdef const Grid *g = <const Grid *>unpack(grid, sizeof(Grid))
    cdef const Climb *c = <const Climb *>unpack(climb, sizeof(Climb))
    cdef Density d = (<const Density *>unpack(density, sizeof(Density)))[0]
    cdef int64_t task, size = AXES + g.bands
    for task in prange(
        first, end, nogil=True, num_threads=threads, schedule="dynamic",
        chunksize=chunk(end - first, threads),
    ):
        seek_fitted_task(
            g.bands, g, c, d, &samples[0], &records[moving[task] * (POINT + size)],
            &paths[moving[task] * size * c.path_capacity], NULL)


include "levels.pxi"
