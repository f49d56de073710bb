/* Features of any image, on the host: a device may have no doubles, and a deep image is no smaller
   to upload than its features. Samples first become codes, in 256ths of a level. Whole levels
   then give exactly the features of cl/colour.h. */

#define CODE_BITS 8
#define NO_CODE (-(1 << 30)) /* for a sample that leaves its pixel out, such as NaN */
#define CODES_AT_ONCE 4096
/* Few enough for their scales to stay in the first cache, and yet whole vectors of pixels. */
#define PIXELS_AT_ONCE(channels) (16 * max(48 / (channels), 1))

typedef struct {
    int channels;        /* the bands, and then any that are ignored */
    int lowest, highest; /* codes */
    int tail;            /* so many codes at each end are a logarithm of the values beyond */
    int clips;           /* whether a pixel beyond the linear codes is kept, or left out */
} Reading;

#define TAIL_OCTAVES 28

/* A float's bits are its logarithm, with straight lines between the powers of 2. So the tail starts
   with the slope of the linear codes, halves it in each octave, and is exact on every machine. */
INLINE int tail_of(const double beyond, const int tail) {
    const float octave = (float)tail / TAIL_OCTAVES, limit = (float)(1 << TAIL_OCTAVES);
    float ratio = 1.0f + (float)beyond * (1.0f / (octave + 1e-6f));
    ratio = ratio < limit ? ratio : limit;
    int bits;
    memcpy(&bits, &ratio, sizeof(bits));
    return (int)((float)(bits - 0x3f800000) * (octave / (1 << 23)));
}

INLINE int code_of(const double sample, const double low, const double gain,
                   const Reading reading) {
    const int first = reading.lowest + reading.tail;
    const double code = (sample - low) * gain - first + 0.5;
    const double last = reading.highest - reading.tail - first + 0.5;
    double linear = code > 0.5 ? code : 0.5;
    linear = linear < last ? linear : last;
    const double beyond = __builtin_fabs(code - linear);
    const bool kept = (sample - sample == 0) & (reading.clips | (beyond < 0.5));
    const int further = tail_of(beyond, reading.tail);
    return (int)(kept ? linear : NO_CODE) + first + (code > linear ? further : -further);
}

/* From sRGB to L (up to 255), a and b (around 128). pymsocl/arrays/lab.py makes `tables`. */
#define GAMMA_STEPS 4081
INLINE void codes_to_lab(const int bands, const int channels, const int count, int *codes,
                         const int *tables) {
    const int *matrix = tables, *linear = tables + 9, *roots = linear + GAMMA_STEPS;
    for (int *pixel = codes; pixel < codes + count * channels; pixel += channels) {
        int light[3], root[3], least = 0;
        for (int i = 0; i < 3; i++) {
            least = min(least, pixel[i % bands]);
            light[i] = linear[(max(pixel[i % bands], 0) + 8) >> 4];
        }
        if (least < 0) continue;
        for (int i = 0; i < 3; i++) {
            const int *row = matrix + 3 * i;
            root[i] = roots[(row[0] * light[0] + row[1] * light[1] + row[2] * light[2]) >> 14];
        }
        pixel[0] = (int)(((i64)max(116 * root[1] - (16 << 16), 0) * 255 / 100) >> 8);
        if (bands == 1) continue;
        pixel[1] = (500 * (root[0] - root[1]) >> 8) + (128 << CODE_BITS);
        pixel[2] = (200 * (root[1] - root[2]) >> 8) + (128 << CODE_BITS);
    }
}

INLINE short mix(const int bands, const int band, const int *pixel, const int *transform) {
    int whole = transform[4 * band + 3], parts = 0;
    const int taps = TAPS(bands);
    UNROLL
    for (int tap = 0; tap < taps; tap++) {
        const int code = pixel[FIRST_TAP(bands, band) + tap], weight = transform[4 * band + tap];
        whole += (unsigned)weight * (code >> CODE_BITS);
        parts += weight * (code & ((1 << CODE_BITS) - 1));
    }
    return (short)((whole + (parts >> CODE_BITS)) >> WEIGHT_BITS);
}

/* `labels` comes as OPEN or NOTHING by the mask. Returns how many pixels are left out. */
INLINE int mix_codes(const int bands, const int channels, const int count, const i64 pitch,
                     const int lowest, const int *UNSHARED codes, const int *UNSHARED transform,
                     short *UNSHARED features, int *UNSHARED labels) {
    int present = 0;
    for (i64 x = 0; x < count; x++) {
        int least = lowest;
        UNROLL
        for (int band = 0; band < bands; band++) least = min(least, codes[x * channels + band]);
        labels[x] = least < lowest ? NOTHING : labels[x];
        present -= labels[x];
    }
    if (bands == 3) {
#pragma GCC ivdep
        for (i64 x = 0; x < count; x++) {
            UNROLL
            for (int band = 0; band < 3; band++) {
                const short feature = mix(3, band, codes + x * channels, transform);
                features[band * pitch + x] = labels[x] ? feature : ABSENT;
            }
        }
    } else
        for (int band = 0; band < bands; band++)
            for (i64 x = 0; x < count; x++) {
                const short feature = mix(bands, band, codes + x * channels, transform);
                features[band * pitch + x] = labels[x] ? feature : ABSENT;
            }
    return count - present;
}

__attribute__((noinline)) /* one copy for all types of sample */
static int features_of_codes(const Grid *grid, const Reading reading, const int count, int *codes,
                             const int *lab, const int *transform, short *features, int *labels) {
    const int bands = grid->bands, channels = reading.channels;
    if (lab) BY_BANDS(codes_to_lab, bands, channels, count, codes, lab);
#define MIX(b, c) \
    mix_codes(b, c, count, grid->pitch, reading.lowest, codes, transform, features, labels)
    return bands == 3        ? (channels == 3 ? MIX(3, 3) : MIX(3, 4))
           : channels == 1   ? MIX(1, 1)
           : channels == 4   ? MIX(4, 4)
                             : MIX(bands, channels);
}
