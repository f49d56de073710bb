"""The loops of loops.pxi, as setup.py builds them for any processor."""

include "loops.pxi"
