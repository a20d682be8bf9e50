"""Scores of boxes and masks, paired intervals between models, and their page. Nothing here needs torch."""

from .boxes import Boxes
from .comparing import compare
from .counting import Segmentation, count_image
from .curves import FOUND, OBJECT_AP, PIXEL_AP
from .findings import Findings
from .intervals import Difference
from .scores import Scores

__all__ = [
    "FOUND",
    "OBJECT_AP",
    "PIXEL_AP",
    "Boxes",
    "Difference",
    "Findings",
    "Scores",
    "Segmentation",
    "compare",
    "count_image",
]
