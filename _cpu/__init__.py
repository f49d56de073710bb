"""Compiled code: the CPU's loops over pixels, and the graph primitives of both backends."""
