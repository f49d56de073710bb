/* Finding and filling runs of equal labels. */

#include "lanes.h"

#define SCAN 64
#define FILL 16

/* A bit for each of the first `count` labels, up to SCAN, that ends a run. The last one does. */
INLINE u64 run_ends_among(const int *labels, const int count) {
    const int compared = min(count - 1, SCAN);
    u64 ends = count <= SCAN ? (u64)1 << (count - 1) : 0;
    int x = 0;
    for (; x + LANES <= compared; x += LANES)
        ends |= (u64)lane_bits(load_lanes(labels + x) != load_lanes(labels + x + 1)) << x;
    for (; x < compared; x++) ends |= (u64)(labels[x] != labels[x + 1]) << x;
    return ends;
}

/* May write up to FILL - 1 labels too many. */
INLINE void fill_run(int *labels, const int *end, const int label) {
    do {
        for (int x = 0; x < FILL; x += LANES) store_lanes(ints(label), labels + x);
        labels += FILL;
    } while (labels < end);
}

/* A bit for each of SCAN bytes, which are 0 or 1. */
INLINE u64 marks_among(const unsigned char *marks) {
    u64 bits = 0, eight;
    for (int x = 0; x < SCAN; x += 8) {
        memcpy(&eight, marks + x, 8);
        bits |= eight * 0x0102040810204080 >> 56 << x;
    }
    return bits;
}
