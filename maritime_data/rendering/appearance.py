"""How a placed donor is to look: its edge, its light and its effects."""

from __future__ import annotations

import math
from functools import cached_property
from operator import itemgetter

import cv2
import numpy as np
from msgspec.structs import asdict, replace

from ..dataset import BoolMask, ClassTable, Cutout, Paste, Sample
from ..dataset.boxes import window
from ..dataset.resampling import halved
from .cutting import LIGHT
from .effects import EFFECTS
from .frame import Frame
from .layer import extent_of
from .light import LightMap, match, match_afloat, match_flat
from .spot import LookSettings, Spot

MIN_DIFFERENCE = 8.0
"""Grey levels, as a root mean square, by which a paste must differ from what it covers."""
OVER_WAVES = 1.5
"""On water it must also exceed the water's own standard deviation this many times."""
MIN_FILM = 19.0
MIN_WATER, MAX_WATER = 20, 225
"""Darker or brighter than this is night, glare or a photograph's border, where no film shows."""
THUMBNAIL = 24
_OLD_LIGHT = itemgetter(*LIGHT)


class Appearance:
    """Settles the look of the pastes in one image. `water` is what was found of it, at any resolution."""

    def __init__(self, sample: Sample, classes: ClassTable, water: BoolMask | None) -> None:
        self._sample, self._classes, self._water = sample, classes, water

    @cached_property
    def frame(self) -> Frame:
        return Frame(self._sample.image)

    @cached_property
    def _lights(self) -> LightMap:
        return LightMap(self._sample.image, self._sample.mask, self._classes)

    def dress(
        self, paste: Paste, cutout: Cutout, settings: LookSettings, rng: np.random.Generator
    ) -> Paste | None:
        """A paste that has only its geometry, with its look filled in. None if it could not be seen."""
        sample = self._sample
        if (box := extent_of(cutout, paste, sample.width, sample.height)) is None:
            return None
        blend, water = settings.blends[int(rng.random() * len(settings.blends))], self._water_at(*paste.foot)
        spot = Spot(self.frame, replace(paste, blend=blend, mirror=water), cutout, box, bool(water), settings)
        light = self._lights.at((box[0] + box[2]) / 2, (box[1] + box[3]) / 2, paste.flat)
        matcher = match_flat if paste.flat else match_afloat if spot.toned else match
        gain, offset = matcher(_OLD_LIGHT(cutout.traits), light, settings.light)
        spot.paste = paste = replace(spot.paste, gain=gain, offset=offset)
        if not _visible(spot):
            return None
        effects = {kind.name: asdict(one) for kind in EFFECTS if (one := kind.plan(spot))}
        return replace(paste, effects=effects)

    def _water_at(self, x: float, y: float) -> tuple[str, ...]:
        """The class at a point, if it is water there."""
        sample, classes = self._sample, self._classes
        beneath = int(sample.mask[min(int(y), sample.height - 1), min(int(x), sample.width - 1)])
        found = beneath == 0 and self._water is not None and classes.has_background
        wet = beneath < len(classes) and (found or classes[beneath].role == "water")
        return (classes[beneath].name,) if wet else ()


def _visible(spot: Spot) -> bool:
    """Judged on thumbnails of the donor in its new light, and of what it would cover."""
    paste, cutout, target = spot.paste, spot.cutout, spot.frame.image[window(spot.box)]
    size = min(target.shape[1], THUMBNAIL), min(target.shape[0], THUMBNAIL)
    target = cv2.resize(target, size, interpolation=cv2.INTER_NEAREST)
    for step, axis in ((paste.matrix[0], 1), (paste.matrix[4], 0)):
        target = cv2.flip(target, axis) if step < 0 else target
    inside = cv2.resize(cutout.parts, size, interpolation=cv2.INTER_NEAREST_EXACT)
    waves = max(cv2.meanStdDev(target, mask=inside)[1].ravel().tolist()) if spot.water or paste.flat else 0.0
    if paste.flat and spot.surrounded:
        # All that shows of a film is how it differs from its old water, and only on open water.
        lit = MIN_WATER < sum(cv2.mean(target, inside)) / 3 < MAX_WATER
        return lit and cutout.traits["contrast"] * paste.gain[1] >= max(MIN_FILM, 2 * waves)
    # Detail that shrinking will lose must not count.
    pixels = halved(cutout.pixels, spot.size) if spot.size[0] < 2 * THUMBNAIL else cutout.pixels
    (r, g, b), (dr, dg, db) = paste.gain, paste.offset
    sr, sg, sb = spot.backdrop_change if spot.toned else (0, 0, 0)
    light = np.array([r, 0.0, 0.0, dr + sr, 0.0, g, 0.0, dg + sg, 0.0, 0.0, b, db + sb]).reshape(3, 4)
    pixels = cv2.transform(cv2.resize(pixels, size), light)
    difference = cv2.norm(pixels, target, cv2.NORM_L2, inside) / math.sqrt(3 * cv2.countNonZero(inside) or 1)
    # The waves that it covers are part of that difference, and make it no easier to see.
    return difference >= math.hypot(waves, max(MIN_DIFFERENCE, min(OVER_WAVES * waves, 3 * MIN_DIFFERENCE)))
