"""Choosing an image's negatives, and drawing them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

import cv2
import numpy as np

from ...dataset import Box, Cutout, Negative, Pixels
from ...dataset.boxes import intersect, shift, window
from ...dataset.pastes import PackedCutout
from ..effects.compression import BLOCK, compressed, whole_blocks
from ..frame import Frame
from .distractors import ZERO
from .mirror import mirror_box, mirrored
from .patterns import PATTERNS, Field, rasterised
from .sea import Sea

REFLECTIONS, DISTRACTORS = "reflections", "distractors"
NEGATIVE_KINDS = (*PATTERNS, DISTRACTORS)
MIRROR_RATE = 0.2
"""The chance of a mirrored shore. In most images, it would hide how real water meets land."""
COMPANY_RATE, COMPANY = 0.2, 6
"""The chance of a company of distractors, and how many it has. A lone one would look like an object."""
COMPANY_REACH = (72, 28)
MAX_FIELD = (512, 160)
"""Pixels that one pattern covers at most, whatever the size of the frame."""
DAYLIGHT = 70.0
"""Water that is darker than this level gets fainter patterns."""


def plan_negatives(
    sea: Sea,
    frame: Frame,
    rates: Mapping[str, float],
    distractors: Sequence[tuple[str, PackedCutout]],
    rng: np.random.Generator,
) -> tuple[list[Negative], dict[int, Cutout]]:
    """Negatives for `render` on a sea that has water, and the cut-out of each.

    `rates` holds a factor on how often each kind is drawn. Each of `distractors` comes with its image's hash.
    """
    negatives, cutouts = list[Negative](), {}
    for kind, source, box, pixels in (
        *_mirrors(sea, rates, rng),
        *_patterns(sea, frame, {**rates, REFLECTIONS: 0} if sea.has_shore else rates, rng),
        *_mined(sea, rates, distractors, rng),
    ):
        if (water := sea.water(box)).any():
            negatives.append(Negative(-1 - len(negatives), kind, box, frame.quality, source))
            cutouts[negatives[-1].id] = Cutout(pixels, water.view(np.uint8))
    return negatives, cutouts


def draw_negative(image: Pixels, negative: Negative, cutout: Cutout) -> None:
    target = image[window(negative.box)]
    pixels = cv2.addWeighted(target, 1, cutout.pixels, 1, -ZERO)
    target[...] = cv2.copyTo(
        compressed(pixels, negative.quality) if negative.quality else pixels, cutout.parts, target.copy()
    )


_Drawn = tuple[str, str, Box, np.ndarray]


def _times(rate: float, rng: np.random.Generator) -> range:
    return range(int(rate + rng.random()))


def _on_blocks(sea: Sea, box: Box) -> Box:
    return intersect(wanted := whole_blocks(box), (0, 0, sea.sample.width, sea.sample.height)) or wanted


def _mirrors(sea: Sea, rates: Mapping[str, float], rng: np.random.Generator) -> Iterator[_Drawn]:
    for _ in _times(MIRROR_RATE * rates.get(REFLECTIONS, 0) * sea.has_shore, rng):
        height = min(sea.sample.height // 2, MAX_FIELD[1]) * rng.uniform(0.6, 1)
        if box := mirror_box(sea, MAX_FIELD[0], int(height) + 1, rng):
            box = _on_blocks(sea, box)
            yield REFLECTIONS, "", box, mirrored(sea, box, rng)


def _patterns(
    sea: Sea, frame: Frame, rates: Mapping[str, float], rng: np.random.Generator
) -> Iterator[_Drawn]:
    sample = sea.sample
    for kind, (pattern, chance) in PATTERNS.items():
        for _ in _times(chance * rates.get(kind, 0), rng):
            (x,), (y,) = sea.places(1, rng)
            width = min(sample.width, MAX_FIELD[0]) * rng.uniform(0.5, 1)
            height = min(float(sea.drop(x, y)) * 2 + 24, MAX_FIELD[1]) * rng.uniform(0.5, 1)
            x0, y0, x1, y1 = box = _on_blocks(sea, sea.box_about(int(x), int(y), int(width), int(height)))
            field = Field(x1 - x0, y1 - y0, float(sea.drop(x, y0)), float(sea.drop(x, y1)))
            blur = math.sqrt(max(frame.blur, 0) + rng.uniform(0.2, 0.6))
            levels = rasterised(pattern(field, rng), field, blur, rng.uniform(0, 0.4))
            light = min(cv2.mean(sample.image[y, x0:x1][None])[1] / DAYLIGHT, 1)
            grey = cv2.addWeighted(levels, light, levels, 0, ZERO, dtype=cv2.CV_8U)
            yield kind, "", box, cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def _mined(
    sea: Sea,
    rates: Mapping[str, float],
    distractors: Sequence[tuple[str, PackedCutout]],
    rng: np.random.Generator,
) -> Iterator[_Drawn]:
    """A company has those of like distances, each at its own size, as near as can be to that distance."""
    for _ in _times(COMPANY_RATE * rates.get(DISTRACTORS, 0) * bool(distractors), rng):
        drops = np.array([packed.traits["drop"] for _, packed in distractors])
        drop, (xs, ys) = rng.choice(drops), sea.places(8, rng)
        best = np.abs(sea.drop(xs, ys) / sea.side - drop).argmin()
        for number in rng.choice(np.abs(drops - drop).argsort()[:COMPANY], COMPANY):
            source, packed = distractors[number]
            pixels = packed.unpack().pixels[:, :: rng.choice((-1, 1))]
            x, y = (rng.uniform(-1, 1, 2) * COMPANY_REACH + (xs[best], ys[best])).astype(int).tolist()
            x0, y0, x1, y1 = sea.box_about(x, y, pixels.shape[1], len(pixels))
            box = shift((x0, y0, x1, y1), -(x0 % BLOCK), -(y0 % BLOCK))
            if sea.water(box).all():
                yield DISTRACTORS, source, box, np.ascontiguousarray(pixels[: y1 - y0, : x1 - x0])
