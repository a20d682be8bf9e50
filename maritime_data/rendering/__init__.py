"""Cutting donors out, settling how each paste looks, drawing `Paste` records, and taking them out again."""

from .appearance import Appearance
from .cutting import cut_donor, cut_png
from .drawing import as_stored, draw_again, redraw, render, undo, unpasted
from .layer import extent_of, silhouette
from .negatives import NEGATIVE_KINDS, Sea, mine_distractors, plan_negatives
from .pasted import PastedFrame
from .resize import resized

__all__ = [
    "NEGATIVE_KINDS",
    "Appearance",
    "PastedFrame",
    "Sea",
    "as_stored",
    "cut_donor",
    "cut_png",
    "draw_again",
    "extent_of",
    "mine_distractors",
    "plan_negatives",
    "redraw",
    "render",
    "resized",
    "silhouette",
    "undo",
    "unpasted",
]
