"""The loops over pixels and samples: OpenCL C sources, whose headers the CPU backend shares."""
