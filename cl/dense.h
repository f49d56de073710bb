/* Dense sampling: every pixel climbs to its own mode, under the weight of seeking.h.

   Each lane has a pixel of its own, and all lanes visit the same samples, in raster order. A sample
   outside a lane's window adds an exact 0. So these float sums too are the same on every device. */

typedef struct {
    int stride[AXES];
    int shape[AXES];      /* of the density's samples, which are (z, y, x, band) floats */
    int first_row;        /* of samples, or of pixels */
    int end_row;          /* of pixels */
    int window[AXES];     /* in substeps, as is the travel */
    int max_travel[AXES];
    int max_steps;
    int seed;
    float scale[AXES];    /* spatial bandwidths per substep */
    float tolerance2;
    float inverse_range2;
} Density;

/* A box's sample is the mean of its pixels within hr of one drawn at random. So it is rid of noise,
   and yet lies on one side of any edge. A task is a row of boxes. */
INLINE void sample_density_row(const int bands, const i64 task, const Grid *grid,
                               const Density *density, global const short *features,
                               global float *samples) {
    const int row = (int)task + density->first_row;
    const i64 pitch = grid->pitch;
    for (int box = MEMBER; box < density->shape[X]; box += TEAM) {
        int first[AXES] = {row / density->shape[Y], row % density->shape[Y], box};
        int end[AXES], drawn[AXES], pivot[MAX_BANDS];
        unsigned chance = draw(grid, scramble(density->seed), first[Z], first[Y], first[X]);
        UNROLL
        for (int axis = 0; axis < AXES; axis++) {
            first[axis] *= density->stride[axis];
            end[axis] = min(first[axis] + density->stride[axis], grid->shape[axis]);
            chance = scramble(chance);
            drawn[axis] = first[axis] + (int)((u64)chance * (end[axis] - first[axis]) >> 32);
        }
        i64 sums[MAX_BANDS], count = 0;
        UNROLL
        for (int band = 0; band < bands; band++) {
            const i64 plane = row_number(grid, drawn[Z], drawn[Y]) * bands + band;
            pivot[band] = features[plane * pitch + drawn[X]], sums[band] = 0;
        }
        for (int z = first[Z]; z < end[Z]; z++)
            for (int y = first[Y]; y < end[Y]; y++)
                for (int x = first[X]; x < end[X]; x++) {
                    global const short *pixel =
                        features + row_number(grid, z, y) * bands * pitch + x;
                    i64 distance2 = 0;
                    UNROLL
                    for (int band = 0; band < bands; band++)
                        distance2 += SQUARE((i64)(pixel[band * pitch] - pivot[band]));
                    const i64 near = -(i64)(distance2 <= (i64)grid->range2);
                    count -= near;
                    UNROLL
                    for (int band = 0; band < bands; band++)
                        sums[band] += (pixel[band * pitch] - pivot[band]) & near;
                }
        global float *sample = samples + ((i64)row * density->shape[X] + box) * bands;
        UNROLL
        for (int band = 0; band < bands; band++)
            sample[band] = (float)(pivot[band] + (int)divide_rounding(sums[band], count));
    }
}

/* Within a few units in the last place, by Newton's method: a device's division may differ. */
INLINE vfloat reciprocal(const vfloat value) {
    vfloat guess = float_of_bits(0x7ef311c7 - bits_of_float(value));
    UNROLL
    for (int turn = 0; turn < 3; turn++) guess *= 2.0f - value * guess;
    return guess;
}

INLINE vint rounded(const vfloat value) {
    return to_int(value + choose_float(value < 0.0f, floats(-0.5f), floats(0.5f)));
}

/* The weighted offsets of the samples from each lane's point, and the weights. `low` and `high`
   bound the points of the lanes that matter. */
INLINE vfloat sum_window(const int bands, const Density *density, global const float *samples,
                         const vint *position, const vfloat *colour, const int *low,
                         const int *high, const float range2, vfloat *sums) {
    const float range_scale = 0.5f * GAIN * density->inverse_range2;
    const float range_cut = 2.0f * CUT * range2, space_cut = GAIN * (CUT - VERTEX);
    const float x_scale = GAIN * SQUARE(density->scale[X]);
    int first[AXES], last[AXES];
    UNROLL
    for (int axis = 0; axis < AXES; axis++) {
        first[axis] = max(low[axis] - density->window[axis] + SUBSTEPS - 1, 0) >> SUBSTEP_BITS;
        last[axis] = (high[axis] + density->window[axis]) >> SUBSTEP_BITS;
        last[axis] = min(last[axis], density->shape[axis] - 1);
    }
    vfloat weights = floats(0.0f);
    UNROLL
    for (int i = 0; i < AXES + bands; i++) sums[i] = floats(0.0f);
    for (int z = first[Z]; z <= last[Z]; z++)
        for (int y = first[Y]; y <= last[Y]; y++) {
            const vfloat dz = to_float(z * SUBSTEPS - position[Z]);
            const vfloat dy = to_float(y * SUBSTEPS - position[Y]);
            const vfloat down =
                (SQUARE(dz * density->scale[Z]) + SQUARE(dy * density->scale[Y]) - VERTEX) * GAIN;
            vfloat dx = to_float(first[X] * SUBSTEPS - position[X]), row_weights = floats(0.0f);
            global const float *sample =
                samples + (((i64)z * density->shape[Y] + y) * density->shape[X] + first[X]) * bands;
            for (int x = first[X]; x <= last[X]; x++, sample += bands, dx += (float)SUBSTEPS) {
                vfloat offsets[MAX_BANDS], distance2 = floats(0.0f);
                UNROLL
                for (int band = 0; band < bands; band++) {
                    offsets[band] = sample[band] - colour[band];
                    distance2 = band ? distance2 + SQUARE(offsets[band]) : SQUARE(offsets[band]);
                }
                const vfloat u = SQUARE(dx) * x_scale + down;
                const vfloat weight = zero_unless_both_less(
                    gaussian(u + distance2 * range_scale), u, space_cut, distance2, range_cut);
                row_weights += weight;
                sums[X] += weight * dx;
                UNROLL
                for (int band = 0; band < bands; band++)
                    sums[AXES + band] += weight * offsets[band];
            }
            weights += row_weights;
            sums[Y] += row_weights * dy, sums[Z] += row_weights * dz;
        }
    return weights;
}

