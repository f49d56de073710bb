/* Sampling: the lattice on which the density is estimated, and the seeds of kernels. */

typedef struct {
    int stride[AXES];
    unsigned seed;
} Jitter;

/* Takes one pixel, at a hashed offset, from each box of `stride` pixels. A task is a row. */
INLINE void make_lattice_row(const int bands, const i64 row, const Grid *lattice,
                             const Grid *pixels, const Jitter *jitter,
                             global const short *pixel_features, global short *features,
                             global int *labels) {
    features += row * bands * lattice->pitch;
    labels += row * lattice->pitch;
    const int z = (int)(row + lattice->first_row) / lattice->shape[Y];
    const int y = (int)(row + lattice->first_row) % lattice->shape[Y];
    for (int x = MEMBER; x < lattice->shape[X]; x += TEAM) {
        int at[AXES] = {z, y, x};
        unsigned chance = draw(lattice, scramble(jitter->seed), z, y, x);
        UNROLL
        for (int axis = 0; axis < AXES; axis++) {
            const int first = at[axis] * jitter->stride[axis];
            const int room = min(jitter->stride[axis], pixels->shape[axis] - first);
            chance = scramble(chance);
            at[axis] = first + (int)((u64)chance * room >> 32);
        }
        global const short *pixel =
            pixel_features + row_number(pixels, at[Z], at[Y]) * bands * pixels->pitch + at[X];
        for (int band = 0; band < bands; band++)
            features[band * lattice->pitch + x] = pixel[band * pixels->pitch];
        labels[x] = *pixel == ABSENT ? NOTHING : OPEN;
    }
    pad_row(bands, lattice, features, labels);
}

typedef struct {
    unsigned seed;
    int round;
} SeedDraw;

/* The open sample of highest priority is drawn. A priority is place * SHUFFLE + salt modulo 2^31,
   so the place follows from it. */
#define SHUFFLE 0x4f1bbcddu
#define UNSHUFFLE 0x315efb75u
#define MAX_PRIORITY 0x7fffffffu

/* Draws one of a cell's open samples, and puts its indices and bands in `found`. A task is a cell,
   which must have one. */
INLINE void draw_seed_in_cell(const int bands, const int cell, const Grid *grid,
                              const SeedDraw *seed_draw, global const short *features,
                              global const int *labels, global int *found, local i64 *scratch) {
    int first[AXES], size[AXES];
    cell_indices(grid, cell, first);
    UNROLL
    for (int axis = 0; axis < AXES; axis++) {
        first[axis] *= grid->cell[axis];
        size[axis] = min(grid->cell[axis], grid->shape[axis] - first[axis]);
    }
    const unsigned salt = draw(grid, scramble(scramble(seed_draw->seed) + 1 + seed_draw->round),
                               first[Z], first[Y], first[X]);
    const vuint lane_priorities = to_uint(LANE) * SHUFFLE;
    vint winners = ints(-1);
    for (int z = 0; z < size[Z]; z++)
        for (int y = MEMBER / TEAM_X; y < size[Y]; y += TEAM_Y) {
            global const int *row =
                labels + row_number(grid, first[Z] + z, first[Y] + y) * grid->pitch + first[X];
            for (int x = MEMBER % TEAM_X * LANES; x < size[X]; x += TEAM_X * LANES) {
                const unsigned place = (z * grid->cell[Y] + y) * grid->cell[X] + x;
                const vint priorities =
                    to_int((lane_priorities + (place * SHUFFLE + salt)) & MAX_PRIORITY);
                const vint open = load_lanes(row + x) == OPEN;
                winners = vmax(winners, choose(open, priorities, ints(-1)));
            }
        }
    i64 winner = greatest_lane(winners);
    pool(&winner, 1, true, scratch);
    if (MEMBER != 0) return;
    const int place = ((unsigned)winner - salt) * UNSHUFFLE & MAX_PRIORITY;
    const int x = first[X] + place % grid->cell[X];
    const int y = first[Y] + place / grid->cell[X] % grid->cell[Y];
    const int z = first[Z] + place / grid->cell[X] / grid->cell[Y];
    found[Z] = z, found[Y] = y, found[X] = x;
    for (int band = 0; band < bands; band++)
        found[AXES + band] = features[(row_number(grid, z, y) * bands + band) * grid->pitch + x];
}
