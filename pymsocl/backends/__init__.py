"""Runs the loops of cl/ on a device: on Cython with OpenMP, or on OpenCL."""
