/* The anisotropic kernels of Wang, Thiesson, Xu and Cohen: an ellipsoid and a range bandwidth for
   each sample of a density. Offsets d are in bandwidths, z = |colour offset|^2 / hr^2, and p is 2
   in an image and 3 in a volume. From H = I, twice, over the samples with d' H^-1 d < 1 and z < 1:

       H <- (p + 2) (sum (1 - z) d d' / sum (1 - z) + a sample's own spread),

   with its eigenvalues clamped. Then, with H = lambda D A D' and det A = 1, all of A but its
   largest entry shrink, and lambda and hr^2 grow by the factor r that this takes from det A.

   Each lane has a sample of its own, and sums floats as in dense.h. */

/* The planes after the bands: hr^2, the largest eigenvalue, and the terms of d' H^-1 d for d in
   samples. */
#define RANGE2 0
#define LONGEST2 1
#define XX 2
#define XY 3
#define YY 4
#define XZ 5 /* this and the rest only in a volume */
#define YZ 6
#define ZZ 7
#define KERNEL_PLANES 8
#define IS_VOLUME(density) ((density)->shape[Z] > 1)
#define EACH_KERNEL_PLANE(density, plane)                            \
    UNROLL for (int plane = 0; plane < KERNEL_PLANES; plane++)       \
        if (plane >= XZ && !IS_VOLUME(density)) continue; else

#define FIT_RUN 128 /* a task is so many samples of a row */
#define JACOBI_SWEEPS 4

typedef struct {
    int bands;
    float scale[AXES];  /* bandwidths per sample */
    float length[AXES]; /* samples per bandwidth */
    float range2;
    float shortest2, longest2; /* the clamps of an eigenvalue, in the passes */
    float size2;               /* the user's scale, squared */
    float eccentricity;
    float static_share; /* alpha; 1 outside video */
    float most_growth;  /* of hr^2, as a power of 2 */
    float tie;          /* 1 if hr follows the kernel, else 0 */
} Fitting;

/* d' H^-1 d, which is below 1 inside the kernel. */
INLINE vfloat reach2(const Density *density, const vfloat *terms, const vfloat dz, const vfloat dy,
                     const vfloat dx) {
    const vfloat flat = (terms[XX] * dx + terms[XY] * dy) * dx + terms[YY] * SQUARE(dy);
    return IS_VOLUME(density) ? flat + (terms[XZ] * dx + terms[YZ] * dy + terms[ZZ] * dz) * dz
                              : flat;
}

/* To base 2, within a few millionths. A device's own powers, roots and quotients may differ. */
INLINE vfloat logarithm(const vfloat value) {
    const vint exponent = (bits_of_float(value) - 0x3f3504f3) >> 23; /* from the root of 1/2 */
    const vfloat x = float_of_bits(bits_of_float(value) - exponent * (1 << 23)) - 1.0f;
    const vfloat high = -0.35920281f + x * (0.29826309f + x * (-0.27093835f + x * 0.16518192f));
    return to_float(exponent) + x * (1.442701f + x * (-0.72136842f + x * (0.48040209f + x * high)));
}
INLINE vfloat power(const vfloat exponent) {
    const vint biased = to_int(exponent + 127.5f);
    const vfloat x = exponent - to_float(biased - 127);
    const vfloat high = 0.055503272f + x * (0.0096721903f + x * 0.0013400451f);
    return float_of_bits(biased << 23) * (1.0f + x * (0.69314721f + x * (0.24022228f + x * high)));
}
#define raised(value, exponent) power(logarithm(value) * (exponent))

INLINE vfloat magnitude(const vfloat v) { return float_of_bits(bits_of_float(v) & 0x7fffffff); }

INLINE vfloat clamped(const vfloat v, const float low, const float high) {
    return choose_float(v < low, floats(low), vmin_float(v, floats(high)));
}

/* The upper triangle of a symmetric matrix. */
#define ENTRY(matrix, a, b) (matrix)[(a) < (b) ? (a) : (b)][(a) < (b) ? (b) : (a)]

/* Jacobi's rotation, which clears the entry (a, b). */
INLINE void rotate_axes(vfloat matrix[AXES][AXES], vfloat axes[AXES][AXES], const int a,
                        const int b) {
    const vfloat trace = matrix[a][a] + matrix[b][b], gap = (matrix[b][b] - matrix[a][a]) * 0.5f;
    const vfloat entry =
        choose_float(magnitude(matrix[a][b]) > trace * 1e-6f, matrix[a][b], floats(0.0f));
    const vfloat root = raised(SQUARE(gap) + SQUARE(entry) + 1e-30f, 0.5f);
    const vfloat tangent =
        choose_float(gap < 0.0f, -entry, entry) * raised(magnitude(gap) + root, -1.0f);
    const vfloat cosine = raised(1.0f + SQUARE(tangent), -0.5f), sine = tangent * cosine;
    matrix[a][a] -= tangent * entry, matrix[b][b] += tangent * entry, matrix[a][b] = floats(0.0f);
    const int c = AXES - a - b;
    const vfloat to_a = ENTRY(matrix, a, c), to_b = ENTRY(matrix, b, c);
    ENTRY(matrix, a, c) = cosine * to_a - sine * to_b;
    ENTRY(matrix, b, c) = sine * to_a + cosine * to_b;
    UNROLL
    for (int i = 0; i < AXES; i++) {
        const vfloat of_a = axes[a][i], of_b = axes[b][i];
        axes[a][i] = cosine * of_a - sine * of_b, axes[b][i] = sine * of_a + cosine * of_b;
    }
}

