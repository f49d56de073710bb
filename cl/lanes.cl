/* What the shared headers are written in, for OpenCL. _cpu/lanes.h is the twin for C.

   Build constants:
     BANDS           feature bands
     LANES           16 on CPU devices, where a work-item holds a row of pixels in a vector;
                     1 on GPUs, where it holds one pixel
     TEAM_X, TEAM_Y  the work-items that share one task, as columns and rows; powers of two,
                     and 1 on CPU devices
     SEEK_ONLY       1 to build only `seek`, for groups too large for the other loops */

#pragma OPENCL FP_CONTRACT OFF

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define UNROLL_IF_BUILT_FOR_BANDS UNROLL
#define MAX_BANDS BANDS
#define TEAM (TEAM_X * TEAM_Y)
#define MEMBER ((int)get_local_id(0))
#define UNSHARED /* kernels say `restrict` themselves: Oclgrind cannot inline it */
#define fetch_ahead(address)
#define keep_in_memory(array)

typedef long i64;
typedef ulong u64;

#if LANES == 1

#define UNROLL_ON_GPU UNROLL
typedef int vint;
typedef uint vuint;
typedef float vfloat;
typedef long vlong;
#define LANE 0
#define load_shorts(p) ((int)*(p))
#define store_shorts(v, p) (*(p) = (short)(v))
#define load_lanes(p) (*(p))
#define store_lanes(v, p) (*(p) = (v))
#define to_float(v) ((float)(v))
#define to_int(v) ((int)(v))
#define to_uint(v) ((uint)(v))
#define to_long(v) ((long)(v))
#define lane_bits(mask) ((mask) != 0)
#define sum_of_lanes(v) (v)
#define sum_of_ints(v) (v)
#define least_lane(v) (v)
#define least_float(v) (v)
#define greatest_lane(v) (v)
#define greatest_float(v) (v)
#define float_of_bits as_float
#define bits_of_float as_int

#else

#define UNROLL_ON_GPU
typedef int16 vint;
typedef uint16 vuint;
typedef float16 vfloat;
typedef long16 vlong;
#define LANE ((int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15))
#define load_shorts(p) convert_int16(vload16(0, p))
#define store_shorts(v, p) vstore16(convert_short16(v), 0, p)
#define load_lanes(p) vload16(0, p)
#define store_lanes(v, p) vstore16(v, 0, p)
#define to_float convert_float16
#define to_int convert_int16
#define to_uint convert_uint16
#define to_long convert_long16
#define float_of_bits as_float16
#define bits_of_float as_int16

#define ADD(a, b) ((a) + (b))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define REDUCTION(name, type, combine)                  \
    INLINE type name(const type##16 v) {                \
        const type##8 eight = combine(v.lo, v.hi);      \
        const type##4 four = combine(eight.lo, eight.hi); \
        const type##2 two = combine(four.lo, four.hi);  \
        return combine(two.lo, two.hi);                 \
    }
REDUCTION(sum_of_lanes, long, ADD)
REDUCTION(sum_of_ints, int, ADD)
REDUCTION(least_lane, int, LESSER)
REDUCTION(least_float, float, LESSER)
REDUCTION(greatest_lane, int, GREATER)
REDUCTION(greatest_float, float, GREATER)
#define lane_bits(mask) sum_of_ints((mask) & ((int16)(1) << LANE))

#endif

#define ints(value) ((vint)(value))
#define floats(value) ((vfloat)(value))
#define choose(mask, yes, no) ((mask) ? (yes) : (no))
#define choose_float choose
#define choose_if_less(a, b, yes, no) ((a) < (b) ? (yes) : (no))
#define zero_unless_both_less(v, a, b, c, d) (((a) < (b)) & ((c) < (d)) ? (v) : floats(0.0f))
#define load_floats load_lanes
#define store_floats store_lanes
#define lowest_bit(bits) ((int)popcount(((bits) & -(bits)) - 1))

INLINE vint vmin(const vint a, const vint b) { return a < b ? a : b; }
INLINE vint vmax(const vint a, const vint b) { return a > b ? a : b; }
INLINE vfloat vmin_float(const vfloat a, const vfloat b) { return a < b ? a : b; }
INLINE vfloat vmax_float(const vfloat a, const vfloat b) { return a > b ? a : b; }

#define or_atomically atomic_or
#define add_atomically atomic_add
#define compare_and_swap atomic_cmpxchg
/* A word whose bits are only ever set, perhaps without the latest of them. On a CPU that spares
   a lock. On a GPU a plain read would be a race, so it gives none. */
#define peek(word) (LANES > 1 ? *(volatile global int *)(word) : 0)

#define await_team() \
    if (TEAM > 1) barrier(CLK_GLOBAL_MEM_FENCE)

/* In at most 16 KiB of local memory. */
#define POOLED_AT_ONCE (TEAM > 256 ? 4 : TEAM > 8 ? 8 : TEAM)

/* Leaves every member with the team's sums, or maxima, of `values`. */
INLINE void pool(i64 *values, const int count, const bool maxima, local i64 *scratch) {
#if TEAM > 1
    UNROLL
    for (int first = 0; first < count; first += POOLED_AT_ONCE) {
        const int batch = min(POOLED_AT_ONCE, count - first);
        UNROLL
        for (int i = 0; i < batch; i++) scratch[i * TEAM + MEMBER] = values[first + i];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int before = TEAM; before > 1; before /= POOLED_AT_ONCE) {
            const int after = before > POOLED_AT_ONCE ? before / POOLED_AT_ONCE : 1;
            if (MEMBER < batch * after) {
                local i64 *parts = scratch + MEMBER / after * TEAM + MEMBER % after;
                i64 all = parts[0];
                for (int part = after; part < before; part += after)
                    all = maxima ? max(all, parts[part]) : all + parts[part];
                parts[0] = all;
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        UNROLL
        for (int i = 0; i < batch; i++) values[first + i] = scratch[i * TEAM];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#endif
}
