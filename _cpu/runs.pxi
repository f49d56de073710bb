from libc.stdint cimport uint64_t


cdef extern from "runs.h" nogil:
    enum:
        FILL
        MAX_BANDS
        SCAN
    void fetch_ahead(const void *)
    int lowest_bit(uint64_t)
    uint64_t run_ends_among(const int *, int)
    uint64_t marks_among(const unsigned char *)
    void fill_run(int *, const int *, int)
