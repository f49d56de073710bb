/* Smoothing. The blend of a point is a weighted mean of the modes that are nearly as close to it as
   the closest. To a point at (y, x) with colour c, a mode at (y', x') with colour c' has

       cost   = |c' - c|^2 + f(n (y' - y)^2 / hs^2) + f(n (x' - x)^2 / hs^2),
       weight = max(least cost + margin - cost, 0)^2,

   where f(u) = distance_cost u + wall u^4, and n >= 1 is the mode's nearness. The point's own
   colour takes part at `own_cost`, so it stays where no mode is near. The wall makes a weight 0
   from `radius` on. So a blend is continuous in position and colour, and tiles only save work.

   A blend that follows a slope follows a pixel's noise too. So the image has a guide, whose nodes
   are the centres of boxes of GUIDE_BOX pixels; the first lies before the image. A node has a
   trust, a mean colour g and g's blend, which are interpolated to the pixels. A pixel takes

       trust * clamp(2 - |g - c|^2 / noise^2, 0, 1)

   of the guide's blend, and the rest of its own. Where the image is smooth, it needs no own blend.

   A blend is stored as a whole number: `gain` times its offset from `bases`. The table of modes is
   that of closest.h, with the bits of the nearness for a label. A point sums the modes in the
   table's order, and one that is passed over would add an exact 0. */

typedef struct {
    int cell_count;
    int radius[AXES];
    int table_pitch;
    int first_guide_row, guide_rows, guide_pitch; /* the pitch is a multiple of TILE */
    float distance_cost, wall;
    float own_cost, margin;
    float inverse_noise2;
    float gain;
} Blend;

#define GUIDE_BOX 8
#define FULL_TRUST 256
#define MAX_OFFSET 32767.0f

/* The guide is (guide_rows, GUIDE_PLANES, guide_pitch). */
#define TRUST_PLANE 0
#define MEAN_PLANE(band) (1 + (band))
#define BLEND_PLANE(band) (1 + bands + (band))
#define GUIDE_PLANES (1 + 2 * bands)
#define NODES(row, plane) (guide + ((i64)(row) * GUIDE_PLANES + (plane)) * rule->guide_pitch)

/* A strip is blended so many rows at a time that their sums stay in registers, or in cache. */
#define MOST_BLEND_ROWS (LANES > 1 ? STRIP_ROWS : 3) /* with 4, a GPU spills */
#define FEW_BANDS (LANES > 1 ? 16 : 4)
#define BLEND_ROWS(bands) ((bands) <= FEW_BANDS ? MOST_BLEND_ROWS : 1)
#define EACH_BLEND_ROW(row) UNROLL_ON_GPU for (int row = 0; row < BLEND_ROWS(bands); row++)
#if MAX_BANDS <= 4
#define EACH_BAND(band) UNROLL for (int band = 0; band < bands; band++)
#else /* unrolling would only slow the build */
#define EACH_BAND(band) for (int band = 0; band < bands; band++)
#endif
#define MODE_ROW(modes, row) ROW_OF(modes, rule->table_pitch, row)

/* BLEND_ROWS rows of LANES points. */
typedef struct {
    int y, x, spacing; /* in pixels */
    int rows;          /* any beyond these repeat the last */
    int lowest[HELD_BANDS], highest[HELD_BANDS]; /* among the points that are not left out */
    vfloat ceilings[MOST_BLEND_ROWS];            /* the cost from which a mode has no weight */
    vfloat weights[MOST_BLEND_ROWS];
    vfloat values[2 * MAX_BANDS * BLEND_ROWS(MAX_BANDS)];
} Points;

/* A point's colour, and its sum of weight times colour. They lie close, so as to share no place in
   a CPU's cache. */
#define COLOUR_AT(row, band) points->values[(band) * BLEND_ROWS(bands) + (row)]
#define SUM_AT(row, band) COLOUR_AT(row, bands + (band))
#define HELD_ROW(row) min(row, points->rows - 1)

INLINE void bound_colours(const int bands, Points *points) {
    UNROLL
    for (int band = 0; band < min(bands, HELD_BANDS); band++) {
        vint lowest = ints(-ABSENT), highest = ints(0);
        EACH_BLEND_ROW(row) {
            const vint value = to_int(COLOUR_AT(row, band));
            lowest = vmin(lowest, value & 0xffff); /* which makes ABSENT the highest */
            highest = vmax(highest, value);
        }
        points->lowest[band] = least_lane(lowest);
        points->highest[band] = greatest_lane(highest);
    }
}

