"""Cityscapes: label PNGs, polygons and camera files."""
