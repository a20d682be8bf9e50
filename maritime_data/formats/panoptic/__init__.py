"""COCO panoptic: a PNG of segment ids for each image."""
