"""The shore and the hulls above a stretch of water, mirrored in it as on a calm day."""

from __future__ import annotations

import math

import cv2
import numpy as np

from ...dataset import Box, Pixels
from ...dataset.boxes import window
from .distractors import ZERO
from .sea import Sea

STRENGTH = (0.35, 0.75)
"""The share of the water's own look that gives way. A perfect mirror would teach that walls are water."""
REFLECTANCE = (0.4, 0.95)
"""The bounds of the water's brightness over the sky's."""
RIPPLE = (0.06, 0.25)
"""Pixels by which ripples shift the image sideways, for each pixel below the water's edge."""
FEATHER = 15
"""Pixels over which it fades out around the objects that are kept clear."""
FADE = 0.15
"""The share of its width, and of its height, over which it fades out."""


def mirror_box(sea: Sea, width: int, height: int, rng: np.random.Generator) -> Box | None:
    """A box that hangs from the water's far edge, in a random column. None if that has no edge in view."""
    (x,), (y,) = sea.places(1, rng)
    dry = np.flatnonzero(~sea.wet((int(x), 0, int(x) + 1, int(y) + 1)))
    if not len(dry):
        return None
    return sea.box_about(int(x), int(dry[-1]) + height * 3 // 8, width, height)


def mirrored(sea: Sea, box: Box, rng: np.random.Generator) -> Pixels:
    """How the box changes, about `ZERO`. Each column is mirrored about the dry pixel next above."""
    x0, y0, x1, y1 = box
    top, image = max(0, 2 * y0 - y1), sea.sample.image
    scene, wet = image[top:y1, x0:x1], sea.wet((x0, top, x1, y1))
    rows = np.arange(len(wet), dtype=np.float32)[:, None]
    edge = np.maximum.accumulate(np.where(wet, np.float32(-1), rows), axis=0)[y0 - top :]
    edge = cv2.medianBlur(edge, 5)
    depth, size = rows[y0 - top :] - edge, (x1 - x0, y1 - y0)
    grain = rng.standard_normal((size[1] // rng.integers(1, 4) + 2, size[0] // rng.integers(8, 32) + 2))
    ripples = cv2.resize(grain.astype(np.float32), size) * (depth * math.exp(rng.uniform(*np.log(RIPPLE))))
    across, down = np.arange(size[0], dtype=np.float32) + ripples, edge + 1 - depth + ripples
    seen, dry = (
        cv2.remap(plane, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for plane in (scene, sea.standing((x0, top, x1, y1)).astype(np.float32))
    )
    seen = cv2.blur(seen, (1, int(rng.integers(1, 5))))
    sky = np.percentile(scene[::4, ::4].reshape(-1, 3), 85, axis=0)
    seen = cv2.transform(seen, np.diag((sea.colour / (sky + 1)).clip(*REFLECTANCE)))
    sides, below = (np.linspace(0, 1 / FADE, side, dtype=np.float32) for side in size)
    fade = np.outer(below[::-1].clip(0, 1), np.minimum(sides, sides[::-1]).clip(0, 1))
    clear = cv2.blur((sea.water(box) == wet[y0 - top :]).astype(np.float32), (FEATHER, FEATHER))
    share = dry * fade * (2 * clear - 1).clip(0, 1) * (down >= 0) * np.float32(rng.uniform(*STRENGTH))
    old = image[window(box)]
    return np.asarray(cv2.addWeighted(cv2.blendLinear(seen, old, share, 1 - share), 1, old, -1, ZERO))
