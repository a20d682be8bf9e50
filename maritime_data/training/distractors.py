"""Real things that look like small objects and are none, such as glints, for crops to lie over."""

from __future__ import annotations

import cv2
import numpy as np

from ..dataset import Box, ClassTable, Sample
from ..dataset.boxes import grow, window
from ..dataset.regions import with_open_stuff
from ..scoring.masks import grown
from .data import TrainingSet
from .order import Place

FINE, COARSE = 1.5, 6.0
"""Deviations in pixels of the two blurs whose difference answers to a blob."""
CLEAR = 8
"""Pixels that a distractor keeps from any object, shore or unknown pixel."""
LEAST_CONTRAST = 12
"""Grey levels."""
MOST = 8
"""In one image, so that no single frame of glitter takes every crop."""
MOST_IMAGES = 2000


def find_blobs(sample: Sample, classes: ClassTable, scale: float = 1.0) -> list[tuple[float, Box]]:
    """The most blob-like spots at `scale`, with their contrast: on water, or else in the background."""
    mask = with_open_stuff(sample, classes).mask
    if (taken := ~np.isin(mask, classes.ids_with_role("water"))).all():
        taken = ~np.isin(mask, classes.ids_with_role("background"))
    for item in sample.objects:
        taken[window(item.box)] |= classes[item.label].kind != "stuff"
    size = max(1, round(sample.width * scale)), max(1, round(sample.height * scale))
    grey = cv2.resize(cv2.cvtColor(sample.image, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
    fine, coarse = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (FINE, COARSE))
    contrast = cv2.absdiff(fine, coarse)
    contrast[grown(cv2.resize(taken.view(np.uint8), size) > 0, CLEAR)] = 0
    found = []
    for _ in range(MOST):
        _, peak, _, (x, y) = cv2.minMaxLoc(contrast)
        if peak < LEAST_CONTRAST:
            break
        contrast[window(grow((x, y, x + 1, y + 1), 2 * CLEAR, *size))] = 0
        x, y = int(x / scale), int(y / scale)
        found.append((peak, (x, y, x + 1, y + 1)))
    return found


def mine_distractors(data: TrainingSet) -> list[Place]:
    """Blobs from the images that label every thing class. One of twice the contrast is listed four times."""
    things = [entry.id for entry in data.classes if entry.kind != "stuff"]
    places: list[Place] = []
    if not data.dataset.classes.ids_with_role("water", "background"):
        return places
    for index in range(0, len(data), 1 + len(data) // MOST_IMAGES):
        if not data.maybe(index)[things].any():
            sample = data.original(index)
            scale = min(1.0, data.views.scale_for(sample.width, sample.height))
            for contrast, box in find_blobs(sample, data.dataset.classes, scale):
                places += [(index, box)] * round((contrast / LEAST_CONTRAST) ** 2)
    return places
