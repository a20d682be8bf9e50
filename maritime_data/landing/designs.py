"""The two landing marks as artwork.

A mark's own coordinates have the origin at its centre, x right and y down, and it fits the unit circle.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from ..dataset.classes import Colour

WHITE, RED, BLACK = (255, 255, 255), (214, 24, 30), (24, 26, 30)
ROUND = 180  # sides of a polygon that stands for a circle
_CANVAS = 1024
_SHIFT = 8  # fractional bits of the vertices given to OpenCV


def regular(sides: int, radius: float) -> np.ndarray:
    """(sides, 2): a regular polygon with a corner at the top."""
    angles = np.arange(sides) * (2 * np.pi / sides)
    return radius * np.stack([np.sin(angles), -np.cos(angles)], 1)


def letter_h(half_width: float, half_height: float, stroke: float) -> np.ndarray:
    """(12, 2): the outline of an H."""
    inner = half_width - stroke
    quarter = np.array([(inner, stroke / 2), (inner, half_height), (half_width, half_height)])
    right = np.concatenate([quarter, quarter[::-1] * (1, -1)])
    return np.concatenate([right, -right])


@dataclass(frozen=True, eq=False)
class Design:
    """Polygons painted in order: the white sheet, then the inked body, then the figures on it."""

    label: str
    layers: tuple[tuple[np.ndarray, Colour], ...]

    @property
    def outline(self) -> np.ndarray:
        return self.layers[0][0]

    @property
    def body(self) -> np.ndarray:
        return self.layers[1][0]

    def draw(self, side: int) -> np.ndarray:
        """(side, side, 4) uint8 RGBA, anti-aliased, from -1 to 1. Colour is premultiplied by alpha."""
        canvas = _canvas(self) if side <= _CANVAS // 2 else _paint(self, 2 * side)
        return cv2.resize(canvas, (side, side), interpolation=cv2.INTER_AREA)

    def svg(self, metres: float) -> str:
        """A drawing that prints `metres` across."""
        shapes = []
        for points, colour in self.layers:
            fill = f'fill="#{bytes(colour).hex()}"'
            if len(points) == ROUND:
                shapes.append(f'<circle r="{-points[0, 1]:g}" {fill}/>')
            else:
                shapes.append(f'<polygon points="{" ".join(f"{x:.5f},{y:.5f}" for x, y in points)}" {fill}/>')
        cut = " ".join(f"{x:.5f},{y:.5f}" for x, y in self.outline)
        shapes.append(f'<polygon points="{cut}" fill="none" stroke="#bbbbbb" stroke-width="0.001"/>')
        size = f'width="{metres * 1000:g}mm" height="{metres * 1000:g}mm"'
        return "\n".join(
            [f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="-1 -1 2 2">', *shapes, "</svg>\n"]
        )


def _paint(design: Design, side: int) -> np.ndarray:
    canvas = np.zeros((side, side, 4), np.uint8)
    for points, colour in design.layers:
        vertices = np.rint(((points + 1) * side / 2 - 0.5) * (1 << _SHIFT)).astype(np.int32)
        cv2.fillPoly(canvas, [vertices], (*colour, 255), shift=_SHIFT)
    return canvas


@cache
def _canvas(design: Design) -> np.ndarray:
    return _paint(design, _CANVAS)


HEXAGON = Design(
    "hexagon mark",
    (
        (regular(6, 1), WHITE),
        (regular(6, 0.9), RED),
        (regular(ROUND, 0.65), WHITE),
        (regular(ROUND, 0.53), RED),
        (regular(3, 0.46), WHITE),
        (regular(ROUND, 0.15), RED),
    ),
)
H_MARK = Design(
    "H mark", ((regular(ROUND, 1), WHITE), (regular(ROUND, 0.88), BLACK), (letter_h(0.4, 0.5, 0.2), WHITE))
)
DESIGNS = (HEXAGON, H_MARK)