INLINE vfloat cost_along(const Grid *grid, const Blend *rule, const int axis, const vfloat nearness,
                         const vint pixels) {
    const vfloat u = squared_length(grid, axis, pixels) * nearness;
    return (SQUARE(u) * u * rule->wall + rule->distance_cost) * u;
}

/* The least cost of each of LANES modes at any point. Rounding keeps order, and the terms are added
   as in `visit_mode`, so it needs no slack. */
INLINE vfloat least_cost(const int bands, const Points *points, const Grid *grid, const Blend *rule,
                         global const int *modes) {
    const int right = points->x + (LANES - 1) * points->spacing;
    const int bottom = points->y + (BLEND_ROWS(bands) - 1) * points->spacing;
    const vint dx = gap(load_lanes(MODE_ROW(modes, X)), points->x, right, false);
    const vint dy = gap(load_lanes(MODE_ROW(modes, Y)), points->y, bottom, false);
    const vfloat nearness = float_of_bits(load_lanes(MODE_ROW(modes, AXES + bands)));
    vfloat cost = cost_along(grid, rule, X, nearness, dx) + cost_along(grid, rule, Y, nearness, dy);
    UNROLL
    for (int band = 0; band < min(bands, HELD_BANDS); band++) {
        const vint at = load_lanes(MODE_ROW(modes, AXES + band));
        cost += SQUARE(to_float(gap(at, points->lowest[band], points->highest[band], false)));
    }
    return cost;
}

/* Lowers the points' ceilings to a mode's cost, or with `weigh` adds the mode to their sums. */
INLINE void visit_mode(const int bands, Points *points, const Grid *grid, const Blend *rule,
                       global const int *mode, const bool weigh) {
    float colour[MAX_BANDS], down[MOST_BLEND_ROWS];
    EACH_BAND(band) colour[band] = (float)*MODE_ROW(mode, AXES + band);
    const int above = points->y - *MODE_ROW(mode, Y), before = points->x - *MODE_ROW(mode, X);
    const vfloat nearness = float_of_bits(ints(*MODE_ROW(mode, AXES + bands)));
    const vfloat across = cost_along(grid, rule, X, nearness, LANE * points->spacing + before);
    UNROLL
    for (int row = 0; row < MOST_BLEND_ROWS; row += LANES) {
        const vint dy = (LANE + row) * points->spacing + above;
        store_floats(cost_along(grid, rule, Y, nearness, dy), down + row);
    }
    keep_in_memory(down);
    EACH_BLEND_ROW(row) {
        vfloat cost = across + down[row];
        EACH_BAND(band) cost += SQUARE(COLOUR_AT(row, band) - colour[band]);
        if (!weigh) {
            points->ceilings[row] = vmin_float(points->ceilings[row], cost);
            continue;
        }
        const vfloat room = vmax_float(points->ceilings[row] - cost, floats(0.0f));
        points->weights[row] += SQUARE(room);
        EACH_BAND(band) SUM_AT(row, band) += SQUARE(room) * colour[band];
    }
}

/* Visits each mode whose least cost is at least `from` and below `below`. */
INLINE void visit_modes(const int bands, Points *points, const Grid *grid, const Blend *rule,
                        const int *low, const int *high, global const int *starts,
                        global const int *modes, const float from, const float below,
                        const bool weigh) {
    EACH_BATCH_OF_MODES(first, end) {
        const vfloat least = least_cost(bands, points, grid, rule, modes + first);
        unsigned left = lane_bits((least >= from) & (least < below) & (LANE < end - first));
        for (; left; left &= left - 1)
            visit_mode(bands, points, grid, rule, modes + first + lowest_bit(left), weigh);
    }
}

INLINE float highest_ceiling(const int bands, const Points *points) {
    vfloat highest = floats(0.0f);
    EACH_BLEND_ROW(row) {
        const vint present = COLOUR_AT(row, 0) >= 0.0f;
        highest = vmax_float(highest, choose_float(present, points->ceilings[row], floats(0.0f)));
    }
    return greatest_float(highest);
}

