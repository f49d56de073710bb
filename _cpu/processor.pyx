"""Tells which instruction sets this processor has, and whether the build has OpenMP."""

cdef extern from * nogil:
    """
    #if defined(__x86_64__)
    #define has_avx2() (__builtin_cpu_supports("avx2") != 0) /* GCC returns the feature's bit */
    #define has_avx512() (__builtin_cpu_supports("avx512bw") && \\
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    #else
    #define has_avx2() 0
    #define has_avx512() 0
    #endif

    #ifdef _OPENMP
    #include <omp.h>
    #define WITH_OPENMP 1
    #else
    #define WITH_OPENMP 0
    #endif

    /* Only GCC's OpenMP needs this, and has had it since version 9. */
    #if defined(_OPENMP) && !defined(__clang__) && __GNUC__ >= 9
    #define pause_openmp() omp_pause_resource_all(omp_pause_soft)
    #else
    #define pause_openmp() 0
    #endif
    """
    bint has_avx2()
    bint has_avx512()
    int pause_openmp()
    bint WITH_OPENMP

OPENMP = WITH_OPENMP


def instruction_sets():
    """The builds of the loops that run here, fastest first."""
    return ["avx512"] * has_avx512() + ["avx2"] * has_avx2() + ["baseline"]


def stop_threads():
    """End OpenMP's idle threads, which a forked child would wait for in vain."""
    pause_openmp()
