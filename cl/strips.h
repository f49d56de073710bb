/* The unit of work of the assignment loops. A task is a tile: up to TILE rows of TILE pixels in
   one slice of one cell. A strip is LANES of its columns. Only what is decided per tile may
   change a label; whatever depends on the strip only saves work. */

#define NO_LIMIT 1e30f
#define HELD_BANDS (MAX_BANDS < 4 ? MAX_BANDS : 4)

typedef struct {
    int cell[AXES];
    int first[AXES], last[AXES]; /* the tile's corners */
    int x;                       /* the strip's first column */
    int open_rows;               /* a bit for each row that has an open pixel */
    global const short *features;
    global int *labels;
    vfloat colours[HELD_BANDS][TILE];
    vfloat best[TILE]; /* the cost to beat; below 0 where the pixel is not open */
    vint owners[TILE];
    int lowest[HELD_BANDS], highest[HELD_BANDS]; /* among the open pixels */
} Strip;

#define EACH_OPEN_ROW(strip, row) \
    UNROLL for (int row = 0; row < TILE; row++) if ((strip)->open_rows >> row & 1)

/* Finds the tile of a task, which may lie outside the image where a cell is cut short. */
INLINE bool place_strip(Strip *strip, const Grid *grid, global const int *cells, const i64 task,
                        const int column) {
    const int across = grid->cell[X] / TILE, down = (grid->cell[Y] + TILE - 1) / TILE;
    const int tiles = across * down * grid->cell[Z], tile = (int)(task % tiles);
    const int offset[AXES] = {tile / across / down, tile / across % down * TILE,
                              tile % across * TILE};
    bool inside = true;
    cell_indices(grid, cells[task / tiles], strip->cell);
    UNROLL
    for (int axis = 0; axis < AXES; axis++) {
        const int corner = strip->cell[axis] * grid->cell[axis];
        const int end = min(corner + grid->cell[axis], grid->shape[axis]);
        strip->first[axis] = corner + offset[axis];
        strip->last[axis] = min(strip->first[axis] + (axis == Z ? 1 : TILE), end) - 1;
        inside &= strip->first[axis] < end;
    }
    strip->x = strip->first[X] + column;
    return inside;
}

/* Reads the open pixels, or with `reopen` all of them, and says whether there are any. */
INLINE bool load_strip(const int bands, Strip *strip, const Grid *grid,
                       global const short *features, global int *labels, const bool reopen,
                       const float cost_limit) {
    const i64 top = row_number(grid, strip->first[Z], strip->first[Y]);
    const int pitch = grid->pitch, held = min(bands, HELD_BANDS);
    strip->features = features + top * bands * pitch + strip->x;
    strip->labels = labels + top * pitch + strip->x;
    strip->open_rows = 0;
    vint lowest[HELD_BANDS], highest[HELD_BANDS];
    UNROLL
    for (int band = 0; band < held; band++) lowest[band] = ints(-ABSENT), highest[band] = ints(0);
    UNROLL
    for (int row = 0; row < TILE; row++) {
        if (row > strip->last[Y] - strip->first[Y]) continue;
        const vint label = load_lanes(strip->labels + row * pitch);
        const vint open = reopen ? label != NOTHING : label == OPEN;
        fetch_ahead(strip->labels + row * pitch + 3 * TILE);
        if (!lane_bits(open)) continue;
        strip->open_rows |= 1 << row;
        strip->owners[row] = choose(open, ints(OPEN), label);
        strip->best[row] = choose_float(open, floats(cost_limit), floats(-1.0f));
        UNROLL
        for (int band = 0; band < held; band++) {
            global const short *values = strip->features + (row * bands + band) * pitch;
            const vint value = load_shorts(values);
            fetch_ahead(values + 4 * TILE);
            strip->colours[band][row] = to_float(value);
            lowest[band] = choose(open, vmin(lowest[band], value), lowest[band]);
            highest[band] = choose(open, vmax(highest[band], value), highest[band]);
        }
    }
    if (!strip->open_rows) return false;
    UNROLL
    for (int band = 0; band < held; band++) {
        strip->lowest[band] = least_lane(lowest[band]);
        strip->highest[band] = greatest_lane(highest[band]);
    }
    return true;
}

/* The squared distance from a row's pixels to a colour. */
INLINE vfloat colour_distance2(const int bands, const Strip *strip, const Grid *grid, const int row,
                               const float *colour) {
    vfloat sum = SQUARE(strip->colours[0][row] - colour[0]);
    UNROLL
    for (int band = 1; band < min(bands, HELD_BANDS); band++)
        sum += SQUARE(strip->colours[band][row] - colour[band]);
    for (int band = HELD_BANDS; band < bands; band++) {
        const vint value = load_shorts(strip->features + ((i64)row * bands + band) * grid->pitch);
        sum += SQUARE(to_float(value) - colour[band]);
    }
    return sum;
}

/* A tie goes to the earlier offer. */
INLINE void offer(Strip *strip, const int row, const vfloat cost, const int label) {
    strip->owners[row] = choose(cost < strip->best[row], ints(label), strip->owners[row]);
    strip->best[row] = vmin_float(cost, strip->best[row]);
}

INLINE void store_strip(const Strip *strip, const Grid *grid) {
    EACH_OPEN_ROW(strip, row) store_lanes(strip->owners[row], strip->labels + row * grid->pitch);
}
