"""Builds nested segmentations by joining the pieces of mean shift's clusters, border by border."""