/* Leaves each point with the modes' weights, and with its blend in place of its sums. */
INLINE void blend_points(const int bands, Points *points, const Grid *grid, const Blend *rule,
                         global const int *starts, global const int *modes,
                         global const int *bases) {
    const int first[AXES] = {0, points->y, points->x};
    const int last[AXES] = {0, points->y + (points->rows - 1) * points->spacing,
                            points->x + (LANES - 1) * points->spacing};
    int low[AXES], high[AXES];
    cells_in_reach(grid, first, last, rule->radius, low, high);
    bound_colours(bands, points);
#define VISIT(from, below, weigh) \
    visit_modes(bands, points, grid, rule, low, high, starts, modes, from, below, weigh)
    EACH_BLEND_ROW(row) points->ceilings[row] = floats(rule->own_cost);
    /* The likeliest modes go first, as they often rule out all others. */
    for (float from = 0.0f, below = 0.5f * grid->range2; from < below;
         from = below, below = highest_ceiling(bands, points))
        VISIT(from, below, false);
    EACH_BLEND_ROW(row) {
        points->ceilings[row] += rule->margin;
        points->weights[row] = floats(0.0f);
        EACH_BAND(band) SUM_AT(row, band) = floats(0.0f);
    }
    VISIT(0.0f, highest_ceiling(bands, points), true);
    EACH_BLEND_ROW(row) {
        const vfloat room = vmax_float(points->ceilings[row] - rule->own_cost, floats(0.0f));
        const vfloat own = SQUARE(room), share = reciprocal(points->weights[row] + own);
        EACH_BAND(band) {
            const vfloat mean = (SUM_AT(row, band) + own * COLOUR_AT(row, band)) * share;
            SUM_AT(row, band) = to_float(to_int((mean - (float)bases[band]) * rule->gain + 0.5f));
        }
    }
}

/* Fills in the blends of the guide's nodes. A task is a tile of them. */
INLINE void blend_guide_strip(const int bands, const i64 task, const int part, const Grid *grid,
                              const Blend *rule, global const int *starts, global const int *modes,
                              global const int *bases, global float *guide) {
    const int across = rule->guide_pitch / TILE;
    const int top = (int)(task / across) * TILE + STRIP_TOP(part);
    const int left = (int)(task % across) * TILE + STRIP_LEFT(part);
    const int end = min(top + STRIP_ROWS, rule->guide_rows);
    for (int y = top; y < end; y += BLEND_ROWS(bands)) {
        Points held, *points = &held;
        points->y = (rule->first_guide_row + y) * GUIDE_BOX - GUIDE_BOX / 2;
        points->x = left * GUIDE_BOX - GUIDE_BOX / 2;
        points->spacing = GUIDE_BOX, points->rows = min(BLEND_ROWS(bands), end - y);
        EACH_BLEND_ROW(row) EACH_BAND(band)
            COLOUR_AT(row, band) = load_floats(NODES(y + HELD_ROW(row), MEAN_PLANE(band)) + left);
        blend_points(bands, points, grid, rule, starts, modes, bases);
        EACH_BLEND_ROW(row) EACH_BAND(band) if (row < points->rows)
            store_floats(SUM_AT(row, band), NODES(y + row, BLEND_PLANE(band)) + left);
    }
}

/* In half pixels. */
#define NODE_SPACING (2 * GUIDE_BOX)
#define FROM_FIRST_NODE(pixel) (2 * (pixel) + GUIDE_BOX + 1)
#define NODES_ACROSS (LANES > 1 ? (LANES - 1) / GUIDE_BOX + 3 : 2)

/* Where the points lie among the guide's nodes. */
typedef struct {
    global const float *corner;
    vfloat across[NODES_ACROSS]; /* each column's share; one that is too far adds an exact 0 */
    float down[MOST_BLEND_ROWS]; /* the share of the nodes below */
    int passes;                  /* a bit for each row that is the first past some nodes */
} Stencil;

INLINE void place_stencil(const int bands, Stencil *stencil, const Points *points,
                          const Blend *rule, global const float *guide) {
    const int top = FROM_FIRST_NODE(points->y) / NODE_SPACING;
    const int left = FROM_FIRST_NODE(points->x) / NODE_SPACING;
    stencil->corner = NODES(top - rule->first_guide_row, 0) + left;
    UNROLL
    for (int node = 0; node < NODES_ACROSS; node++) {
        const vint away = FROM_FIRST_NODE(LANE + points->x) - (left + node) * NODE_SPACING;
        const vint share = vmax(NODE_SPACING - vmax(away, -away), ints(0));
        stencil->across[node] = to_float(share) * (1.0f / NODE_SPACING);
    }
    stencil->passes = 0;
    EACH_BLEND_ROW(row) {
        const int past = FROM_FIRST_NODE(points->y + HELD_ROW(row)) & (NODE_SPACING - 1);
        stencil->down[row] = (float)past * (1.0f / NODE_SPACING);
        stencil->passes |= (row > 0 && row < points->rows && past == 1) << row;
    }
}

INLINE vfloat across_nodes(const Stencil *stencil, global const float *nodes) {
    vfloat sum = stencil->across[0] * nodes[0];
    UNROLL
    for (int node = 1; node < NODES_ACROSS; node++) sum += stencil->across[node] * nodes[node];
    return sum;
}

