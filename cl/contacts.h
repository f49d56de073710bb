/* What merging needs from the pixels: the size of each cluster, and which clusters touch
   (criterion C1 of Varga and Karacs: 8 neighbours, or 26 in a volume).
   A task is a box in one slice. */

#define BOX_HEIGHT 8
#define BOX_WIDTH 512

/* A set of label pairs. With few clusters it is a matrix of bits, with `matrix_pitch` words in a
   row. Otherwise it is a hash table with `slots_per_cluster` slots for each label, where a pair
   lives among its lower label's slots if it can, and empty slots hold (0, 0). */
typedef struct {
    int matrix_pitch;
    int clusters;
    int slots_per_cluster; /* a power of two */
} PairSet;

/* Puts `value` in a word that holds 0, and gives what the word holds afterwards. */
INLINE int claim(global int *word, const int value) {
    int before = peek(word);
    if (!before) before = compare_and_swap(word, 0, value);
    return before ? before : value;
}

INLINE void mark_pair(const PairSet *set, global int *pairs, const int low, const int high) {
    global int *word = pairs + low * set->matrix_pitch + (high >> 5);
    const int bit = (int)(1u << (high & 31));
    if (!(peek(word) & bit)) or_atomically(word, bit);
}

#define NEARBY_PROBES 6
#define MAX_PROBES 64

/* Each word of a slot is claimed on its own, as not every device has 64-bit atomics. */
INLINE void insert_pair(const PairSet *set, global int *pairs, global int *overflow, const int low,
                        const int high) {
    const unsigned first = scramble(high), places = set->slots_per_cluster - 1;
    i64 home = low;
    for (unsigned probe = 0; probe < MAX_PROBES; probe++) {
        if (probe >= NEARBY_PROBES) home = (u64)scramble(first + probe + low) * set->clusters >> 32;
        global int *slot = pairs + 2 * (home * set->slots_per_cluster + ((first + probe) & places));
        if (claim(slot, low) == low && claim(slot + 1, high) == high) return;
    }
    claim(overflow, 1);
}

/* Sizes are summed from the ends of vertical runs. A CPU gathers them privately first. */
#define TALLIES (LANES > 1 ? 256 : 1)
typedef struct {
    int label;
    unsigned count;
} Tally;

INLINE void add_size(Tally *tallies, global unsigned *sizes, const int label, const int count) {
    Tally *tally = tallies + label % (unsigned)TALLIES;
    if (tally->label != label) {
        if (tally->count) add_atomically(sizes + tally->label, tally->count);
        tally->label = label, tally->count = 0;
    }
    tally->count += count;
}

/* Lists the lanes of (a, b) that are `wanted` as the `batch`th LANES of `low` and `high`. */
INLINE u64 list_pairs(const vint a, const vint b, const vint wanted, const int batch, int *low,
                      int *high) {
    const vint lower = vmin(a, b);
    store_lanes(lower, low + batch * LANES);
    store_lanes(vmax(a, b), high + batch * LANES);
    return (u64)lane_bits(wanted & (a != b) & (lower > NOTHING)) << batch * LANES;
}

INLINE void add_pairs(const PairSet *set, global int *pairs, global int *overflow, u64 listed,
                      const int *low, const int *high) {
    if (set->matrix_pitch)
        for (; listed; listed &= listed - 1)
            mark_pair(set, pairs, low[lowest_bit(listed)], high[lowest_bit(listed)]);
    for (; listed; listed &= listed - 1)
        insert_pair(set, pairs, overflow, low[lowest_bit(listed)], high[lowest_bit(listed)]);
}

INLINE void find_contacts_in_box(const i64 task, const Grid *grid, const PairSet *set,
                                 global const int *labels, global unsigned *sizes,
                                 global int *pairs, global int *overflow) {
    const int height = grid->shape[Y], width = grid->shape[X], pitch = grid->pitch;
    const int across = (width + BOX_WIDTH - 1) / BOX_WIDTH;
    const int down = (height + BOX_HEIGHT - 1) / BOX_HEIGHT;
    const int left = (int)(task % across) * BOX_WIDTH, right = min(left + BOX_WIDTH, width);
    const int top = (int)(task / across % down) * BOX_HEIGHT, z = (int)(task / across / down);
    if (!set->matrix_pitch && claim(overflow, 0)) return; /* the host will try a larger table */
    Tally tallies[TALLIES];
    for (int i = 0; i < TALLIES; i++) tallies[i].label = NOTHING, tallies[i].count = 0;
    int low[4 * LANES], high[4 * LANES];

    for (int y = top + MEMBER / TEAM_X; y < min(top + BOX_HEIGHT, height); y += TEAM_Y)
        for (int x = left + MEMBER % TEAM_X * LANES; x < right; x += TEAM_X * LANES) {
            /* a b
               c d */
            global const int *at = labels + row_number(grid, z, y) * pitch + x;
            const bool last = y + 1 == height;
            const vint a = load_lanes(at), b = load_lanes(at + 1);
            const vint c = last ? ints(NOTHING) : load_lanes(at + pitch);
            const vint d = last ? ints(NOTHING) : load_lanes(at + pitch + 1);
            fetch_ahead(at + 2 * pitch);
            if (lane_bits((a != b) | (a != c) | (a != d))) {
                for (unsigned ends = lane_bits(a != c); ends; ends &= ends - 1) {
                    add_size(tallies, sizes, at[lowest_bit(ends)], y + 1);
                    if (!last) add_size(tallies, sizes, at[pitch + lowest_bit(ends)], -y - 1);
                }
                /* A pair that a neighbouring square also has is left to it. */
                const u64 listed =
                    list_pairs(a, b, (a != c) | (b != d), 0, low, high) |
                    list_pairs(a, c, (a != b) | (c != d), 1, low, high) |
                    list_pairs(a, d, (b != a) & (b != d) & (c != a) & (c != d), 2, low, high) |
                    list_pairs(b, c, (a != b) & (a != c) & (d != b) & (d != c), 3, low, high);
                add_pairs(set, pairs, overflow, listed, low, high);
            }
            if (z + 1 == grid->shape[Z]) continue;
            for (int near_y = max(y - 1, 0); near_y <= min(y + 1, height - 1); near_y++) {
                global const int *behind = labels + row_number(grid, z + 1, near_y) * pitch + x;
                const vint all = ints(-1);
                const u64 listed = list_pairs(a, load_lanes(behind - 1), all, 0, low, high) |
                                   list_pairs(a, load_lanes(behind), all, 1, low, high) |
                                   list_pairs(a, load_lanes(behind + 1), all, 2, low, high);
                add_pairs(set, pairs, overflow, listed, low, high);
            }
        }
    for (int i = 0; i < TALLIES; i++)
        if (tallies[i].count) add_atomically(sizes + tallies[i].label, tallies[i].count);
}
