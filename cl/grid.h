/* The data that all loops share. pymsocl/backends/grid.py lays it out.

   Every device must give the same bits. So sums are integers, and floats are only converted,
   added, subtracted, multiplied and compared: IEEE 754 rounds those one way, and contraction is
   off. No float is small enough to be flushed to zero. */

#define Z 0
#define Y 1
#define X 2
#define AXES 3
/* A point of the joint space is its position, in 1/SUBSTEPS of a sample, and then its bands. */
#define SUBSTEP_BITS 6
#define SUBSTEPS (1 << SUBSTEP_BITS)
#define TILE 16

/* Features are 0..32767. ABSENT, where masked and in a row's padding, is out of every
   kernel's range. */
#define ABSENT (-32768)
/* Labels: a cluster's number from 1, OPEN until one is found, or NOTHING where ABSENT. */
#define OPEN (-1)
#define NOTHING 0

/* Features are (held_rows, bands, pitch) and labels (held_rows, pitch), each with TILE
   spare items at the end. The pitch and a cell's width are multiples of TILE. */
typedef struct {
    int shape[AXES];
    int pitch;
    int first_row, held_rows; /* the slab of the depth * height rows that is in memory */
    int bands;
    int origin[AXES]; /* of this grid in the whole image */
    int cell[AXES];   /* samples in a cell */
    int cells[AXES];
    float scale[AXES]; /* spatial bandwidths per sample */
    float range2;      /* the range bandwidth, squared */
} Grid;

#define SQUARE(v) ((v) * (v))

INLINE i64 divide_rounding(const i64 dividend, const i64 divisor) {
    return (2 * dividend + (dividend < 0 ? -divisor : divisor)) / (2 * divisor);
}

INLINE i64 row_number(const Grid *grid, const int z, const int y) {
    return (i64)z * grid->shape[Y] + y - grid->first_row;
}

INLINE int cell_number(const Grid *grid, const int z, const int y, const int x) {
    return (z * grid->cells[Y] + y) * grid->cells[X] + x;
}

INLINE void cell_indices(const Grid *grid, const int cell, int *index) {
    index[X] = cell % grid->cells[X];
    index[Y] = cell / grid->cells[X] % grid->cells[Y];
    index[Z] = cell / grid->cells[X] / grid->cells[Y];
}

INLINE unsigned scramble(unsigned h) {
    h = (h ^ (h >> 16)) * 0x7feb352du;
    h = (h ^ (h >> 15)) * 0x846ca68bu;
    return h ^ (h >> 16);
}

/* The only source of chance: a hash of the seed and a position in the whole image. */
INLINE unsigned draw(const Grid *grid, const unsigned seed, const int z, const int y, const int x) {
    const unsigned row = scramble(scramble(seed + grid->origin[Z] + z) + grid->origin[Y] + y);
    return scramble(row + grid->origin[X] + x);
}
