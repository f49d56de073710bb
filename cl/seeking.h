/* Mode seeking, Eq. 2 and 3 of Varga and Karacs. A kernel at (s, c) moves to the mean of the
   samples (s', c') under the weight

       exp(-u) exp(-v),   u = |s' - s|^2 / hs^2,   v = |c' - c|^2 / (2 hr^2),

   each factor cut where it falls to 0.1, until a step is shorter than `tolerance` bandwidths.
   Given a `density` of fitted samples, it moves instead to the plain mean of those whose own
   kernels contain it (ellipsoids.h). A task is a kernel.

   Bounds: a weight is below 2^10, and is 0 unless every band is within 2^12 of the kernel
   (hr <= 64 sqrt(256) units). So a member's 256 rows fit 32 bits, and the 64-bit totals hold
   2^31 samples at offsets below 2^22. */

#define CUT 2.3025851f /* -ln 0.1 */
#define ROWS_PER_SUM (LANES > 1 ? 48 : 256 * TEAM_Y) /* a CPU keeps 48 in its first cache */

/* A kernel's record: these fields, and then its point. */
#define STEPS 0
#define RESTING 1
#define PATH_LENGTH 2
#define SEED 3               /* AXES values: where it started */
#define TRAVEL (SEED + AXES) /* AXES values: the farthest that it has been from there */
#define POINT (TRAVEL + AXES)

typedef struct {
    int window[AXES];     /* beyond which no sample has weight, in substeps */
    int max_travel[AXES]; /* in substeps */
    int until_step;
    int steps_now; /* the most to take in one call */
    int path_capacity;
    float path_spacing2; /* in bandwidths, squared, as is the tolerance */
    float tolerance2;
    float inverse_range2;
} Climb;

/* 1016 exp(-t) = ((GAIN (t - VERTEX))^2 + FLOOR)^8 for t in 0..2 CUT, within 0.8%. */
#define GAIN 0.11767940f
#define VERTEX 10.426815f
#define FLOOR 0.86814265f

/* Takes GAIN (t - VERTEX), as both factors can be worked in outside the loop. */
INLINE vfloat gaussian(const vfloat shifted) {
    vfloat root = SQUARE(shifted) + FLOOR;
    root = SQUARE(root);
    root = SQUARE(root);
    return SQUARE(root);
}

/* GAIN u along one axis, for samples at the given indices. */
INLINE vfloat spatial_term(const Grid *grid, const int *point, const int axis, const vint indices) {
    const vfloat substeps = to_float(indices * SUBSTEPS - point[axis]);
    return SQUARE(substeps * (grid->scale[axis] * (1.0f / SUBSTEPS))) * GAIN;
}

/* What a kernel climbs: a grid's features, or a density's samples. */
typedef struct {
    global const short *features;
    const Density *density;
    global const float *samples;
} Terrain;

/* Which are nearer than the root of `distance2` bandwidths, given `u` as `gaussian` takes it. */
#define nearer_than(u, distance2) ((u) < ((distance2) - VERTEX) * GAIN)

/* 1 for the LANES samples from (z, y, x) whose kernels contain `point`, and their offsets. */
INLINE vint fitted_weights(const int bands, const Terrain terrain, const int *point, const int z,
                           const int y, const int x, vint *offsets) {
    const i64 pitch = terrain.density->pitch;
    global const float *sample = terrain.samples + sample_at(terrain.density, z, y, x);
    vfloat distance2 = floats(0.0f), kernels[KERNEL_PLANES];
    UNROLL
    for (int band = 0; band < bands; band++) {
        const vfloat offset = load_floats(sample + band * pitch) - (float)point[AXES + band];
        distance2 = band ? distance2 + SQUARE(offset) : SQUARE(offset);
        offsets[band] = to_int(offset);
    }
    EACH_KERNEL_PLANE(terrain.density, plane)
        kernels[plane] = load_floats(sample + (bands + plane) * pitch);
    const vfloat in_space = reach2(
        terrain.density, kernels, floats(z * SUBSTEPS - point[Z]), floats(y * SUBSTEPS - point[Y]),
        to_float((LANE + x) * SUBSTEPS - point[X]));
    return choose((in_space < (float)SQUARE(SUBSTEPS)) & (distance2 < kernels[RANGE2]), ints(1),
                  ints(0));
}

/* Adds LANES columns from `x`, in the rows from `top` to `bottom` of slice `z`, to `totals`: the
   weighted offsets from `corner` along each axis and from the kernel in each band, and the
   weights. `row_terms` has each row's spatial term, on a CPU. */
