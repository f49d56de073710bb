"""Segments a video in windows of frames, and tracks its regions from frame to frame."""
