/* Assignment along trajectories, Eq. 4 and 5 of Varga and Karacs. A kernel covers a sample if a
   point of its path is within hs in space and hr in colour. Of the kernels of a round that cover
   an open sample, the one whose mode is nearest in colour takes it. */

typedef struct {
    int cell_count;
    int radius[AXES];     /* hs in substeps, rounded up */
    int cell_reach[AXES]; /* how many cells from its own any path can cover */
    int block[AXES];      /* cells in a block; a kernel covers only in its own */
    int path_capacity;
    int first_label;
} Cover;

/* Whether a position is within `radius` plus `slack` of the tile along every axis. */
INLINE bool near_tile(const Strip *strip, const Cover *cover, global const int *position,
                      global const int *slack) {
    bool near = true;
    UNROLL
    for (int axis = 0; axis < AXES; axis++) {
        const int gap = max(strip->first[axis] * SUBSTEPS - position[axis],
                            position[axis] - strip->last[axis] * SUBSTEPS);
        near &= gap <= cover->radius[axis] + (slack ? slack[axis] : 0);
    }
    return near;
}

INLINE bool near_colours(const int bands, const Strip *strip, const Grid *grid,
                         global const int *colour) {
    float gap2 = 0.0f;
    UNROLL
    for (int band = 0; band < min(bands, HELD_BANDS); band++) {
        const int value = colour[band];
        const int gap = max(strip->lowest[band] - value, value - strip->highest[band]);
        gap2 += SQUARE((float)max(gap, 0));
    }
    return gap2 < grid->range2;
}

INLINE void cover_by_path(const int bands, Strip *strip, const Grid *grid, const Cover *cover,
                          global const int *path, const int length, const int label) {
    const int size = AXES + bands;
    float colour[MAX_BANDS];
    vint covered = ints(0); /* a bit for each row */
    for (int i = 0; i < length; i++) {
        global const int *point = path + i * size;
        if (!near_tile(strip, cover, point, 0)) continue;
        /* On a GPU the answer would differ between neighbours, who all wait for the slowest. */
        if (LANES > 1 && !near_colours(bands, strip, grid, point + AXES)) continue;
        UNROLL
        for (int band = 0; band < bands; band++) colour[band] = (float)point[AXES + band];
        const float dz = (float)(strip->first[Z] * SUBSTEPS - point[Z]) * grid->scale[Z];
        const vfloat dx = to_float((LANE + strip->x) * SUBSTEPS - point[X]) * grid->scale[X];
        const vfloat across = SQUARE(dx) + SQUARE(dz);
        EACH_OPEN_ROW(strip, row) {
            const int y = strip->y + row;
            const float dy = (float)(y * SUBSTEPS - point[Y]) * grid->scale[Y];
            const vint near = (across + SQUARE(dy) < (float)SQUARE(SUBSTEPS)) &
                              (colour_distance2(bands, strip, grid, row, colour) < grid->range2);
            covered |= choose(near, ints(1 << row), ints(0));
        }
    }
    if (!lane_bits(covered != 0)) return;
    global const int *mode = path + (length - 1) * size;
    UNROLL
    for (int band = 0; band < bands; band++) colour[band] = (float)mode[AXES + band];
    EACH_OPEN_ROW(strip, row) {
        const vfloat cost = colour_distance2(bands, strip, grid, row, colour);
        offer(strip, row, choose_float((covered & 1 << row) != 0, cost, floats(NO_LIMIT)), label);
    }
}

/* Kernels are in the order of their seeds' cells; `starts` has each cell's first. */
INLINE void cover_strip(const int bands, const i64 task, const int part, const Grid *grid,
                        const Cover *cover, global const int *cells, global const int *starts,
                        global const int *records, global const int *paths,
                        global const short *features, global int *labels, global int *open_counts) {
    Strip strip;
    if (!place_strip(&strip, grid, cells, cover->cell_count, task, part)) return;
    if (!open_strip(bands, &strip, grid, features, labels, false)) return;
    load_colours(bands, &strip, grid, NO_LIMIT);
    int low[AXES], high[AXES];
    UNROLL
    for (int axis = 0; axis < AXES; axis++) {
        const int cell = strip.cell[axis], reach = cover->cell_reach[axis];
        const int in_block = (cell + grid->origin[axis] / grid->cell[axis]) % cover->block[axis];
        low[axis] = max(cell - min(reach, in_block), 0);
        const int after = min(cover->block[axis] - in_block, grid->cells[axis] - cell) - 1;
        high[axis] = cell + min(reach, after);
    }
    const int size = AXES + bands;
    for (int z = low[Z]; z <= high[Z]; z++)
        for (int y = low[Y]; y <= high[Y]; y++) {
            const int end = starts[cell_number(grid, z, y, high[X]) + 1];
            for (int k = starts[cell_number(grid, z, y, low[X])]; k < end; k++) {
                global const int *record = records + (i64)k * (POINT + size);
                if (near_tile(&strip, cover, record + SEED, record + TRAVEL))
                    cover_by_path(bands, &strip, grid, cover,
                                  paths + (i64)k * cover->path_capacity * size,
                                  record[PATH_LENGTH], cover->first_label + k);
            }
        }
    count_open(&strip, open_counts, store_strip(&strip, grid));
}
