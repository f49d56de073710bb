/* Assignment to the closest mode. Among the modes within `reach` of its tile, an open pixel at
   (s, c) takes the one (s', c') with the least

       |c' - c|^2 + distance_cost |s' - s|^2 / hs^2,

   if that is below `cost_limit`. */

typedef struct {
    int radius[AXES]; /* the reach in pixels, rounded up */
    int table_pitch;
    int reopen;   /* whether pixels that have a label choose again */
    float reach2; /* in bandwidths, squared */
    float distance_cost;
    float cost_limit;
} Contest;

/* Covers the rounding of a bound, which is summed in another order than the cost. */
#define BOUND_SLACK 1.001f

/* For LANES modes, the least (or with `most`, the greatest) cost at any open pixel of the strip.
   It is NO_LIMIT for a mode out of reach. */
INLINE vfloat cost_bound(const int bands, const Strip *strip, const Grid *grid,
                         const Contest *contest, global const int *modes, const int count,
                         const bool most) {
    vfloat gap2 = floats(0.0f), span2 = floats(0.0f);
    UNROLL
    for (int axis = 0; axis < AXES; axis++) {
        const vint at = load_lanes(modes + (i64)axis * contest->table_pitch);
        const vint before = strip->first[axis] - at, after = at - strip->last[axis];
        gap2 += SQUARE(to_float(vmax(vmax(before, after), ints(0))) * grid->scale[axis]);
        span2 += SQUARE(to_float(vmin(before, after)) * grid->scale[axis]);
    }
    vfloat bound = (most ? span2 : gap2) * contest->distance_cost;
    UNROLL
    for (int band = 0; band < min(bands, HELD_BANDS); band++) {
        const vint at = load_lanes(modes + (i64)(AXES + band) * contest->table_pitch);
        const vint below = strip->lowest[band] - at, above = at - strip->highest[band];
        bound += SQUARE(to_float(most ? vmin(below, above) : vmax(vmax(below, above), ints(0))));
    }
    return choose_float((gap2 < contest->reach2) & (LANE < count), bound, floats(NO_LIMIT));
}

INLINE void offer_mode(const int bands, Strip *strip, const Grid *grid, const Contest *contest,
                       global const int *mode) {
    const i64 pitch = contest->table_pitch;
    float colour[MAX_BANDS], down[TILE];
    UNROLL
    for (int band = 0; band < bands; band++) colour[band] = (float)mode[(AXES + band) * pitch];
    const float dz = (float)(strip->first[Z] - mode[Z * pitch]) * grid->scale[Z];
    const vfloat dx = to_float(LANE + (strip->x - mode[X * pitch])) * grid->scale[X];
    const vfloat across = (SQUARE(dx) + SQUARE(dz)) * contest->distance_cost;
    UNROLL
    for (int row = 0; row < TILE; row += LANES) {
        const vfloat dy = to_float(LANE + (strip->first[Y] + row - mode[Y * pitch])) * grid->scale[Y];
        store_floats(SQUARE(dy) * contest->distance_cost, down + row);
    }
    const int label = mode[(AXES + bands) * pitch];
    EACH_OPEN_ROW(strip, row)
    offer(strip, row, colour_distance2(bands, strip, grid, row, colour) + (across + down[row]), label);
}

/* `modes` has a row for each axis, each band and the label, and a column for each mode. Modes
   are in the order of their cells; `starts` has each cell's first. */
INLINE void assign_strip(const int bands, const i64 task, const int column, const Grid *grid,
                         const Contest *contest, global const int *cells, global const int *starts,
                         global const int *modes, global const short *features,
                         global int *labels) {
    Strip strip;
    if (!place_strip(&strip, grid, cells, task, column)) return;
    if (!load_strip(bands, &strip, grid, features, labels, contest->reopen, contest->cost_limit))
        return;
    int low[AXES], high[AXES];
    UNROLL
    for (int axis = 0; axis < AXES; axis++) {
        low[axis] = max(strip.first[axis] - contest->radius[axis], 0) / grid->cell[axis];
        high[axis] = min((strip.last[axis] + contest->radius[axis]) / grid->cell[axis],
                         grid->cells[axis] - 1);
    }
#define EACH_BATCH_OF_MODES(first, end)                                          \
    for (int z = low[Z]; z <= high[Z]; z++)                                      \
        for (int y = low[Y]; y <= high[Y]; y++)                                  \
            for (int first = starts[cell_number(grid, z, y, low[X])],            \
                     end = starts[cell_number(grid, z, y, high[X]) + 1];         \
                 first < end; first += LANES)

    /* No mode need be tried whose best case is worse than another's worst. */
    vfloat worst = floats(contest->cost_limit);
    if (bands <= HELD_BANDS)
        EACH_BATCH_OF_MODES(first, end)
    worst = vmin_float(worst, cost_bound(bands, &strip, grid, contest, modes + first, end - first, true));
    const float ceiling = least_float(worst);
    EACH_BATCH_OF_MODES(first, end) {
        const vfloat best = cost_bound(bands, &strip, grid, contest, modes + first, end - first, false);
        unsigned rivals = lane_bits((best < NO_LIMIT) & (best <= ceiling * BOUND_SLACK));
        for (; rivals; rivals &= rivals - 1)
            offer_mode(bands, &strip, grid, contest, modes + first + lowest_bit(rivals));
    }
    store_strip(&strip, grid);
}
