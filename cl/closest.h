/* Assignment to the closest mode. Among the modes within `reach` of its tile, an open pixel at
   (s, c) takes the one (s', c') with the least

       |c' - c|^2 + distance_cost |s' - s|^2 / hs^2,

   if that is below `cost_limit`. Of equals it takes the first in the table.

   The table has a row for each axis, each band and the label, and a column for each mode. Modes
   are in the order of their cells; `starts` has each cell's first. */

typedef struct {
    int cell_count;
    int radius[AXES]; /* the reach in pixels, rounded up */
    int table_pitch;
    int reopen;   /* whether pixels that have a label choose again */
    float reach2; /* in bandwidths, squared */
    float distance_cost;
    float cost_limit;
} Search;

/* The first and last cells, along each axis, whose modes may be within `radius` of a box. It may
   start beyond the image. */
INLINE void cells_in_reach(const Grid *grid, const int *first, const int *last, const int *radius,
                           int *low, int *high) {
    UNROLL
    for (int axis = 0; axis < AXES; axis++) {
        high[axis] = min((last[axis] + radius[axis]) / grid->cell[axis], grid->cells[axis] - 1);
        low[axis] = min(max(first[axis] - radius[axis], 0) / grid->cell[axis], high[axis]);
    }
}

/* Visits the modes of the cells from `low` to `high`, LANES at a time. */
#define EACH_BATCH_OF_MODES(first, end)                                \
    for (int z = low[Z]; z <= high[Z]; z++)                            \
        for (int y = low[Y]; y <= high[Y]; y++)                        \
            for (int first = starts[cell_number(grid, z, y, low[X])],  \
                     end = starts[cell_number(grid, z, y, high[X]) + 1]; \
                 first < end; first += LANES)

#define ROW_OF(modes, pitch, row) ((modes) + (i64)(row) * (pitch))
#define TABLE_ROW(modes, row) ROW_OF(modes, search->table_pitch, row)

INLINE vfloat squared_length(const Grid *grid, const int axis, const vint pixels) {
    return SQUARE(to_float(pixels) * grid->scale[axis]);
}

/* The spatial cost is the sum of these two. */
INLINE vfloat cost_across(const Grid *grid, const Search *search, const vint dz, const vint dx) {
    return (squared_length(grid, X, dx) + squared_length(grid, Z, dz)) * search->distance_cost;
}
INLINE vfloat cost_down(const Grid *grid, const Search *search, const vint dy) {
    return squared_length(grid, Y, dy) * search->distance_cost;
}

/* From `at` to the nearest point of low..high, or with `farthest` to the farthest, up to sign. */
INLINE vint gap(const vint at, const int low, const int high, const bool farthest) {
    return farthest ? vmin(low - at, at - high) : vmax(vmax(low - at, at - high), ints(0));
}

INLINE vfloat distance2_to_tile(const Strip *strip, const Grid *grid, const Search *search,
                                global const int *modes, const bool farthest) {
    vfloat sum = squared_length(grid, Z, load_lanes(modes) - strip->first[Z]);
    UNROLL
    for (int axis = Y; axis < AXES; axis++) {
        const vint at = load_lanes(TABLE_ROW(modes, axis));
        sum += squared_length(grid, axis, gap(at, strip->first[axis], strip->last[axis], farthest));
    }
    return sum;
}

/* `cost` for those of the first `count` modes that are within reach, and NO_LIMIT for the rest. */
INLINE vfloat if_in_reach(const Strip *strip, const Grid *grid, const Search *search,
                          global const int *modes, const int count, const vfloat cost) {
    const vint near = distance2_to_tile(strip, grid, search, modes, false) < search->reach2;
    return choose_float(near & (LANE < count), cost, floats(NO_LIMIT));
}

/* For LANES modes, the least (or with `most`, the greatest) cost at any open pixel. */
INLINE vfloat cost_bound(const int bands, const Strip *strip, const Grid *grid,
                         const Search *search, global const int *modes, const int count,
                         const bool most) {
    vfloat bound = distance2_to_tile(strip, grid, search, modes, most) * search->distance_cost;
    UNROLL
    for (int band = 0; band < min(bands, HELD_BANDS); band++) {
        const vint at = load_lanes(TABLE_ROW(modes, AXES + band));
        bound += SQUARE(to_float(gap(at, strip->lowest[band], strip->highest[band], most)));
    }
    return if_in_reach(strip, grid, search, modes, count, bound);
}

INLINE void offer_mode(const int bands, Strip *strip, const Grid *grid, const Search *search,
                       global const int *mode) {
    float colour[MAX_BANDS], down[STRIP_ROWS];
    UNROLL
    for (int band = 0; band < bands; band++) colour[band] = (float)*TABLE_ROW(mode, AXES + band);
    const vfloat across = cost_across(grid, search, ints(strip->first[Z] - *TABLE_ROW(mode, Z)),
                                      LANE + (strip->x - *TABLE_ROW(mode, X)));
    const int above = strip->y - *TABLE_ROW(mode, Y), label = *TABLE_ROW(mode, AXES + bands);
    UNROLL
    for (int row = 0; LANES > 1 && row < STRIP_ROWS; row += LANES)
        store_floats(cost_down(grid, search, LANE + (above + row)), down + row);
    keep_in_memory(down);
    EACH_OPEN_ROW(strip, row) {
        const vfloat in_colour = colour_distance2(bands, strip, grid, row, colour);
        const vfloat in_row = /* a GPU has no registers to spare for the table */
            LANES > 1 ? floats(down[row]) : cost_down(grid, search, ints(above + row));
        offer(strip, row, in_colour + (across + in_row), label);
    }
}