/* One plane of the guide at each pixel. Its 15 bits and the shares' 8 keep a flat area flat. */
INLINE void interpolate(const int bands, const Stencil *stencil, const Blend *rule, const int plane,
                        vfloat *values) {
    global const float *guide = stencil->corner;
    vfloat above = across_nodes(stencil, NODES(0, plane));
    vfloat below = across_nodes(stencil, NODES(1, plane));
    int next = 2;
    EACH_BLEND_ROW(row) {
        if (stencil->passes >> row & 1)
            above = below, below = across_nodes(stencil, NODES(next++, plane));
        values[row] = above + (below - above) * stencil->down[row];
    }
}

/* Finds the share of the guide's blend for each pixel, and says whether any has one. */
INLINE bool share_of_guide(const int bands, const Points *points, const Stencil *stencil,
                           const Blend *rule, vfloat *shares) {
    vfloat means[MOST_BLEND_ROWS], distances2[MOST_BLEND_ROWS], most = floats(0.0f);
    interpolate(bands, stencil, rule, TRUST_PLANE, shares);
    EACH_BLEND_ROW(row) most = vmax_float(most, shares[row]), distances2[row] = floats(0.0f);
    if (!lane_bits(most > 0.0f)) return false;
    EACH_BAND(band) {
        interpolate(bands, stencil, rule, MEAN_PLANE(band), means);
        EACH_BLEND_ROW(row) distances2[row] += SQUARE(means[row] - COLOUR_AT(row, band));
    }
    EACH_BLEND_ROW(row) {
        const vfloat near = vmax_float(2.0f - distances2[row] * rule->inverse_noise2, floats(0.0f));
        shares[row] *= vmin_float(near, floats(1.0f)) * (1.0f / FULL_TRUST);
    }
    return true;
}

/* Replaces the pixels' features with their blends, or with ABSENT if they are far from every mode.
   Only then can a blend be too far from `bases`. */
INLINE void blend_pixels(const int bands, Points *points, const Grid *grid, const Blend *rule,
                         global const int *starts, global const int *modes, global const int *bases,
                         global const float *guide, global short *features) {
    vfloat shares[MOST_BLEND_ROWS], least = floats(1.0f);
    Stencil stencil;
    place_stencil(bands, &stencil, points, rule, guide);
    const bool guided = share_of_guide(bands, points, &stencil, rule, shares);
    EACH_BLEND_ROW(row) least = vmin_float(least, shares[row]);
    const bool own = lane_bits(least < 1.0f);
    if (own) blend_points(bands, points, grid, rule, starts, modes, bases);
    vint kept[MOST_BLEND_ROWS];
    EACH_BLEND_ROW(row)
        kept[row] = own ? (shares[row] == 0.0f) & (points->weights[row] == 0.0f) : ints(0);
    EACH_BAND(turn) {
        const int band = bands - 1 - turn; /* the first says whether any was too far */
        vfloat blends[MOST_BLEND_ROWS];
        if (guided) interpolate(bands, &stencil, rule, BLEND_PLANE(band), blends);
        EACH_BLEND_ROW(row) {
            vfloat blend = guided ? blends[row] : floats(0.0f);
            if (own) blend = blend * shares[row] + SUM_AT(row, band) * (1.0f - shares[row]);
            kept[row] |= (blend < 0.0f) | (blend > MAX_OFFSET);
            if (row < points->rows)
                store_shorts(choose(kept[row], ints(ABSENT), to_int(blend + 0.5f)),
                             features + ((i64)row * bands + band) * grid->pitch);
        }
    }
}

INLINE void blend_strip(const int bands, const i64 task, const int part, const Grid *grid,
                        const Blend *rule, global const int *cells, global const int *starts,
                        global const int *modes, global const int *bases, global const float *guide,
                        global short *features) {
    Strip strip;
    if (!place_strip(&strip, grid, cells, rule->cell_count, task, part)) return;
    const int end = min(strip.y + STRIP_ROWS, strip.last[Y] + 1);
    for (int y = strip.y; y < end; y += BLEND_ROWS(bands)) {
        global short *top = features + row_number(grid, 0, y) * bands * grid->pitch + strip.x;
        Points held, *points = &held;
        points->y = y, points->x = strip.x;
        points->spacing = 1, points->rows = min(BLEND_ROWS(bands), end - y);
        EACH_BLEND_ROW(row) EACH_BAND(band) {
            global const short *values = top + ((i64)HELD_ROW(row) * bands + band) * grid->pitch;
            fetch_ahead(values + 4 * TILE);
            COLOUR_AT(row, band) = to_float(load_shorts(values));
        }
        blend_pixels(bands, points, grid, rule, starts, modes, bases, guide, top);
    }
}
