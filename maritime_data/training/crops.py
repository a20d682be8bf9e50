"""The random crop and colour jitter. Their draws never depend on pastes, so paired runs see alike."""

from __future__ import annotations

import math
from collections.abc import Callable

import cv2
import numpy as np

from ..augment.transforms.compose import Part, transform_part
from ..dataset import Box, ClassTable, Pixels, Sample
from .settings import Views

FOCUS_MARGIN = 0.15
"""Share of a crop, on each side, that the middle of its object stays out of."""
HUE = 4.5  # OpenCV's units of two degrees
GAIN = 1.5

_LEVELS = np.arange(256)


def random_crop(
    sample: Sample,
    part: Callable[[Box], Part],
    classes: ClassTable,
    views: Views,
    rng: np.random.Generator,
    over: Box | None = None,
    stretch: float = 1.0,
) -> Sample:
    """Scale, flip and cut a sample to `views.size`, with the box `over` in view if one is given.

    `part` gives what a box of the sample holds.
    """
    low, high = np.log(views.scales)
    chance, flip, *place = rng.random(4)
    frame = np.array([sample.width, sample.height])
    if views.size is None:
        scale, size = 1.0, frame
    else:
        scale = stretch * views.scale_for(*frame) * math.exp(low + chance * (high - low))
        size = np.array(views.size)
    spare = frame * scale - size
    corner = spare * place
    if over is not None:
        middle = np.add(over[:2], over[2:]) / 2 * scale
        corner = middle - size * (FOCUS_MARGIN + (1 - 2 * FOCUS_MARGIN) * np.array(place))
    x, y = np.clip(corner, np.minimum(spare, 0), np.maximum(spare, 0)).round()
    matrix = np.array([[-scale, 0, size[0] + x] if flip < views.flip else [scale, 0, -x], [0, scale, -y]])
    return transform_part(sample, part, matrix, (int(size[0]), int(size[1])), classes)


def jitter_colours(image: Pixels, strength: float, rng: np.random.Generator) -> Pixels:
    """Shift hue, and scale saturation and exposure."""
    hue, saturation, exposure = strength * rng.uniform(-1, 1, 3)
    curves = [(_LEVELS + round(HUE * hue)) % 180, _LEVELS * GAIN**saturation, _LEVELS * GAIN**exposure]
    table = np.stack(curves, axis=-1).round().clip(0, 255).astype(np.uint8)[None]
    return np.asarray(cv2.cvtColor(cv2.LUT(cv2.cvtColor(image, cv2.COLOR_RGB2HSV), table), cv2.COLOR_HSV2RGB))