/* Covers the rounding of a bound, which is summed in another order than the cost. */
#define BOUND_SLACK 1.001f

/* With a pixel in each lane. No mode is tried whose best case is worse than another's worst. */
INLINE int assign_rows(const int bands, Strip *strip, const Grid *grid, const Search *search,
                       const int *low, const int *high, global const int *starts,
                       global const int *modes) {
    load_colours(bands, strip, grid, search->cost_limit);
    vfloat worst = floats(search->cost_limit);
    EACH_BATCH_OF_MODES(first, end) {
        if (bands > HELD_BANDS) break;
        worst = vmin_float(
            worst, cost_bound(bands, strip, grid, search, modes + first, end - first, true));
    }
    const float ceiling = least_float(worst) * BOUND_SLACK;
    EACH_BATCH_OF_MODES(first, end) {
        const vfloat best =
            cost_bound(bands, strip, grid, search, modes + first, end - first, false);
        unsigned candidates = lane_bits((best < NO_LIMIT) & (best <= ceiling));
        for (; candidates; candidates &= candidates - 1)
            offer_mode(bands, strip, grid, search, modes + first + lowest_bit(candidates));
    }
    return store_strip(strip, grid);
}

/* A strip with no more open pixels than this is faster with a mode in each lane. */
#define FEW_PIXELS (3 * LANES)

INLINE int assign_few(const int bands, const Strip *strip, const Grid *grid, const Search *search,
                      const int *low, const int *high, global const int *starts,
                      global const int *modes) {
    const i64 pitch = grid->pitch;
    int rows[FEW_PIXELS], lanes[FEW_PIXELS], count = 0;
    vfloat best[FEW_PIXELS];
    vint winners[FEW_PIXELS];
    for (unsigned open_rows = strip->open_rows; open_rows; open_rows &= open_rows - 1) {
        const int row = lowest_bit(open_rows);
        for (unsigned open = strip->open_lanes[row]; open; open &= open - 1, count++) {
            rows[count] = row, lanes[count] = lowest_bit(open);
            best[count] = floats(search->cost_limit), winners[count] = ints(0);
            UNROLL
            for (int band = 0; band < min(bands, HELD_BANDS); band++)
                fetch_ahead(strip->features + (row * bands + band) * pitch);
        }
    }
    EACH_BATCH_OF_MODES(first, end) {
        global const int *batch = modes + first;
        const vfloat barred = if_in_reach(strip, grid, search, batch, end - first, floats(0.0f));
        if (!lane_bits(barred == 0.0f)) continue;
        const vint dz = strip->first[Z] - load_lanes(TABLE_ROW(batch, Z));
        const vint dy = strip->y - load_lanes(TABLE_ROW(batch, Y));
        const vint dx = strip->x - load_lanes(TABLE_ROW(batch, X));
        for (int i = 0; i < count; i++) {
            global const short *pixel = strip->features + rows[i] * bands * pitch + lanes[i];
            vfloat cost = barred;
            UNROLL
            for (int band = 0; band < bands; band++)
                cost += SQUARE(
                    to_float((int)pixel[band * pitch] - load_lanes(TABLE_ROW(batch, AXES + band))));
            cost += cost_across(grid, search, dz, dx + lanes[i]) +
                    cost_down(grid, search, dy + rows[i]);
            winners[i] = choose_if_less(cost, best[i], LANE + first, winners[i]);
            best[i] = vmin_float(cost, best[i]);
        }
    }
    int left = 0;
    for (int i = 0; i < count; i++) {
        const float least = least_float(best[i]);
        const int winner = least_lane(choose(best[i] == least, winners[i], ints(0x7fffffff)));
        const bool fits = least < search->cost_limit;
        const int label = TABLE_ROW(modes, AXES + bands)[winner];
        strip->labels[rows[i] * pitch + lanes[i]] = fits ? label : OPEN;
        left += !fits;
    }
    return left;
}

INLINE void assign_strip(const int bands, const i64 task, const int part, const Grid *grid,
                         const Search *search, global const int *cells, global const int *starts,
                         global const int *modes, global const short *features, global int *labels,
                         global int *open_counts) {
    Strip strip;
    if (!place_strip(&strip, grid, cells, search->cell_count, task, part)) return;
    if (!open_strip(bands, &strip, grid, features, labels, search->reopen)) return;
    int low[AXES], high[AXES];
    cells_in_reach(grid, strip.first, strip.last, search->radius, low, high);
    const bool few = LANES > 1 && strip.open_count <= FEW_PIXELS && !search->reopen;
    count_open(&strip, open_counts,
               few ? assign_few(bands, &strip, grid, search, low, high, starts, modes)
                   : assign_rows(bands, &strip, grid, search, low, high, starts, modes));
}
