/* The entry points for OpenCL. _cpu/loops.pxi has their twins.

   A task of `cover` or `assign_closest` takes TILE / LANES independent work-items, and the last
   group may have spare ones. Any other task takes a work-group. */

#define TEAM_KERNEL kernel __attribute__((reqd_work_group_size(TEAM, 1, 1))) void
#define TASK ((i64)get_group_id(0))
#define STRIP_TASK ((i64)get_global_id(0) / (TILE / LANES))
#define STRIP_COLUMN ((int)(get_global_id(0) % (TILE / LANES)) * LANES)

TEAM_KERNEL make_features(const Grid grid, global const uchar *restrict image,
                          global const int *restrict transform, global short *restrict features,
                          global int *restrict labels) {
    make_features_row(BANDS, TASK, &grid, image, transform, features, labels);
}

TEAM_KERNEL make_lattice(const Grid lattice, const Grid pixels, const Jitter jitter,
                         global const short *pixel_features, global short *features,
                         global int *labels) {
    make_lattice_row(BANDS, TASK, &lattice, &pixels, &jitter, pixel_features, features, labels);
}

TEAM_KERNEL draw_seeds(const Grid grid, const Lottery lottery, global const int *cells,
                      global const short *features, global const int *labels, global int *found) {
    local i64 scratch[SCRATCH_SIZE];
    draw_seed_in_cell(BANDS, cells[TASK], &grid, &lottery, features, labels,
                      found + TASK * (AXES + BANDS), scratch);
}

TEAM_KERNEL seek(const Grid grid, const Climb climb, global const int *moving,
                 global const short *features, global int *records, global int *paths) {
    local i64 scratch[SCRATCH_SIZE];
    const i64 k = moving[TASK];
    seek_mode(BANDS, &grid, &climb, features, records + k * (POINT + AXES + BANDS),
              paths + k * climb.path_capacity * (AXES + BANDS), scratch);
}

TEAM_KERNEL cover(const long tasks, const Grid grid, const Cover rule, global const int *cells,
                  global const int *starts, global const int *records, global const int *paths,
                  global const short *features, global int *labels, global int *open_counts) {
    if (STRIP_TASK < tasks)
        cover_strip(BANDS, STRIP_TASK, STRIP_COLUMN, &grid, &rule, cells, starts, records, paths,
                    features, labels, open_counts);
}

TEAM_KERNEL assign_closest(const long tasks, const Grid grid, const Contest contest,
                           global const int *cells, global const int *starts,
                           global const int *modes, global const short *features,
                           global int *labels, global int *open_counts) {
    if (STRIP_TASK < tasks)
        assign_strip(BANDS, STRIP_TASK, STRIP_COLUMN, &grid, &contest, cells, starts, modes,
                     features, labels, open_counts);
}

TEAM_KERNEL find_contacts(const Grid grid, const PairSet set, global const int *labels,
                          global uint *sizes, global int *pairs, global int *overflow) {
    find_contacts_in_box(TASK, &grid, &set, labels, sizes, pairs, overflow);
}
