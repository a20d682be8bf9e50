"""COCO instances: polygons, run lengths and crowds."""
