"""The loops of loops.pxi, as setup.py builds them for AVX-512."""

include "loops.pxi"