/* Leaves the eigenvalues on the diagonal, and the eigenvectors in the rows of `axes`. */
INLINE void decompose(const Density *density, vfloat matrix[AXES][AXES], vfloat axes[AXES][AXES]) {
    UNROLL
    for (int i = 0; i < AXES * AXES; i++) axes[i / AXES][i % AXES] = floats(i / AXES == i % AXES);
    for (int sweep = 0; sweep < JACOBI_SWEEPS; sweep++) {
        rotate_axes(matrix, axes, Y, X);
        if (!IS_VOLUME(density)) break;
        rotate_axes(matrix, axes, Z, Y);
        rotate_axes(matrix, axes, Z, X);
    }
}

/* The terms of the kernel whose eigenvalues have these logarithms. */
INLINE void compose(const Fitting *fitting, const vfloat *logs, vfloat axes[AXES][AXES],
                    vfloat *terms) {
    UNROLL
    for (int plane = XX; plane < KERNEL_PLANES; plane++) terms[plane] = floats(0.0f);
    UNROLL
    for (int i = 0; i < AXES; i++) {
        const vfloat inverse = power(-logs[i]), z = axes[i][Z] * fitting->scale[Z];
        const vfloat y = axes[i][Y] * fitting->scale[Y], x = axes[i][X] * fitting->scale[X];
        terms[XX] += inverse * x * x, terms[XY] += 2.0f * inverse * x * y;
        terms[YY] += inverse * y * y, terms[XZ] += 2.0f * inverse * x * z;
        terms[ZZ] += inverse * z * z, terms[YZ] += 2.0f * inverse * y * z;
    }
}

/* One pass: the next H of the LANES samples from (z, y, x), whose kernels reach no farther than
   `reach` samples. */
INLINE void estimate(const int bands, const Density *density, const Fitting *fitting,
                     global const float *samples, const int z, const int y, const int x,
                     const vfloat *terms, const int *reach, vfloat matrix[AXES][AXES]) {
    const i64 pitch = density->pitch;
    vfloat colour[MAX_BANDS], weights = floats(0.0f);
    UNROLL
    for (int band = 0; band < bands; band++)
        colour[band] = load_floats(samples + sample_at(density, z, y, x) + band * pitch);
    UNROLL
    for (int i = 0; i < AXES * AXES; i++) matrix[i / AXES][i % AXES] = floats(0.0f);
    for (int at_z = max(z - reach[Z], 0); at_z <= min(z + reach[Z], density->shape[Z] - 1); at_z++)
        for (int at_y = max(y - reach[Y], 0); at_y <= min(y + reach[Y], density->shape[Y] - 1);
             at_y++) {
            const float dz = (float)(at_z - z), dy = (float)(at_y - y);
            const vfloat slope = terms[XY] * dy + terms[XZ] * dz;
            const vfloat rest = (terms[YY] * dy + terms[YZ] * dz) * dy + terms[ZZ] * SQUARE(dz);
            /* No point of the row is inside, with room for rounding. */
            if (!lane_bits(4.0f * terms[XX] * (rest - 1.02f) < SQUARE(slope))) continue;
            vfloat sum = floats(0.0f), first_moment = sum, second_moment = sum;
            vfloat dx = floats(-reach[X]);
            global const float *sample = samples + sample_at(density, at_z, at_y, x - reach[X]);
            for (int left = 2 * reach[X]; left >= 0; left--, sample++, dx += 1.0f) {
                vfloat room = floats(fitting->range2);
                UNROLL
                for (int band = 0; band < bands; band++)
                    room -= SQUARE(load_floats(sample + band * pitch) - colour[band]);
                const vfloat weight = zero_unless_both_less(
                    room, (terms[XX] * dx + slope) * dx + rest, 1.0f, -room, 0.0f);
                const vfloat moment = weight * dx;
                sum += weight, first_moment += moment, second_moment += moment * dx;
            }
            weights += sum;
            matrix[X][X] += second_moment;
            matrix[Y][X] += first_moment * dy, matrix[Z][X] += first_moment * dz;
            matrix[Y][Y] += sum * SQUARE(dy), matrix[Z][Z] += sum * SQUARE(dz);
            matrix[Z][Y] += sum * (dz * dy);
        }
    const vfloat share = raised(weights, -1.0f);
    const float factor = IS_VOLUME(density) ? 5.0f : 4.0f;
    UNROLL
    for (int i = 0; i < AXES * AXES; i++) {
        const int a = i / AXES, b = i % AXES;
        const float unit = factor * fitting->scale[a] * fitting->scale[b];
        if (a <= b) matrix[a][b] = (matrix[a][b] * share + (a == b ? 1.0f / 12 : 0.0f)) * unit;
    }
}