/* Moves the lanes that are `moving` until each rests or has taken its steps. */
INLINE void climb_in_lanes(const int bands, const Grid *grid, const Density *density,
                           global const float *samples, vint *position, vfloat *colour,
                           vint moving) {
    vfloat travel[AXES] = {floats(0.0f), floats(0.0f), floats(0.0f)};
    for (int step = 0; step < density->max_steps && lane_bits(moving); step++) {
        int low[AXES], high[AXES];
        UNROLL
        for (int axis = 0; axis < AXES; axis++) {
            low[axis] = least_lane(choose(moving, position[axis], ints(1 << 30)));
            high[axis] = greatest_lane(choose(moving, position[axis], ints(-SUBSTEPS)));
        }
        vfloat sums[AXES + MAX_BANDS];
        const vfloat weights =
            sum_window(bands, density, samples, position, colour, low, high, grid->range2, sums);
        const vfloat share =
            choose_float(moving & (weights > 0.0f), reciprocal(weights), floats(0.0f));
        vfloat length2 = floats(0.0f);
        UNROLL
        for (int band = 0; band < bands; band++) {
            const vfloat shift = to_float(rounded(sums[AXES + band] * share));
            colour[band] += shift;
            length2 += SQUARE(shift) * density->inverse_range2;
        }
        UNROLL
        for (int axis = 0; axis < AXES; axis++) {
            const vint shift = rounded(sums[axis] * share);
            position[axis] += shift;
            travel[axis] += to_float(shift);
            moving &= SQUARE(travel[axis]) <= SQUARE((float)density->max_travel[axis]);
            length2 += SQUARE(to_float(shift) * density->scale[axis]);
        }
        moving &= length2 >= density->tolerance2;
    }
}

#define PATCH_HEIGHT 4
#define PATCH_WIDTH 32
#define EACH_LANE(bits, lane) for (int lane = 0; lane < LANES; lane++) if ((bits) >> lane & 1)
#define FEATURE(lane, band) features[((i64)rows[lane] * bands + (band)) * pitch + columns[lane]]

/* Replaces each pixel's features with its mode's. A task is a patch of one slice, whose pixels are
   taken in squares of 16 so that their windows overlap. */
INLINE void seek_densely_in_patch(const int bands, const i64 task, const Grid *grid,
                                  const Density *density, global const float *samples,
                                  global short *features) {
    const int height = min(grid->shape[Y], density->end_row - density->first_row);
    const int across = (grid->shape[X] + PATCH_WIDTH - 1) / PATCH_WIDTH;
    const int down = (height + PATCH_HEIGHT - 1) / PATCH_HEIGHT;
    const int z = density->first_row / grid->shape[Y] + (int)(task / across / down);
    const int first_y = density->first_row % grid->shape[Y];
    const int top = first_y + (int)(task / across % down) * PATCH_HEIGHT;
    const int left = (int)(task % across) * PATCH_WIDTH;
    const i64 pitch = grid->pitch;
    for (int i = MEMBER * LANES; i < PATCH_HEIGHT * PATCH_WIDTH; i += TEAM * LANES) {
        const vint y = top + ((LANE + i) >> 2 & 3);
        const vint x = left + ((LANE + i) >> 4 << 2) + ((LANE + i) & 3);
        const vint inside = (y < first_y + height) & (x < grid->shape[X]);
        int rows[LANES], columns[LANES], values[LANES];
        const unsigned lanes = lane_bits(inside);
        store_lanes(y + (int)row_number(grid, z, 0), rows);
        store_lanes(x, columns);

        vint position[AXES] = {ints(z), y, x};
        UNROLL
        for (int axis = 0; axis < AXES; axis++) /* a sample lies at the centre of its box */
            position[axis] =
                (2 * position[axis] + 1) * (SUBSTEPS / 2) / density->stride[axis] - SUBSTEPS / 2;
        vfloat colour[MAX_BANDS];
        UNROLL
        for (int band = 0; band < bands; band++) {
            store_lanes(ints(ABSENT), values);
            EACH_LANE(lanes, lane) values[lane] = FEATURE(lane, band);
            colour[band] = to_float(load_lanes(values));
        }
        climb_in_lanes(bands, grid, density, samples, position, colour, colour[0] >= 0.0f);
        UNROLL
        for (int band = 0; band < bands; band++) {
            store_lanes(to_int(colour[band]), values);
            EACH_LANE(lanes, lane) FEATURE(lane, band) = (short)values[lane];
        }
    }
}
