"""Varga and Karacs's parallel mean shift. `pipeline.mean_shift` has its five steps."""
