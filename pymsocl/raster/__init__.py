"""Segments scenes of any size from file to file, in tiles. It needs the "raster" extra."""
