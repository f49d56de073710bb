/* Mode seeking, Eq. 2 and 3 of Varga and Karacs. A kernel at (s, c) moves to the mean of the
   samples (s', c') under the weight

       exp(-u) exp(-v),   u = |s' - s|^2 / hs^2,   v = |c' - c|^2 / (2 hr^2),

   each factor truncated at 0.1, until a step is shorter than `tolerance` bandwidths.
   Given a `density` of fitted samples, it moves instead to the plain mean of those whose own
   kernels contain it (ellipsoids.h). A task is a kernel.

   Bounds: a weight is below 2^10, and is 0 unless every band is within 2,200 of the kernel
   (hr <= 64 sqrt(256) units). So 48 rows of 16 lanes fit 32 bits, and the 64-bit totals hold
   2^31 samples at offsets below 2^22. */

#define TRUNCATION 2.3025851f /* -ln 0.1 */
#define ROWS_PER_SUM (LANES > 1 ? 48 : 256 * TEAM_Y) /* a CPU keeps 48 in its first cache */
#define ROWS_AT_ONCE (LANES > 1 ? ROWS_PER_SUM : 1)
#define BANDS_AT_ONCE 4 /* their sums stay in registers */
#define EACH_BAND_FROM(first, band) \
    UNROLL for (int band = 0; band < BANDS_AT_ONCE; band++) if (first + band < bands)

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

/* 1016 exp(-t) = ((GAIN (t - VERTEX))^2 + FLOOR)^8 for t in 0..2 TRUNCATION, within 0.8%. */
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
} SampleSource;

/* Which are nearer than the root of `distance2` bandwidths, given `u` as `gaussian` takes it. */
#define nearer_than(u, distance2) ((u) < ((distance2) - VERTEX) * GAIN)

/* 1 for the LANES samples from (z, y, x) whose kernels contain `point`, and their offsets. */
INLINE vint fitted_weights(const int bands, const SampleSource source, const int *point,
                           const int z, const int y, const int x, vint *offsets) {
    const i64 pitch = source.density->pitch;
    global const float *sample = source.samples + sample_at(source.density, z, y, x);
    vfloat distance2 = floats(0.0f), kernels[KERNEL_PLANES];
    UNROLL
    for (int band = 0; band < bands; band++) {
        const vfloat offset = load_floats(sample + band * pitch) - (float)point[AXES + band];
        distance2 = band ? distance2 + SQUARE(offset) : SQUARE(offset);
        offsets[band] = to_int(offset);
    }
    EACH_KERNEL_PLANE(source.density, plane)
        kernels[plane] = load_floats(sample + (bands + plane) * pitch);
    const vfloat in_space = reach2(
        source.density, kernels, floats(z * SUBSTEPS - point[Z]), floats(y * SUBSTEPS - point[Y]),
        to_float((LANE + x) * SUBSTEPS - point[X]));
    return choose((in_space < (float)SQUARE(SUBSTEPS)) & (distance2 < kernels[RANGE2]), ints(1),
                  ints(0));
}

/* The sums over the rows of LANES columns. */
typedef struct {
    vint weights;
    vint weights_above; /* counts each weight once for every row from there to the last */
    vint colours[MAX_BANDS];
} Columns;

INLINE void add_weights(Columns *sums, const vint weights) {
    sums->weights += weights;
    sums->weights_above += sums->weights;
}

/* `count` rows from `row`, whose spatial terms are `across` plus `row_terms`. In three short loops,
   as a CPU overlaps few turns of a long one. */
INLINE void add_gaussian_rows(const int bands, const Grid *grid, const Climb *climb,
                              global const short *row, const int count, const int *colour,
                              const vfloat across, const float *row_terms, Columns *sums) {
    const float range_scale = 0.5f * GAIN * climb->inverse_range2;
    const float range_limit = 2.0f * TRUNCATION * grid->range2;
    const float space_limit = GAIN * (TRUNCATION - VERTEX);
    const i64 pitch = grid->pitch;
    vfloat distances2[ROWS_AT_ONCE];
    vint weights[ROWS_AT_ONCE];
#define OFFSET(i, band) (load_shorts(row + ((i64)(i) * bands + (band)) * pitch) - colour[band])
    for (int i = 0; i < count; i++) {
        vfloat distance2 = SQUARE(to_float(OFFSET(i, 0)));
        UNROLL
        for (int band = 1; band < bands; band++) distance2 += SQUARE(to_float(OFFSET(i, band)));
        distances2[i] = distance2;
    }
    for (int i = 0; i < count; i++) {
        const vfloat u = across + row_terms[i];
        const vint weight = to_int(gaussian(u + distances2[i] * range_scale) + 0.5f);
        weights[i] = choose((u < space_limit) & (distances2[i] < range_limit), weight, ints(0));
    }
    UNROLL_IF_BUILT_FOR_BANDS
    for (int first = 0; first < bands; first += BANDS_AT_ONCE) {
        vint colours[BANDS_AT_ONCE];
        EACH_BAND_FROM(first, band) colours[band] = sums->colours[first + band];
        for (int i = 0; i < count; i++) {
            if (first == 0) add_weights(sums, weights[i]);
            EACH_BAND_FROM(first, band) colours[band] += weights[i] * OFFSET(i, first + band);
        }
        EACH_BAND_FROM(first, band) sums->colours[first + band] = colours[band];
    }
}

