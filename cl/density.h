/* The samples of the density that dense sampling and anisotropic kernels climb. They are
   floats, as (row, plane, pitch), laid out by pymsocl/method/density.py. The planes are the bands,
   and then any that ellipsoids.h fills. A row's samples start at `margin`, and the rest of it is
   ABSENT. */

typedef struct {
    int stride[AXES];
    int shape[AXES];
    int planes, pitch, margin;
    unsigned seed;
    int first_row; /* of this launch */
} Density;

INLINE i64 sample_at(const Density *density, const int z, const int y, const int x) {
    const i64 row = (i64)z * density->shape[Y] + y;
    return row * density->planes * density->pitch + density->margin + x;
}

/* A box's sample is the mean of its pixels within hr of one drawn at random. So it is rid of noise,
   and yet lies on one side of any edge. A task is a row of boxes. */
INLINE void sample_density_row(const int bands, const i64 task, const Grid *grid,
                               const Density *density, global const short *features,
                               global float *samples) {
    const int row = (int)task + density->first_row;
    const i64 pitch = grid->pitch;
    samples += sample_at(density, 0, row, 0);
    for (int spare = MEMBER; spare < density->pitch - density->shape[X]; spare += TEAM) {
        const int x = spare - density->margin + (spare < density->margin ? 0 : density->shape[X]);
        for (i64 plane = 0; plane < density->planes; plane++)
            samples[plane * density->pitch + x] = (float)ABSENT;
    }
    int shift[AXES]; /* `draw` adds an origin in pixels, and boxes need theirs */
    UNROLL
    for (int axis = 0; axis < AXES; axis++)
        shift[axis] = grid->origin[axis] / density->stride[axis] - grid->origin[axis];
    for (int box = MEMBER; box < density->shape[X]; box += TEAM) {
        int first[AXES] = {row / density->shape[Y], row % density->shape[Y], box};
        int end[AXES], drawn[AXES], pivot[MAX_BANDS];
        unsigned chance = draw(grid, scramble(density->seed), first[Z] + shift[Z],
                               first[Y] + shift[Y], first[X] + shift[X]);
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
        UNROLL
        for (int band = 0; band < bands; band++)
            samples[(i64)band * density->pitch + box] =
                (float)(pivot[band] + (int)divide_rounding(sums[band], count));
    }
}