INLINE void sum_columns(const int bands, const Grid *grid, const Climb *climb,
                        const Terrain terrain, const int *point, const int *corner,
                        const int z, const int top, const int bottom, const int x, const int right,
                        const float *row_terms, vlong *totals) {
    const float range_scale = 0.5f * GAIN * climb->inverse_range2;
    const float range_cut = 2.0f * CUT * grid->range2, space_cut = GAIN * (CUT - VERTEX);
    const i64 pitch = grid->pitch;
    vfloat across = spatial_term(grid, point, X, LANE + x) + spatial_term(grid, point, Z, ints(z));
    const float outside = terrain.density ? 1e3f : 0.0f;
    across = choose_float(LANE + x <= right, across - GAIN * VERTEX, floats(outside));
    vint weights = ints(0), weights_above = ints(0), colours[MAX_BANDS];
    UNROLL
    for (int band = 0; band < bands; band++) colours[band] = ints(0);
    int y = top + MEMBER / TEAM_X;
    global const short *row = terrain.features + row_number(grid, z, y) * bands * pitch + x;
    for (; y <= bottom; y += TEAM_Y, row += TEAM_Y * bands * pitch) {
        vint offsets[MAX_BANDS], weight;
        const vfloat u = across + (LANES > 1 ? floats(row_terms[y - top])
                                             : spatial_term(grid, point, Y, ints(y)));
        if (terrain.density) {
            /* Few kernels are as long as the window allows. */
            const i64 at = sample_at(terrain.density, z, y, x);
            const i64 longest_at = at + (i64)(bands + LONGEST2) * terrain.density->pitch;
            const vint near = nearer_than(u, load_floats(terrain.samples + longest_at));
            if (!lane_bits(near)) {
                weights_above += weights;
                continue;
            }
            weight = choose(near, fitted_weights(bands, terrain, point, z, y, x, offsets), ints(0));
        } else {
            vfloat distance2 = floats(0.0f);
            UNROLL
            for (int band = 0; band < bands; band++) {
                offsets[band] = load_shorts(row + band * pitch) - point[AXES + band];
                const vfloat offset = to_float(offsets[band]);
                distance2 = band ? distance2 + SQUARE(offset) : SQUARE(offset);
            }
            const vint inside = (u < space_cut) & (distance2 < range_cut);
            weight = choose(inside, to_int(gaussian(u + distance2 * range_scale) + 0.5f), ints(0));
        }
        weights += weight;
        weights_above += weights; /* counts each weight once for every row from there to y */
        UNROLL
        for (int band = 0; band < bands; band++) colours[band] += weight * offsets[band];
    }
    const vlong column_weights = to_long(weights);
    totals[Z] += column_weights * (i64)(z - corner[Z]);
    totals[Y] += column_weights * (i64)(y - corner[Y]) - to_long(weights_above * TEAM_Y);
    totals[X] += column_weights * to_long(LANE + (x - corner[X]));
    UNROLL
    for (int band = 0; band < bands; band++) totals[AXES + band] += to_long(colours[band]);
    totals[AXES + bands] += column_weights;
}

/* Finds the corners of the window around `point`, and says whether its rows are in memory. */
INLINE bool place_window(const Grid *grid, const Climb *climb, const int *point, int *low,
                         int *high) {
    UNROLL
    for (int axis = 0; axis < AXES; axis++) {
        low[axis] = max(point[axis] - climb->window[axis] + SUBSTEPS - 1, 0) >> SUBSTEP_BITS;
        high[axis] = (point[axis] + climb->window[axis]) >> SUBSTEP_BITS;
        high[axis] = min(high[axis], grid->shape[axis] - 1);
    }
    return row_number(grid, low[Z], low[Y]) >= 0 &&
           row_number(grid, high[Z], high[Y]) < grid->held_rows;
}

