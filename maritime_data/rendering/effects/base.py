"""What an effect is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Self

import msgspec

from ...dataset import BoolMask, Box, ClassMask, ClassTable, Pixels
from ...dataset.boxes import window
from ..layer import Layer
from ..spot import Spot


@dataclass(frozen=True)
class Canvas:
    """The image that is being drawn on, and its class mask."""

    image: Pixels
    mask: ClassMask
    classes: ClassTable

    def things(self, box: Box) -> BoolMask:
        """The pixels of a box that show a thing, or are ignore."""
        return self.classes.solid.take(self.mask[window(box)], mode="clip")


class Effect(msgspec.Struct, frozen=True):
    """One step in the drawing of a paste. Its fields are numbers, which the paste's record keeps."""

    name: ClassVar[str]
    finishing: ClassVar[bool] = False
    """Whether it comes after the layer is blended in. Before that, it may change the layer too."""

    @classmethod
    def plan(cls, spot: Spot) -> Self | None:
        """The effect that suits a donor at a spot, if any."""
        raise NotImplementedError

    def extent(self, layer: Layer) -> Box:
        """All that it may change of the image, which is saved for `undo`. It may reach past the frame.

        The layer has its paste and its box, but no pixels yet.
        """
        return layer.box

    def draw(self, layer: Layer, canvas: Canvas) -> None:
        """The same fields and pixels must always give the same result. Labels never change."""
        raise NotImplementedError
