/* What the shared headers in cl/ are written in, for C. cl/lanes.cl is the twin for OpenCL.

   A vector is as wide as the instruction set of the build, and a team is one thread. */

#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#if defined(__SSE2__)
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
#define UNROLL_IF_BUILT_FOR_BANDS
#define UNROLL_ON_GPU
#define MAX_BANDS 256
#define TEAM_X 1
#define TEAM_Y 1
#define TEAM 1
#define MEMBER 0
#define UNSHARED restrict
#define global
#define local
#define fetch_ahead __builtin_prefetch

typedef int64_t i64;
typedef uint64_t u64;
typedef short vshort __attribute__((vector_size(2 * LANES)));
typedef int vint __attribute__((vector_size(4 * LANES)));
typedef unsigned vuint __attribute__((vector_size(4 * LANES)));
typedef float vfloat __attribute__((vector_size(4 * LANES)));
typedef i64 vlong __attribute__((vector_size(8 * LANES)));

#define ints(value) ((int)(value) - (vint){0})
#define floats(value) ((float)(value) - (vfloat){0})
#define to_float(v) __builtin_convertvector(v, vfloat)
#define to_int(v) __builtin_convertvector(v, vint)
#define to_uint(v) __builtin_convertvector(v, vuint)
#define to_long(v) __builtin_convertvector(v, vlong)
#define float_of_bits(v) ((vfloat)(v))
#define bits_of_float(v) ((vint)(v))
#define lowest_bit __builtin_ctzll
#define popcount __builtin_popcount
/* A value is cheaper to broadcast from memory than out of a vector. */
#define keep_in_memory(array) __asm__("" : "+m"(array))

INLINE vint load_lanes(const int *p) {
    vint v;
    memcpy(&v, p, sizeof v);
    return v;
}
INLINE void store_lanes(const vint v, int *p) { memcpy(p, &v, sizeof v); }
INLINE void store_shorts(const vint v, short *p) {
    const vshort narrow = __builtin_convertvector(v, vshort);
    memcpy(p, &narrow, sizeof narrow);
}

INLINE vfloat load_floats(const float *p) {
    vfloat v;
    memcpy(&v, p, sizeof v);
    return v;
}
INLINE void store_floats(const vfloat v, float *p) { memcpy(p, &v, sizeof v); }

static const int lane_numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
#define LANE load_lanes(lane_numbers)

INLINE vint choose(const vint mask, const vint yes, const vint no) {
    return (mask & yes) | (~mask & no);
}
INLINE vfloat choose_float(const vint mask, const vfloat yes, const vfloat no) {
    return (vfloat)choose(mask, (vint)yes, (vint)no);
}

/* Compilers make several instructions of these when they are written portably. */
#if LANES == 16
#define load_shorts(p) ((vint)_mm512_cvtepi16_epi32(_mm256_loadu_si256((const __m256i *)(p))))
#define lane_bits(mask) ((int)_mm512_movepi32_mask((__m512i)(mask)))
#define vmin(a, b) ((vint)_mm512_min_epi32((__m512i)(a), (__m512i)(b)))
#define vmax(a, b) ((vint)_mm512_max_epi32((__m512i)(a), (__m512i)(b)))
#define vmin_float _mm512_min_ps
#define vmax_float _mm512_max_ps
#define sum_of_ints(v) _mm512_reduce_add_epi32((__m512i)(v))
#define choose_if_less(a, b, yes, no) \
    ((vint)_mm512_mask_mov_epi32((__m512i)(no), _mm512_cmplt_ps_mask(a, b), (__m512i)(yes)))
#define zero_unless_both_less(v, a, b, c, d) \
    _mm512_maskz_mov_ps(                     \
        _mm512_mask_cmplt_ps_mask(_mm512_cmplt_ps_mask(a, floats(b)), c, floats(d)), v)