/* One step from `point` to `next`. A window with no weight leaves the kernel where it is. */
INLINE void shift(const int bands, const Grid *grid, const Climb *climb,
                  const Terrain terrain, const int *point, const int *low, const int *high,
                  int *next, local i64 *scratch) {
    const int weight_at = AXES + bands;
    vlong totals[AXES + MAX_BANDS + 1];
    UNROLL
    for (int i = 0; i <= weight_at; i++) totals[i] = to_long(ints(0));
    for (int top = low[Y]; top <= high[Y]; top += ROWS_PER_SUM) {
        const int bottom = min(high[Y], top + ROWS_PER_SUM - 1);
        float row_terms[LANES > 1 ? ROWS_PER_SUM : 1];
        for (int y = top; LANES > 1 && y <= bottom; y += LANES)
            store_floats(spatial_term(grid, point, Y, LANE + y), row_terms + (y - top));
        for (int z = low[Z]; z <= high[Z]; z++)
            for (int x = low[X] + MEMBER % TEAM_X * LANES; x <= high[X]; x += TEAM_X * LANES)
                sum_columns(bands, grid, climb, terrain, point, low, z, top, bottom, x, high[X],
                            row_terms, totals);
    }

    i64 sums[AXES + MAX_BANDS + 1];
    UNROLL
    for (int i = 0; i <= weight_at; i++) sums[i] = sum_of_lanes(totals[i]);
    pool(sums, weight_at + 1, false, scratch);
    const i64 weight = sums[weight_at];
    UNROLL
    for (int i = 0; i < AXES + bands; i++) {
        if (weight == 0)
            next[i] = point[i];
        else if (i >= AXES)
            next[i] = point[i] + (int)divide_rounding(sums[i], weight);
        else /* in two parts, as sums[i] * SUBSTEPS may not fit */
            next[i] = (low[i] + (int)(sums[i] / weight)) * SUBSTEPS +
                      (int)divide_rounding(sums[i] % weight * SUBSTEPS, weight);
    }
}

/* In bandwidths, squared. */
INLINE float separation2(const int bands, const Grid *grid, const Climb *climb, const int *a,
                         const int *b) {
    float space = 0.0f, range = 0.0f;
    UNROLL
    for (int axis = 0; axis < AXES; axis++)
        space += SQUARE((float)(a[axis] - b[axis]) * grid->scale[axis]);
    UNROLL
    for (int i = AXES; i < AXES + bands; i++) range += SQUARE((float)(a[i] - b[i]));
    return space * (1.0f / SQUARE(SUBSTEPS)) + range * climb->inverse_range2;
}

/* Moves a kernel until it rests, has taken its steps or must go on in another slab. Its path holds
   its seed, a point for each `path_spacing` travelled while there is room, and its present point.
   Only member 0 touches the path or writes the record. */
INLINE void seek_mode(const int bands, const Grid *grid, const Climb *climb,
                      const Terrain terrain, global int *record, global int *path,
                      local i64 *scratch) {
    const int size = AXES + bands;
    int point[AXES + MAX_BANDS], next[AXES + MAX_BANDS], kept[AXES + MAX_BANDS];
    int travel[AXES], low[AXES], high[AXES];
    int steps = record[STEPS], length = record[PATH_LENGTH];
    bool resting = false;
    UNROLL
    for (int i = 0; i < size; i++) point[i] = record[POINT + i];
    UNROLL
    for (int axis = 0; axis < AXES; axis++) travel[axis] = record[TRAVEL + axis];
    if (steps == 0 && MEMBER == 0) {
        UNROLL
        for (int i = 0; i < size; i++) path[i] = point[i];
        length = 1;
    }
    const int last_step = min(steps + climb->steps_now, climb->until_step);
    while (!resting && steps < last_step && place_window(grid, climb, point, low, high)) {
        shift(bands, grid, climb, terrain, point, low, high, next, scratch);
        steps++;
        resting = separation2(bands, grid, climb, point, next) < climb->tolerance2;
        UNROLL
        for (int axis = 0; axis < AXES; axis++) {
            const int seed = record[SEED + axis], limit = climb->max_travel[axis];
            const int away = max(next[axis] - seed, seed - next[axis]);
            resting |= away > limit;
            next[axis] = max(seed - limit, min(next[axis], seed + limit));
            travel[axis] = max(travel[axis], min(away, limit));
        }
        if (MEMBER == 0) {
            UNROLL
            for (int i = 0; i < size; i++) kept[i] = path[max(length - 2, 0) * size + i];
            const bool spaced =
                separation2(bands, grid, climb, kept, point) >= climb->path_spacing2;
            if (length == 1 || (spaced && length < climb->path_capacity)) length++;
            UNROLL
            for (int i = 0; i < size; i++) path[(length - 1) * size + i] = next[i];
        }
        UNROLL
        for (int i = 0; i < size; i++) point[i] = next[i];
    }
    await_team(); /* until all have read the record */
    if (MEMBER != 0) return;
    record[STEPS] = steps, record[RESTING] = resting, record[PATH_LENGTH] = length;
    UNROLL
    for (int axis = 0; axis < AXES; axis++) record[TRAVEL + axis] = travel[axis];
    UNROLL
    for (int i = 0; i < size; i++) record[POINT + i] = point[i];
}
