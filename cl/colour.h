/* Features: an affine map of each pixel's bands, in fixed point. A task is a row. */

#define WEIGHT_BITS 15

INLINE void pad_row(const int bands, const Grid *grid, global short *features, global int *labels) {
    for (int x = grid->shape[X] + MEMBER; x < grid->pitch; x += TEAM) {
        for (int band = 0; band < bands; band++) features[band * grid->pitch + x] = ABSENT;
        labels[x] = NOTHING;
    }
}

/* `transform` has a row for each band: a weight for each channel, and then an offset. */
INLINE void make_features_row(const int bands, const i64 row, const Grid *grid,
                              global const unsigned char *UNSHARED image,
                              global const int *UNSHARED transform,
                              global short *UNSHARED features, global int *UNSHARED labels) {
    const int width = grid->shape[X], pitch = grid->pitch;
    image += row * width * bands;
    features += row * bands * pitch;
    labels += row * pitch;
    for (int x = MEMBER; x < width; x += TEAM) {
        UNROLL
        for (int band = 0; band < bands; band++) {
            global const int *weights = transform + band * (bands + 1);
            int sum = weights[bands];
            UNROLL
            for (int channel = 0; channel < bands; channel++)
                sum += weights[channel] * image[(i64)x * bands + channel];
            features[(i64)band * pitch + x] = (short)(sum >> WEIGHT_BITS);
        }
        labels[x] = OPEN;
    }
    pad_row(bands, grid, features, labels);
}