#elif LANES == 8
#define load_shorts(p) ((vint)_mm256_cvtepi16_epi32(_mm_loadu_si128((const __m128i *)(p))))
#define lane_bits(mask) _mm256_movemask_ps((__m256)(mask))
#define vmin(a, b) ((vint)_mm256_min_epi32((__m256i)(a), (__m256i)(b)))
#define vmax(a, b) ((vint)_mm256_max_epi32((__m256i)(a), (__m256i)(b)))
#define vmin_float _mm256_min_ps
#define vmax_float _mm256_max_ps
INLINE int sum_of_ints(const vint v) {
    __m128i sums = _mm_add_epi32(_mm256_castsi256_si128((__m256i)v),
                                 _mm256_extracti128_si256((__m256i)v, 1));
    sums = _mm_add_epi32(sums, _mm_shuffle_epi32(sums, _MM_SHUFFLE(1, 0, 3, 2)));
    return _mm_cvtsi128_si32(sums) + _mm_extract_epi32(sums, 1);
}
#else
INLINE vint load_shorts(const short *p) {
    vshort v;
    memcpy(&v, p, sizeof v);
    return to_int(v);
}
INLINE int lane_bits(const vint mask) {
#if defined(__SSE2__)
    return _mm_movemask_ps((__m128)mask);
#else
    const vint bits = mask & (vint){1, 2, 4, 8};
    return bits[0] | bits[1] | bits[2] | bits[3];
#endif
}
INLINE int sum_of_ints(const vint v) { return v[0] + v[1] + v[2] + v[3]; }
INLINE vint vmin(const vint a, const vint b) { return choose(a < b, a, b); }
INLINE vint vmax(const vint a, const vint b) { return choose(a > b, a, b); }
INLINE vfloat vmin_float(const vfloat a, const vfloat b) { return choose_float(a < b, a, b); }
INLINE vfloat vmax_float(const vfloat a, const vfloat b) { return choose_float(a > b, a, b); }
#endif

#ifndef choose_if_less
#define choose_if_less(a, b, yes, no) choose((a) < (b), yes, no)
#define zero_unless_both_less(v, a, b, c, d) ((vfloat)((vint)(v) & ((a) < (b)) & ((c) < (d))))
#endif

INLINE int min(const int a, const int b) { return a < b ? a : b; }
INLINE int max(const int a, const int b) { return a > b ? a : b; }

#define REDUCTION(name, type, vector, combined)        \
    INLINE type name(const vector v) {                 \
        type all = v[0];                               \
        for (int i = 1; i < LANES; i++) all = combined; \
        return all;                                    \
    }
REDUCTION(sum_of_lanes, i64, vlong, all + v[i])
REDUCTION(least_lane, int, vint, min(all, v[i]))
REDUCTION(greatest_lane, int, vint, max(all, v[i]))

/* Floats that are not negative are ordered as their bits, which compilers reduce in vectors. */
INLINE float least_float(const vfloat v) { return ((vfloat)ints(least_lane((vint)v)))[0]; }
INLINE float greatest_float(const vfloat v) { return ((vfloat)ints(greatest_lane((vint)v)))[0]; }

#define or_atomically(word, value) __atomic_fetch_or(word, value, __ATOMIC_RELAXED)
#define add_atomically(word, value) __atomic_fetch_add(word, value, __ATOMIC_RELAXED)
#define compare_and_swap __sync_val_compare_and_swap
#define peek(word) __atomic_load_n(word, __ATOMIC_RELAXED)

#define await_team()
#define pool(values, count, maxima, scratch) ((void)(scratch))

/* Calls a loop with a constant band count where there is a usual one, so that it unrolls. */
#define BY_BANDS(loop, bands, ...)            \
    ((bands) == 3   ? loop(3, __VA_ARGS__)    \
     : (bands) == 1 ? loop(1, __VA_ARGS__)    \
     : (bands) == 4 ? loop(4, __VA_ARGS__)    \
                    : loop(bands, __VA_ARGS__))
