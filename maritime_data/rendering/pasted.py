"""A sample with its planned pastes, drawn only as far as it is looked at."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, reduce
from operator import or_
from typing import NamedTuple

from msgspec.structs import replace

from ..dataset import (
    BoolMask,
    Box,
    ClassMask,
    ClassTable,
    Cutout,
    Object,
    Paste,
    Patch,
    Pixels,
    Sample,
    UsageError,
)
from ..dataset.boxes import area_of, enclose, grow, intersect, shift, window
from ..dataset.cropping import cropped
from .effects import Canvas
from .effects.compression import whole_blocks
from .negatives import draw_negative
from .overlay import Overlay


class _Painted(NamedTuple):
    region: Box
    canvas: Canvas
    overlays: list[Overlay]
    """Those that were drawn."""
    patches: dict[int, Patch]

    def within(self, box: Box) -> tuple[Pixels, ClassMask]:
        part = window(box, self.region)
        return self.canvas.image[part], self.canvas.mask[part]


class PastedFrame:
    """It takes what `render` takes. Any part of it is that part of the whole, at the cost of the part."""

    def __init__(
        self, sample: Sample, pastes: Sequence[Paste], cutouts: Mapping[int, Cutout], classes: ClassTable
    ) -> None:
        self.sample, self._cutouts, self._classes = sample, cutouts, classes
        self._negatives = () if sample.patches_from or not cutouts else sample.negatives
        self._frame, self._overlays = (0, 0, sample.width, sample.height), list[Overlay]()
        objects = {item.id: item for item in sample.objects}
        for paste in pastes:
            in_front = [*(objects[id] for id in paste.hidden_by if id in objects), *paste.occluders]
            self._overlays.append(Overlay(paste, cutouts[paste.id], in_front, self._frame[2:]))

    def whole(self, in_place: bool = False) -> Sample:
        """A new sample, with everything drawn. `in_place` draws on the planned sample's own image."""
        painted = self._paint(self._frame, self._overlays, in_place) if in_place else self._all
        if not (painted.overlays or self._negatives):
            return self.sample.replace()
        return self._recorded(painted).replace(image=painted.canvas.image, mask=painted.canvas.mask)

    def crop(self, box: Box) -> Sample:
        """What `whole` has within the box (x0, y0, x1, y1), as a tile whose pastes can be undone."""
        painted = self._about(box)
        return cropped(self._recorded(painted), box, painted.within(box))

    def pixels(self, box: Box) -> tuple[Pixels, ClassMask]:
        """The image and the class mask within a box. They may be views, and are not to be written to."""
        return self._about(box).within(box)

    def objects(self, box: Box | None = None) -> list[Object]:
        """Real and pasted, in the frame's coordinates. With a box, only those that meet it are sure."""
        overlays = self._overlays
        if box and overlays:
            boxes = [item.box for item in self.sample.objects] + [one.box for one in overlays if one.box]
            around = enclose(box, *(other for other in boxes if intersect(other, box)))
            overlays = [one for one in overlays if one.box and intersect(one.box, around)]
        return self._labelled(overlays)[0]

    def _about(self, box: Box) -> _Painted:
        """A region in which the box is as in the whole frame. A paste's look rests on all beneath it."""
        if intersect(box, self._frame) != tuple(box):
            size = f"{self.sample.width}×{self.sample.height}"
            raise UsageError(f"The box {box} must lie within the image of {size}.")
        needed, overlays = [box], list[Overlay]()
        for one in reversed(self._overlays):
            if one.reach and any(intersect(one.reach, other) for other in needed):
                needed.append(one.reach)
                overlays.insert(0, one)
        # A JPEG decoder interpolates colour from one pixel beyond.
        region = intersect(whole_blocks(grow(enclose(*needed), 1, *self._frame[2:])), self._frame)
        if region is None or 2 * area_of(region) > area_of(self._frame):
            return self._all  # which then serves later boxes too
        return self._paint(region, overlays)

    @cached_property
    def _all(self) -> _Painted:
        return self._paint(self._frame, self._overlays)

    def _paint(self, region: Box, overlays: Iterable[Overlay], in_place: bool = False) -> _Painted:
        image, mask = self.sample.image[window(region)], self.sample.mask[window(region)]
        shown = [one for one in overlays if one.footprint]
        negatives = [(one, box) for one in self._negatives if (box := intersect(one.box, region))]
        image = image.copy() if (shown or negatives) and not in_place else image
        canvas = Canvas(image, mask.copy() if shown else mask, self._classes)
        painted = _Painted(region, canvas, shown, {})

        def save(id: int, box: Box) -> None:
            image, mask = painted.within(box)
            painted.patches[id] = Patch(self._cutouts[id], box, image.copy(), mask.copy())

        for negative, box in negatives:
            save(negative.id, box)
            cutout, part = self._cutouts[negative.id], window(box, negative.box)
            within = replace(negative, box=shift(box, -region[0], -region[1]))
            draw_negative(
                canvas.image, within, Cutout(cutout.pixels[part], cutout.parts[part], cutout.traits)
            )
        for one in shown:
            assert one.reach is not None
            save(one.paste.id, one.reach)
            one.draw(canvas, region)
        return painted

    def _recorded(self, painted: _Painted) -> Sample:
        """The sample with the labels and records of what was painted, but still with its own pixels."""
        sample, (visible, covered) = self.sample, self._labelled(painted.overlays)
        return sample.replace(
            objects=tuple(visible),
            covered=tuple(covered),
            pastes=(*sample.pastes, *(one.paste for one in painted.overlays)),
            patches_from=sample.patches | painted.patches,
        )

    def _labelled(self, overlays: Iterable[Overlay]) -> tuple[list[Object], list[Object]]:
        """What shows of each object once these are drawn, and the real ones that lost any, as they were."""
        objects = {item.id: item for item in self.sample.objects}
        covers: dict[int, list[tuple[Box, BoolMask]]] = {}
        for one in overlays:
            if found := one.footprint:
                x0, y0, x1, y1 = found.box
                for id, item in objects.items():
                    box = item.box
                    if box[0] < x1 and x0 < box[2] and box[1] < y1 and y0 < box[3]:
                        covers.setdefault(id, []).append((found.box, reduce(or_, found.parts)))
                objects |= {item.id: item for item in one.objects}
        covered = {item.id: item for item in self.sample.covered}
        for id, item in [(id, item) for id, item in objects.items() if id in covers]:
            if (rest := item.without(covers[id])) is not item and not item.pasted:
                covered.setdefault(id, item)
            if rest:
                objects[id] = rest
            else:
                del objects[id]
        return list(objects.values()), list(covered.values())
