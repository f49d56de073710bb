/* A smaller image, for contours and a hierarchy's cues: the mean features of each box of `stride`
   pixels, or ABSENT where all are. `means` is (rows, bands, shape[X]). A task is one of its rows. */

typedef struct {
    int stride[AXES];
    int shape[AXES];
    int first_row;
    int row_step; /* a box may take only every so many of its rows, around its middle */
} Boxes;

INLINE void shrink_row(const int bands, const i64 row, const Grid *grid, const Boxes *boxes,
                       global const short *features, global short *means) {
    const int front = (int)(row + boxes->first_row) / boxes->shape[Y] * boxes->stride[Z];
    const int top = (int)(row + boxes->first_row) % boxes->shape[Y] * boxes->stride[Y];
    const int back = min(front + boxes->stride[Z], grid->shape[Z]);
    const int bottom = min(top + boxes->stride[Y], grid->shape[Y]);
    const int step = boxes->row_step, first = top + (bottom - top - 1) % step / 2;
    const i64 pitch = grid->pitch;
    for (int box = MEMBER; box < boxes->shape[X]; box += TEAM) {
        const int left = box * boxes->stride[X];
        const int right = min(left + boxes->stride[X], grid->shape[X]);
        i64 count = 0;
        UNROLL
        for (int band = 0; band < bands; band++) {
            vlong sums = to_long(ints(0)), counts = sums;
            for (int z = front; z < back; z++)
                for (int x = left; x < right; x += LANES) {
                    global const short *column =
                        features + (row_number(grid, z, first) * bands + band) * pitch + x;
                    vint sum = ints(0), present = ints(0); /* a box has under 2^16 rows */
                    for (int y = first; y < bottom; y += step, column += step * bands * pitch) {
                        const vint value = load_shorts(column);
                        sum += vmax(value, ints(0));
                        present += 1 + (value >> 15);
                    }
                    sums += to_long(choose(LANE + x < right, sum, ints(0)));
                    counts += to_long(choose(LANE + x < right, present, ints(0)));
                }
            if (band == 0) count = sum_of_lanes(counts);
            means[(row * bands + band) * boxes->shape[X] + box] =
                count ? (short)divide_rounding(sum_of_lanes(sums), count) : ABSENT;
        }
    }
}
