/* Dense sampling: every pixel climbs to its own mode, under either weight of seeking.h.

   Each lane has a pixel of its own, and all lanes visit the same samples, in raster order. A sample
   outside a lane's window adds an exact 0. So these float sums too are the same on every device. */

typedef struct {
    int first_row, end_row; /* of pixels */
    int window[AXES];       /* in substeps, as is the travel */
    int max_travel[AXES];
    int max_steps;
    float scale[AXES]; /* spatial bandwidths per substep */
    float tolerance2;
    float inverse_range2;
} DenseClimb;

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
INLINE vfloat sum_window(const int bands, const bool fitted, const Density *density,
                         const DenseClimb *climb, global const float *samples,
                         const vint *position, const vfloat *colour, const int *low,
                         const int *high, const float range2, vfloat *sums) {
    const i64 pitch = density->pitch;
    const float range_scale = 0.5f * GAIN * climb->inverse_range2;
    const float range_limit = 2.0f * TRUNCATION * range2;
    const float space_limit = GAIN * (TRUNCATION - VERTEX);
    const float x_scale = GAIN * SQUARE(climb->scale[X]);
    int first[AXES], last[AXES];
    UNROLL
    for (int axis = 0; axis < AXES; axis++) {
        first[axis] = max(low[axis] - climb->window[axis] + SUBSTEPS - 1, 0) >> SUBSTEP_BITS;
        last[axis] = (high[axis] + climb->window[axis]) >> SUBSTEP_BITS;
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
                (SQUARE(dz * climb->scale[Z]) + SQUARE(dy * climb->scale[Y]) - VERTEX) * GAIN;
            vfloat dx = to_float(first[X] * SUBSTEPS - position[X]), row_weights = floats(0.0f);
            global const float *sample = samples + sample_at(density, z, y, first[X]);
            for (int x = first[X]; x <= last[X]; x++, sample++, dx += (float)SUBSTEPS) {
                const vfloat u = SQUARE(dx) * x_scale + down;
                const vint near =
                    fitted ? nearer_than(u, sample[(bands + LONGEST2) * pitch]) : ints(-1);
                if (fitted && !lane_bits(near)) continue;
                vfloat offsets[MAX_BANDS], distance2 = floats(0.0f);
                UNROLL
                for (int band = 0; band < bands; band++) {
                    offsets[band] = sample[band * pitch] - colour[band];
                    distance2 = band ? distance2 + SQUARE(offsets[band]) : SQUARE(offsets[band]);
                }
                vfloat weight;
                if (fitted) {
                    vfloat kernel_there[KERNEL_PLANES];
                    EACH_KERNEL_PLANE(density, plane)
                        kernel_there[plane] = floats(sample[(bands + plane) * pitch]);
                    weight = zero_unless_both_less(
                        floats(1.0f), reach2(density, kernel_there, dz, dy, dx),
                        (float)SQUARE(SUBSTEPS), distance2, sample[(bands + RANGE2) * pitch]);
                    weight = choose_float(near, weight, floats(0.0f));
                } else {
                    weight = zero_unless_both_less(gaussian(u + distance2 * range_scale), u,
                                                   space_limit, distance2, range_limit);
                }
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
INLINE void climb_in_lanes(const int bands, const bool fitted, const Grid *grid,
                           const Density *density, const DenseClimb *climb,
                           global const float *samples, vint *position, vfloat *colour,
                           vint moving) {
    vfloat travel[AXES] = {floats(0.0f), floats(0.0f), floats(0.0f)};
    for (int step = 0; step < climb->max_steps && lane_bits(moving); step++) {
        int low[AXES], high[AXES];
        UNROLL
        for (int axis = 0; axis < AXES; axis++) {
            low[axis] = least_lane(choose(moving, position[axis], ints(1 << 30)));
            high[axis] = greatest_lane(choose(moving, position[axis], ints(-SUBSTEPS)));
        }
        vfloat sums[AXES + MAX_BANDS];
        const vfloat weights = sum_window(bands, fitted, density, climb, samples, position, colour,
                                          low, high, grid->range2, sums);
        const vfloat share =
            choose_float(moving & (weights > 0.0f), reciprocal(weights), floats(0.0f));
        vfloat length2 = floats(0.0f);
        UNROLL
        for (int band = 0; band < bands; band++) {
            const vfloat shift = to_float(rounded(sums[AXES + band] * share));
            colour[band] += shift;
            length2 += SQUARE(shift) * climb->inverse_range2;
        }
        UNROLL
        for (int axis = 0; axis < AXES; axis++) {
            const vint shift = rounded(sums[axis] * share);
            position[axis] += shift;
            travel[axis] += to_float(shift);
            moving &= SQUARE(travel[axis]) <= SQUARE((float)climb->max_travel[axis]);
            length2 += SQUARE(to_float(shift) * climb->scale[axis]);
        }
        moving &= length2 >= climb->tolerance2;
    }
}

#define PATCH_HEIGHT 4
#define PATCH_WIDTH 32
#define EACH_LANE(bits, lane) for (int lane = 0; lane < LANES; lane++) if ((bits) >> lane & 1)
#define FEATURE(lane, band) features[((i64)rows[lane] * bands + (band)) * pitch + columns[lane]]

/* Replaces each pixel's features with its mode's. A task is a patch of one slice, whose pixels are
   taken in squares of 16 so that their windows overlap. */
INLINE void seek_densely_in_patch(const int bands, const bool fitted, const i64 task,
                                  const Grid *grid, const Density *density, const DenseClimb *climb,
                                  global const float *samples, global short *features) {
    const int height = min(grid->shape[Y], climb->end_row - climb->first_row);
    const int across = (grid->shape[X] + PATCH_WIDTH - 1) / PATCH_WIDTH;
    const int down = (height + PATCH_HEIGHT - 1) / PATCH_HEIGHT;
    const int z = climb->first_row / grid->shape[Y] + (int)(task / across / down);
    const int first_y = climb->first_row % grid->shape[Y];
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
        climb_in_lanes(bands, fitted, grid, density, climb, samples, position, colour,
                       colour[0] >= 0.0f);
        UNROLL
        for (int band = 0; band < bands; band++) {
            store_lanes(to_int(colour[band]), values);
            EACH_LANE(lanes, lane) FEATURE(lane, band) = (short)values[lane];
        }
    }
}
