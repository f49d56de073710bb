/* The entry points for OpenCL. _cpu/loops.pxi has their twins.

   A launch does the tasks from `first` to `end`. A task that is a tile takes STRIPS_PER_TILE
   independent work-items, and the last group may have spare ones. Any other task takes a
   work-group. */

#define ENTRY_POINT kernel __attribute__((reqd_work_group_size(TEAM, 1, 1))) void
#define TASKS const long first, const long end
#define TASK (first + (i64)get_group_id(0))
#define STRIP_TASK (first + (i64)get_global_id(0) / STRIPS_PER_TILE)
#define STRIP ((int)(get_global_id(0) % STRIPS_PER_TILE))

ENTRY_POINT seek(TASKS, const Grid grid, const Climb climb, global const int *moving,
                 global const short *features, global int *records, global int *paths) {
    local i64 scratch[POOLED_AT_ONCE * TEAM];
    const i64 k = moving[TASK];
    const SampleSource source = {features, 0, 0};
    seek_mode(BANDS, &grid, &climb, source, records + k * (POINT + AXES + BANDS),
              paths + k * climb.path_capacity * (AXES + BANDS), scratch);
}

#if !SEEK_ONLY

ENTRY_POINT make_features(TASKS, const Grid grid, global const uchar *restrict image,
                          global const int *restrict transform, global short *restrict features,
                          global int *restrict labels) {
    make_features_row(BANDS, TASK, &grid, image, transform, features, labels);
}

ENTRY_POINT make_lattice(TASKS, const Grid lattice, const Grid pixels, const Jitter jitter,
                         global const short *pixel_features, global short *features,
                         global int *labels) {
    make_lattice_row(BANDS, TASK, &lattice, &pixels, &jitter, pixel_features, features, labels);
}

ENTRY_POINT draw_seeds(TASKS, const Grid grid, const SeedDraw seed_draw, global const int *cells,
                       global const short *features, global const int *labels, global int *found) {
    local i64 scratch[TEAM];
    draw_seed_in_cell(BANDS, cells[TASK], &grid, &seed_draw, features, labels,
                      found + TASK * (AXES + BANDS), scratch);
}

ENTRY_POINT cover(TASKS, const Grid grid, const Cover rule, global const int *cells,
                  global const int *starts, global const int *records, global const int *paths,
                  global const short *features, global int *labels, global int *open_counts) {
    if (STRIP_TASK < end)
        cover_strip(BANDS, STRIP_TASK, STRIP, &grid, &rule, cells, starts, records, paths,
                    features, labels, open_counts);
}

ENTRY_POINT assign_closest(TASKS, const Grid grid, const Search search, global const int *cells,
                           global const int *starts, global const int *modes,
                           global const short *features, global int *labels,
                           global int *open_counts) {
    if (STRIP_TASK < end)
        assign_strip(BANDS, STRIP_TASK, STRIP, &grid, &search, cells, starts, modes,
                     features, labels, open_counts);
}

ENTRY_POINT blend_guide(TASKS, const Grid grid, const Blend rule, global const int *starts,
                        global const int *modes, global const int *bases, global float *guide) {
    if (STRIP_TASK < end)
        blend_guide_strip(BANDS, STRIP_TASK, STRIP, &grid, &rule, starts, modes, bases, guide);
}

ENTRY_POINT blend(TASKS, const Grid grid, const Blend rule, global const int *cells,
                  global const int *starts, global const int *modes, global const int *bases,
                  global const float *guide, global short *features) {
    if (STRIP_TASK < end)
        blend_strip(BANDS, STRIP_TASK, STRIP, &grid, &rule, cells, starts, modes, bases, guide,
                    features);
}

ENTRY_POINT find_contacts(TASKS, const Grid grid, const PairSet set, global const int *labels,
                          global uint *sizes, global int *pairs, global int *overflow) {
    find_contacts_in_box(TASK, &grid, &set, labels, sizes, pairs, overflow);
}

ENTRY_POINT shrink(TASKS, const Grid grid, const Boxes boxes, global const short *features,
                   global short *means) {
    shrink_row(BANDS, TASK, &grid, &boxes, features, means);
}

ENTRY_POINT sample_density(TASKS, const Grid grid, const Density density,
                           global const short *features, global float *samples) {
    sample_density_row(BANDS, TASK, &grid, &density, features, samples);
}

ENTRY_POINT seek_densely(TASKS, const Grid grid, const Density density, const DenseClimb climb,
                         global const float *samples, global short *features) {
    seek_densely_in_patch(BANDS, false, TASK, &grid, &density, &climb, samples, features);
}

ENTRY_POINT fit_kernels(TASKS, const Density density, const Fitting fitting,
                        global float *samples) {
    fit_kernels_in_run(BANDS, TASK, &density, &fitting, samples);
}

ENTRY_POINT seek_fitted(TASKS, const Grid grid, const Climb climb, global const int *moving,
                        const Density density, global const float *samples, global int *records,
                        global int *paths) {
    local i64 scratch[POOLED_AT_ONCE * TEAM];
    const i64 k = moving[TASK];
    const SampleSource source = {0, &density, samples};
    seek_mode(BANDS, &grid, &climb, source, records + k * (POINT + AXES + BANDS),
              paths + k * climb.path_capacity * (AXES + BANDS), scratch);
}

ENTRY_POINT seek_fitted_densely(TASKS, const Grid grid, const Density density,
                                const DenseClimb climb, global const float *samples,
                                global short *features) {
    seek_densely_in_patch(BANDS, true, TASK, &grid, &density, &climb, samples, features);
}

#endif
