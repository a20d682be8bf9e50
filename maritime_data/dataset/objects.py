"""One labelled object, with a mask the size of its box."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal

import msgspec
import numpy as np

from . import rle as run_lengths
from .boxes import intersect, shift, tighten, window
from .rotated import RotatedBox
from .types import BoolMask, Box

Origin = Literal["polygon", "bitmap", "rectangle", "component", "machine"]
Attributes = dict[str, bool | int | float | str]


class Object(msgspec.Struct, frozen=True, dict=True, omit_defaults=True):
    """An object as it was drawn: masks of one image may overlap, and have holes and parts."""

    id: int
    """Counts from 1 within a sample, and never changes."""
    label: str
    box: Box
    """Tight around the mask, if there is one."""
    rle: str | None = None
    """The box-sized mask as a compressed COCO run-length string. None if box-only."""
    origin: Origin | None = None
    """Where the mask came from."""
    crowd: bool = False
    pasted: bool = False
    derived: bool = False
    """A region of the class mask that pasting made an object of, so that real and pasted ones are alike."""
    attributes: Attributes = msgspec.field(default_factory=dict)
    """What else the source says, such as `difficult`, `truncated` or `occluded`."""
    rotated: RotatedBox | None = None
    """The source's box at an angle, in the image's coordinates. Whatever moves the object must move it."""
    drawn: Box | None = None
    """The box that the source gave, if the mask is machine-made. It moves with the object too."""

    @classmethod
    def from_mask(
        cls,
        id: int,
        label: str,
        mask: BoolMask,
        x: int = 0,
        y: int = 0,
        *,
        origin: Origin = "bitmap",
        **more: Any,
    ) -> Object | None:
        """The object in a mask whose top-left corner is at (x, y). None if the mask is empty."""
        return cls(id, label, (0, 0, 0, 0), origin=origin, **more).with_mask(mask, x, y)

    def with_mask(self, mask: BoolMask, x: int, y: int) -> Object | None:
        """This object with another mask, and the box that goes with it. None if the mask is empty."""
        if (tight := tighten(mask, x, y)) is None:
            return None
        box, pixels = tight[0], tight[1].copy()
        pixels.flags.writeable = False
        result = msgspec.structs.replace(self, box=box, rle=run_lengths.encode(pixels))
        result.__dict__["mask"] = pixels
        return result

    def without(self, covers: Iterable[tuple[Box, BoolMask]]) -> Object | None:
        """What shows from behind some masks, each with the box that it lies in. None if nothing does."""
        rest = None
        for box, cover in covers:
            shared = intersect(self.box, box)
            if shared is None or self.mask is None:
                continue
            inside, hidden = window(shared, self.box), cover[window(shared, box)]
            if np.count_nonzero(self.mask[inside] & hidden):
                rest = self.mask.copy() if rest is None else rest
                rest[inside] &= ~hidden
        return self if rest is None else self.with_mask(rest, *self.box[:2])

    def rotated_box(self) -> RotatedBox:
        """Its own rotated box, or else the smallest around its mask, or else its upright box."""
        if self.rotated is not None:
            return self.rotated
        return (
            RotatedBox.upright(self.box) if self.mask is None else RotatedBox.around(self.mask, *self.box[:2])
        )

    def moved(self, x: int, y: int) -> Object:
        """The same object, so many pixels right and down."""
        return self.replace(
            box=shift(self.box, x, y),
            rotated=self.rotated and self.rotated.moved(x, y),
            drawn=self.drawn and shift(self.drawn, x, y),
        )

    def replace(self, **changes: Any) -> Object:
        return msgspec.structs.replace(self, **changes)

    @cached_property
    def mask(self) -> BoolMask | None:
        """Read-only and the size of the box. None if box-only."""
        if self.rle is None:
            return None
        pixels = run_lengths.decode(self.rle, self.height, self.width)
        pixels.flags.writeable = False
        return pixels

    @property
    def width(self) -> int:
        return self.box[2] - self.box[0]

    @property
    def height(self) -> int:
        return self.box[3] - self.box[1]

    @cached_property
    def area(self) -> int:
        """Pixels in the mask, or in the box if there is no mask."""
        return self.width * self.height if self.mask is None else int(np.count_nonzero(self.mask))
