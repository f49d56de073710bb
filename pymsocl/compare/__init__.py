"""Times each device against the CPU, and compares their labels."""
