"""One paste in one frame: how far it reaches, what shows of it, and drawing it. Each is found when needed."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np
from msgspec.structs import replace

from ..dataset import BoolMask, Box, Cutout, Object, Paste
from ..dataset.boxes import enclose, intersect, shift, window
from .effects import Canvas, effects_of
from .layer import Footprint, Layer, Projection, blended

_FAINT = 0.05


class Overlay:
    """`in_front` is what stands in front of the paste, and `size` is the frame's."""

    def __init__(
        self, paste: Paste, cutout: Cutout, in_front: Sequence[Object], size: tuple[int, int]
    ) -> None:
        self.paste, self.cutout, self._in_front, self._size = paste, cutout, in_front, size
        self._projection, self._effects = Projection(cutout, paste, *size), effects_of(paste)
        self.reach = self._projection.box and self._reach(self._projection.box)
        """Holds all pixels that it may change. None if it lies outside the frame."""

    @cached_property
    def box(self) -> Box | None:
        """Holds its objects, also with the slack of a drawn box."""
        box, donor = self._projection.box, self.paste.donor
        return _drawn(box, donor.box, donor.drawn, self.paste, self._size) if box and donor.drawn else box

    def _reach(self, box: Box) -> Box:
        blank = Layer.blank(self.paste, self._projection.layer_box)
        reach = enclose(box, blank.box, *(effect.extent(blank) for effect in self._effects))
        return intersect(reach, (0, 0, *self._size)) or box

    @cached_property
    def footprint(self) -> Footprint | None:
        """Less what hides it. None if nothing shows of its first part."""
        if (found := self._projection.footprint()) is None:
            return None
        if (hidden := self._hidden(found.box)) is not None:
            found = found._replace(parts=[part & ~hidden for part in found.parts])
        return found if np.count_nonzero(found.parts[0]) else None

    @cached_property
    def objects(self) -> list[Object]:
        """What shows of its parts."""
        if (found := self.footprint) is None:
            return []
        paste, donor, (rows, columns) = self.paste, self.paste.donor, self.cutout.parts.shape
        x, y = found.box[:2]
        first, *others = (
            Object.from_mask(part.object, part.label, pixels, x, y, origin=donor.origin, pasted=True)
            for part, pixels in zip(paste.parts, found.parts, strict=True)
        )
        assert first is not None
        if donor.rotated:
            in_crop = donor.rotated.between(donor.box, (0, 0, columns, rows))
            first = first.replace(rotated=in_crop.mapped(np.reshape(paste.matrix, (2, 3))))
        if donor.drawn:
            first = first.replace(drawn=_drawn(first.box, donor.box, donor.drawn, paste, self._size))
        return [first, *filter(None, others)]

    def draw(self, canvas: Canvas, region: Box) -> None:
        """On a canvas that shows a region of the frame, which must hold its reach."""
        if (found := self.footprint) is None:
            return
        layer = self._projection.layer(found)
        if (hidden := self._hidden(layer.box)) is not None:
            layer.alpha[hidden] = 0
        if region[0] or region[1]:
            layer.paste, layer.box = _within(self.paste, region), shift(layer.box, -region[0], -region[1])
        for effect in self._effects:
            if not effect.finishing:
                effect.draw(layer, canvas)
        target = canvas.image[window(layer.box)]
        pixels = blended(layer, target)
        if layer.backdrop is not None:
            pixels = cv2.copyTo(target, _spared(layer, canvas, hidden).view(np.uint8), pixels)
        target[...] = pixels
        for effect in self._effects:
            if effect.finishing:
                effect.draw(layer, canvas)
        labels = canvas.mask[window(found.box, region)]
        for part, shown in zip(self.paste.parts, found.parts, strict=True):
            labels[shown] = canvas.classes[part.label].id

    def _hidden(self, box: Box) -> BoolMask | None:
        """The pixels of a box that are covered by what stands in front. None if that lies elsewhere."""
        hidden = None
        for item in self._in_front:
            if shared := intersect(item.box, box):
                hidden = np.zeros((box[3] - box[1], box[2] - box[0]), bool) if hidden is None else hidden
                covered = True if item.mask is None else item.mask[window(shared, item.box)]
                hidden[window(shared, box)] |= covered
        return hidden


def _within(paste: Paste, region: Box) -> Paste:
    """As effects are to see it on a canvas of that region."""
    (a, b, tx, c, d, ty), (x, y) = paste.matrix, region[:2]
    return replace(paste, matrix=(a, b, tx - x, c, d, ty - y), foot=(paste.foot[0] - x, paste.foot[1] - y))


def _drawn(box: Box, tight: Box, drawn: Box, paste: Paste, size: tuple[int, int]) -> Box:
    """A paste's box with the slack that its donor's had, so that boxes do not tell real from pasted."""
    zoom = max(box[2] - box[0], box[3] - box[1]) / max(tight[2] - tight[0], tight[3] - tight[1])
    left, top, right, bottom = (round(abs(a - b) * zoom) for a, b in zip(tight, drawn, strict=True))
    left, right = (right, left) if paste.matrix[0] < 0 else (left, right)
    return intersect((box[0] - left, box[1] - top, box[2] + right, box[3] + bottom), (0, 0, *size)) or box


def _spared(layer: Layer, canvas: Canvas, hidden: BoolMask | None) -> BoolMask:
    """Where a surround may not be drawn: a wake or a shadow lies on stuff, and not on other things."""
    spared = canvas.things(layer.box) & (layer.alpha < _FAINT)
    return spared if hidden is None else spared | hidden
