"""Pretrained networks that find masks, surfaces and likeness. They need the `vision` extra.

Importing this package imports no torch. Networks run in the calling process, never in forked workers. On a
cluster, each worker loads them once.
"""

from ..jobs.results import ResultCache, image_key
from .embedders import ImageEmbedder, image_embedder
from .runtime import SWITCH, device, loading, vision_enabled, vision_remedy

__all__ = [
    "SWITCH",
    "ImageEmbedder",
    "ResultCache",
    "device",
    "image_embedder",
    "image_key",
    "loading",
    "vision_enabled",
    "vision_remedy",
]