/* Changes the logarithms of the eigenvalues, and gives that of r. */
INLINE vfloat modulate(const Density *density, const Fitting *fitting, vfloat *logs,
                       vfloat axes[AXES][AXES]) {
    const bool volume = IS_VOLUME(density);
    const vfloat mean =
        volume ? (logs[Z] + logs[Y] + logs[X]) * (1.0f / 3) : (logs[Y] + logs[X]) * 0.5f;
    vint longest[AXES];
    longest[Z] = volume ? (logs[Z] >= logs[Y]) & (logs[Z] >= logs[X]) : ints(0);
    longest[Y] = (longest[Z] == 0) & (logs[Y] >= logs[X]);
    longest[X] = (longest[Z] | longest[Y]) == 0;
    vfloat in_time = floats(0.0f);
    UNROLL
    for (int i = 0; i < AXES; i++) in_time += choose_float(longest[i], axes[i][Z], floats(0.0f));
    const vfloat stillness = logarithm(1.0f - (1.0f - fitting->static_share) * SQUARE(in_time));
    vfloat growth = floats(0.0f);
    UNROLL
    for (int i = 0; i < AXES; i++) {
        const vfloat thinning = magnitude(logs[i] - mean) * (fitting->eccentricity - 1.0f);
        const vfloat loss = choose_float(longest[i], floats(0.0f), thinning - stillness);
        if (i != Z || volume) logs[i] -= loss, growth += loss;
    }
    growth = growth * (volume ? 1.0f / 3 : 1.0f) + logarithm(floats(fitting->size2));
    UNROLL
    for (int i = 0; i < AXES; i++)
        logs[i] = logarithm(clamped(power(logs[i] + growth), fitting->shortest2,
                                    fitting->longest2 * fitting->size2));
    return growth;
}

INLINE void fit_kernels_in_run(const int bands, const i64 task, const Density *density,
                               const Fitting *fitting, global float *samples) {
    const int runs = (density->shape[X] + FIT_RUN - 1) / FIT_RUN, row = (int)(task / runs);
    const int z = row / density->shape[Y], y = row % density->shape[Y];
    const int left = (int)(task % runs) * FIT_RUN, end = min(left + FIT_RUN, density->shape[X]);
    for (int x = left + MEMBER * LANES; x < end; x += TEAM * LANES) {
        vfloat matrix[AXES][AXES], axes[AXES][AXES], terms[KERNEL_PLANES], logs[AXES];
        UNROLL
        for (int i = 0; i < AXES * AXES; i++) {
            axes[i / AXES][i % AXES] = floats(i / AXES == i % AXES);
            logs[i / AXES] = floats(0.0f);
        }
        for (int pass = 0; pass < 2; pass++) {
            int reach[AXES];
            UNROLL
            for (int axis = 0; axis < AXES; axis++) {
                vfloat extent2 = floats(0.0f);
                UNROLL
                for (int i = 0; i < AXES; i++) extent2 += power(logs[i]) * SQUARE(axes[i][axis]);
                const vfloat extent = raised(extent2, 0.5f) * (fitting->length[axis] * 1.01f);
                reach[axis] = greatest_lane(to_int(extent));
            }
            reach[X] = min(reach[X], density->margin);
            compose(fitting, logs, axes, terms);
            estimate(bands, density, fitting, samples, z, y, x, terms, reach, matrix);
            decompose(density, matrix, axes);
            UNROLL
            for (int i = 0; i < AXES; i++)
                logs[i] = logarithm(clamped(matrix[i][i], fitting->shortest2, fitting->longest2));
        }
        const vfloat growth = modulate(density, fitting, logs, axes);
        compose(fitting, logs, axes, terms);
        const vfloat in_plane = choose_float(logs[Y] < logs[X], logs[X], logs[Y]);
        const vint deeper = IS_VOLUME(density) ? in_plane < logs[Z] : ints(0);
        terms[LONGEST2] = power(choose_float(deeper, logs[Z], in_plane));
        terms[RANGE2] = fitting->range2 *
                        power(vmin_float(growth, floats(fitting->most_growth)) * fitting->tie);
        global float *sample = samples + sample_at(density, z, y, x);
        EACH_KERNEL_PLANE(density, plane)
            store_floats(terms[plane], sample + (i64)(bands + plane) * density->pitch);
    }
}