INLINE void add_fitted_row(const int bands, const SampleSource source, const int *point,
                           const int z, const int y, const int x, const vfloat u, Columns *sums) {
    const i64 at = sample_at(source.density, z, y, x);
    const i64 longest_at = at + (i64)(bands + LONGEST2) * source.density->pitch;
    const vint near = nearer_than(u, load_floats(source.samples + longest_at));
    vint offsets[MAX_BANDS], weights = ints(0);
    if (lane_bits(near)) { /* few kernels are as long as the window allows */
        weights = choose(near, fitted_weights(bands, source, point, z, y, x, offsets), weights);
        UNROLL
        for (int band = 0; band < bands; band++) sums->colours[band] += weights * offsets[band];
    }
    add_weights(sums, weights);
}

/* Adds LANES columns from `x`, in the rows from `top` to `bottom` of slice `z`, to `totals`: the
   weighted offsets from `corner` along each axis and from the kernel in each band, and the
   weights. `row_terms` has each row's spatial term, on a CPU. */
INLINE void sum_columns(const int bands, const Grid *grid, const Climb *climb,
                        const SampleSource source, const int *point, const int *corner,
                        const int z, const int top, const int bottom, const int x, const int right,
                        const float *row_terms, i64 *totals) {
    vfloat across = spatial_term(grid, point, X, LANE + x) + spatial_term(grid, point, Z, ints(z));
    const float outside = source.density ? 1e3f : 0.0f;
    across = choose_float(LANE + x <= right, across - GAIN * VERTEX, floats(outside));
    Columns sums;
    sums.weights = sums.weights_above = ints(0);
    UNROLL
    for (int band = 0; band < bands; band++) sums.colours[band] = ints(0);
    int y = top + MEMBER / TEAM_X;
    while (y <= bottom) {
        const int count = LANES > 1 && !source.density ? bottom + 1 - y : 1;
        float own_term[LANES];
        if (LANES == 1) store_floats(spatial_term(grid, point, Y, ints(y)), own_term);
        const float *terms = LANES > 1 ? row_terms + (y - top) : own_term;
        if (source.density)
            add_fitted_row(bands, source, point, z, y, x, across + *terms, &sums);
        else
            add_gaussian_rows(bands, grid, climb,
                              source.features + row_number(grid, z, y) * bands * grid->pitch + x,
                              count, point + AXES, across, terms, &sums);
        y += count * TEAM_Y;
    }
    const i64 weight = sum_of_ints(sums.weights);
    totals[Z] += weight * (z - corner[Z]);
    totals[Y] += weight * (y - corner[Y]) - sum_of_ints(sums.weights_above) * TEAM_Y;
    totals[X] += weight * (x - corner[X]) + sum_of_ints(sums.weights * LANE);
    UNROLL
    for (int band = 0; band < bands; band++) totals[AXES + band] += sum_of_ints(sums.colours[band]);
    totals[AXES + bands] += weight;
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
                  const SampleSource source, const int *point, const int *low, const int *high,
                  int *next, local i64 *scratch) {
    const int weight_at = AXES + bands;
    i64 sums[AXES + MAX_BANDS + 1];
    UNROLL
    for (int i = 0; i <= weight_at; i++) sums[i] = 0;
    for (int top = low[Y]; top <= high[Y]; top += ROWS_PER_SUM) {
        const int bottom = min(high[Y], top + ROWS_PER_SUM - 1);
        float row_terms[ROWS_AT_ONCE];
        for (int y = top; LANES > 1 && y <= bottom; y += LANES)
            store_floats(spatial_term(grid, point, Y, LANE + y), row_terms + (y - top));
        for (int z = low[Z]; z <= high[Z]; z++)
            for (int x = low[X] + MEMBER % TEAM_X * LANES; x <= high[X]; x += TEAM_X * LANES)
                sum_columns(bands, grid, climb, source, point, low, z, top, bottom, x, high[X],
                            row_terms, sums);
    }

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
                      const SampleSource source, global int *record, global int *path,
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
        shift(bands, grid, climb, source, point, low, high, next, scratch);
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
