"""Scenes of any size, from file to file, in tiles. Most of it needs the "raster" extra."""
