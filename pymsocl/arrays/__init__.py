"""Takes users' arrays in: their layout, their value range and their colour space."""
