"""The loops of loops.pxi, as setup.py builds them for AVX2."""

include "loops.pxi"
