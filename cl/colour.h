/* Features: an affine map of each pixel's levels, in fixed point. A task is a row.

   `transform` has a row for each band: three weights and an offset. Three bands mix; with any other
   count, each band takes only its own level, by the first weight. */

#define WEIGHT_BITS 15
#define TAPS(bands) ((bands) == 3 ? 3 : 1)
#define FIRST_TAP(bands, band) ((bands) == 3 ? 0 : (band))

INLINE void pad_row(const int bands, const Grid *grid, global short *features, global int *labels) {
    for (int x = grid->shape[X] + MEMBER; x < grid->pitch; x += TEAM) {
        for (int band = 0; band < bands; band++) features[band * grid->pitch + x] = ABSENT;
        labels[x] = NOTHING;
    }
}

/* For an image whose bytes are its levels. _cpu/levels.h reads any other. */
INLINE void make_features_row(const int bands, const i64 row, const Grid *grid,
                              global const unsigned char *UNSHARED image,
                              global const int *UNSHARED transform,
                              global short *UNSHARED features, global int *UNSHARED labels) {
    const int width = grid->shape[X], pitch = grid->pitch, taps = TAPS(bands);
    image += row * width * bands;
    features += row * bands * pitch;
    labels += row * pitch;
    for (int x = MEMBER; x < width; x += TEAM) {
        UNROLL
        for (int band = 0; band < bands; band++) {
            int sum = transform[4 * band + 3];
            UNROLL
            for (int tap = 0; tap < taps; tap++)
                sum += transform[4 * band + tap] *
                       image[(i64)x * bands + FIRST_TAP(bands, band) + tap];
            features[(i64)band * pitch + x] = (short)(sum >> WEIGHT_BITS);
        }
        labels[x] = OPEN;
    }
    pad_row(bands, grid, features, labels);
}
