/* The unit of work of the assignment loops. A task is a tile: up to TILE rows of TILE pixels in
   one slice of one cell. A strip is LANES columns by STRIP_ROWS rows of it. Only what is decided
   per tile may change a label; whatever depends on the strip only saves work. */

#define STRIP_ROWS (LANES > 1 ? TILE : TILE / 2) /* a GPU holds them in registers */
#define STRIPS_PER_TILE (TILE / LANES * (TILE / STRIP_ROWS))
#define STRIP_TOP(part) ((part) / (TILE / LANES) * STRIP_ROWS) /* within its tile */
#define STRIP_LEFT(part) ((part) % (TILE / LANES) * LANES)
#define NO_LIMIT 1e30f
#define HELD_BANDS (MAX_BANDS < 4 ? MAX_BANDS : 4)

typedef struct {
    int listed_at; /* the cell's place in the list of cells to do */
    int cell[AXES];
    int first[AXES], last[AXES]; /* the tile's corners */
    int y, x;                    /* the strip's first row and column */
    int open_rows;               /* a bit for each row that has an open pixel */
    int open_lanes[STRIP_ROWS];  /* for each row, a bit for each open pixel */
    int open_count;
    global const short *features;
    global int *labels;
    vfloat colours[HELD_BANDS][STRIP_ROWS];
    vfloat best[STRIP_ROWS]; /* the cost to beat; below 0 where the pixel is not open */
    vint owners[STRIP_ROWS];
    int lowest[HELD_BANDS], highest[HELD_BANDS]; /* among the open pixels */
} Strip;

#define EACH_OPEN_ROW(strip, row) \
    UNROLL for (int row = 0; row < STRIP_ROWS; row++) if ((strip)->open_rows >> row & 1)

/* Finds the tile of a task, which may lie outside the image where a cell is cut short. Tasks run
   along one row of tiles of all listed cells before the next, as memory does. */
INLINE bool place_strip(Strip *strip, const Grid *grid, global const int *cells,
                        const int cell_count, const i64 task, const int part) {
    const int across = grid->cell[X] / TILE, down = (grid->cell[Y] + TILE - 1) / TILE;
    const int tile_row = (int)(task / across / cell_count);
    const int offset[AXES] = {tile_row / down, tile_row % down * TILE, (int)(task % across) * TILE};
    bool inside = true;
    strip->listed_at = (int)(task / across % cell_count);
    cell_indices(grid, cells[strip->listed_at], strip->cell);
    UNROLL
    for (int axis = 0; axis < AXES; axis++) {
        const int corner = strip->cell[axis] * grid->cell[axis];
        const int end = min(corner + grid->cell[axis], grid->shape[axis]);
        strip->first[axis] = corner + offset[axis];
        strip->last[axis] = min(strip->first[axis] + (axis == Z ? 1 : TILE), end) - 1;
        inside &= strip->first[axis] < end;
    }
    strip->y = strip->first[Y] + STRIP_TOP(part);
    strip->x = strip->first[X] + STRIP_LEFT(part);
    return inside;
}

/* Finds the open pixels, or with `reopen` opens all, and says whether there are any. */
INLINE bool open_strip(const int bands, Strip *strip, const Grid *grid,
                       global const short *features, global int *labels, const bool reopen) {
    const i64 top = row_number(grid, strip->first[Z], strip->y), pitch = grid->pitch;
    strip->features = features + top * bands * pitch + strip->x;
    strip->labels = labels + top * pitch + strip->x;
    strip->open_rows = strip->open_count = 0;
    UNROLL
    for (int row = 0; row < STRIP_ROWS; row++) {
        if (strip->y + row > strip->last[Y]) continue;
        fetch_ahead(strip->labels + row * pitch + 3 * TILE);
        if (reopen) {
            const vint absent = load_shorts(strip->features + row * bands * pitch) == ABSENT;
            strip->owners[row] = choose(absent, ints(NOTHING), ints(OPEN));
        } else
            strip->owners[row] = load_lanes(strip->labels + row * pitch);
        strip->open_lanes[row] = lane_bits(strip->owners[row] == OPEN);
        strip->open_rows |= (strip->open_lanes[row] != 0) << row;
        strip->open_count += popcount(strip->open_lanes[row]);
    }
    return strip->open_rows;
}

INLINE void load_colours(const int bands, Strip *strip, const Grid *grid, const float cost_limit) {
    const int held = min(bands, HELD_BANDS);
    vint lowest[HELD_BANDS], highest[HELD_BANDS];
    UNROLL
    for (int band = 0; band < held; band++) lowest[band] = ints(-ABSENT), highest[band] = ints(0);
    EACH_OPEN_ROW(strip, row) {
        const vint open = strip->owners[row] == OPEN;
        strip->best[row] = choose_float(open, floats(cost_limit), floats(-1.0f));
        UNROLL
        for (int band = 0; band < held; band++) {
            global const short *values = strip->features + ((i64)row * bands + band) * grid->pitch;
            const vint value = load_shorts(values);
            fetch_ahead(values + 4 * TILE);
            strip->colours[band][row] = to_float(value);
            lowest[band] = choose(open, vmin(lowest[band], value), lowest[band]);
            highest[band] = choose(open, vmax(highest[band], value), highest[band]);
        }
    }
    UNROLL
    for (int band = 0; band < held; band++) {
        strip->lowest[band] = least_lane(lowest[band]);
        strip->highest[band] = greatest_lane(highest[band]);
    }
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
    strip->owners[row] = choose_if_less(cost, strip->best[row], ints(label), strip->owners[row]);
    strip->best[row] = vmin_float(cost, strip->best[row]);
}

/* Writes the labels, and says how many are still open. */
INLINE int store_strip(const Strip *strip, const Grid *grid) {
    int left = 0;
    EACH_OPEN_ROW(strip, row) {
        store_lanes(strip->owners[row], strip->labels + (i64)row * grid->pitch);
        left += popcount(lane_bits(strip->owners[row] == OPEN));
    }
    return left;
}

INLINE void count_open(const Strip *strip, global int *open_counts, const int left) {
    if (left) add_atomically(open_counts + strip->listed_at, left);
}
