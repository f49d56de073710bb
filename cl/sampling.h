/* Sampling: the lattice on which the density is estimated, and the seeds of kernels. */

typedef struct {
    int stride[AXES];
    int seed;
} Jitter;

/* Takes one pixel, at a hashed offset, from each box of `stride` pixels. A task is a row. */
INLINE void make_lattice_row(const int bands, const i64 row, const Grid *lattice,
                             const Grid *pixels, const Jitter *jitter,
                             global const short *pixel_features, global short *features,
                             global int *labels) {
    features += row * bands * lattice->pitch;
    labels += row * lattice->pitch;
    for (int x = MEMBER; x < lattice->shape[X]; x += TEAM) {
        int at[AXES] = {(int)(row / lattice->shape[Y]), (int)(row % lattice->shape[Y]), x};
        unsigned chance = draw(lattice, scramble(jitter->seed), at[Z], at[Y], x);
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
        labels[x] = OPEN;
    }
    pad_row(bands, lattice, features, labels);
}

typedef struct {
    int seed;
    int round;
} Lottery;

/* A ticket is place * SHUFFLE + salt modulo 2^31, so the place follows from the winning ticket. */
#define SHUFFLE 0x4f1bbcddu
#define UNSHUFFLE 0x315efb75u
#define TICKETS 0x7fffffffu

/* Counts a cell's open samples and draws one. `found` gets the count, and the sample's indices
   and bands if there is one. A task is a cell. */
INLINE void find_open_in_cell(const int bands, const int cell, const Grid *grid,
                              const Lottery *lottery, global const short *features,
                              global const int *labels, global int *found, local i64 *scratch) {
    int first[AXES], size[AXES];
    cell_indices(grid, cell, first);
    UNROLL
    for (int axis = 0; axis < AXES; axis++) {
        first[axis] *= grid->cell[axis];
        size[axis] = min(grid->cell[axis], grid->shape[axis] - first[axis]);
    }
    const unsigned salt = draw(grid, scramble(scramble(lottery->seed) + 1 + lottery->round),
                               first[Z], first[Y], first[X]);
    const vuint lane_tickets = to_uint(LANE) * SHUFFLE;
    vint counts = ints(0), winners = ints(-1);
    for (int z = 0; z < size[Z]; z++)
        for (int y = MEMBER / TEAM_X; y < size[Y]; y += TEAM_Y) {
            global const int *row =
                labels + row_number(grid, first[Z] + z, first[Y] + y) * grid->pitch + first[X];
            for (int x = MEMBER % TEAM_X * LANES; x < size[X]; x += TEAM_X * LANES) {
                const unsigned place = (z * grid->cell[Y] + y) * grid->cell[X] + x;
                const vint tickets = to_int((lane_tickets + (place * SHUFFLE + salt)) & TICKETS);
                const vint open = load_lanes(row + x) == OPEN;
                counts += open & 1;
                winners = vmax(winners, choose(open, tickets, ints(-1)));
            }
        }
    i64 count = sum_of_lanes(to_long(counts)), winner = greatest_lane(winners);
    pool(&count, 1, false, scratch);
    pool(&winner, 1, true, scratch);
    if (MEMBER != 0) return;
    found[0] = (int)count;
    const int place = count ? ((unsigned)winner - salt) * UNSHUFFLE & TICKETS : 0;
    const int x = first[X] + place % grid->cell[X];
    const int y = first[Y] + place / grid->cell[X] % grid->cell[Y];
    const int z = first[Z] + place / grid->cell[X] / grid->cell[Y];
    found[1 + Z] = z, found[1 + Y] = y, found[1 + X] = x;
    for (int band = 0; band < bands; band++)
        found[1 + AXES + band] = features[(row_number(grid, z, y) * bands + band) * grid->pitch + x];
}
