"""The OpenCL backend. Only `backend` and `staging` import pyopencl, and only when first used."""
