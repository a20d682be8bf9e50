"""Solids made of flat-coloured quadrilaterals, and the few shapes that all models are built from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

UP = np.array([0.0, 0.0, 1.0])

_CUBE = np.array(
    [
        [(0, 0, 0), (1, 0, 0), (1, 0, 1), (0, 0, 1)],
        [(0, 1, 0), (1, 1, 0), (1, 1, 1), (0, 1, 1)],
        [(0, 0, 0), (0, 1, 0), (0, 1, 1), (0, 0, 1)],
        [(1, 0, 0), (1, 1, 0), (1, 1, 1), (1, 0, 1)],
        [(0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)],
        [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)],
    ],
    float,
)
_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], float)


class Finish(NamedTuple):
    """How a surface takes the light; each from 0 to 1."""

    gloss: float = 0.0  # mirrors the sky
    glow: float = 0.0  # keeps its colour in shade


MATT = Finish()
PAINT = Finish(gloss=0.3)
GLASS = Finish(gloss=0.7)
CLOTH = Finish(glow=0.35)
LAMP = Finish(glow=1.0)


def colours(*codes: str) -> np.ndarray:
    """Turn hex codes into an (N, 3) array of RGB from 0 to 1."""
    return np.frombuffer(bytes.fromhex("".join(codes)), np.uint8).reshape(-1, 3) / 255


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Cross product along the last axis, without the set-up cost of `np.cross`."""
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt((vectors * vectors).sum(-1, keepdims=True) + 1e-18)


def turn(angle: float) -> np.ndarray:
    """The matrix that turns row vectors anticlockwise about z, seen from above."""
    sin, cos = np.sin(angle), np.cos(angle)
    return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


class Mesh:
    """A growing list of two-sided convex quads, in metres. A model faces +x and stands on z = 0.

    Wherever a method makes N things, `colour` is one RGB triple or N of them.
    """

    def __init__(self) -> None:
        self._quads = [np.empty((0, 4, 3))]
        self._surfaces = [np.empty((0, 5))]

    @property
    def quads(self) -> np.ndarray:
        """(N, 4, 3) corners."""
        if len(self._quads) > 1:
            self._quads = [np.concatenate(self._quads)]
        return self._quads[0]

    @property
    def surfaces(self) -> np.ndarray:
        """(N, 5): red, green, blue, gloss and glow."""
        return np.concatenate(self._surfaces)

    def add(self, quads: ArrayLike, colour: ArrayLike, finish: Finish = MATT) -> "Mesh":
        """Add quads (..., 4, 3). Several colours share them out in equal runs."""
        corners = np.asarray(quads, float).reshape(-1, 4, 3)
        if len(corners):
            rgb = np.asarray(colour, float).reshape(-1, 1, 3)
            surfaces = np.empty((len(rgb), len(corners) // len(rgb), 5))
            surfaces[..., :3], surfaces[..., 3:] = rgb, finish
            self._quads.append(corners)
            self._surfaces.append(surfaces.reshape(-1, 5))
        return self

    def include(self, other: "Mesh", at: ArrayLike = 0, heading: float = 0, scale: float = 1) -> "Mesh":
        """Add a copy of `other`: scaled, turned about z, then moved."""
        moved = other.quads.reshape(-1, 3) @ (turn(heading) * scale) + np.asarray(at)
        self._quads.append(moved.reshape(-1, 4, 3))
        self._surfaces.append(other.surfaces)
        return self

    def boxes(self, low: ArrayLike, high: ArrayLike, colour: ArrayLike, finish: Finish = MATT) -> "Mesh":
        """Add upright boxes between opposite corners (..., 3)."""
        start, end = (np.asarray(corner, float).reshape(-1, 1, 1, 3) for corner in (low, high))
        return self.add(start + _CUBE * (end - start), colour, finish)

    def skin(self, lines: ArrayLike, colour: ArrayLike, finish: Finish = MATT) -> "Mesh":
        """Stretch a surface over successive polylines (..., lines, points, 3); a colour for each strip."""
        grid = np.asarray(lines, float)
        this, following = grid[..., :-1, :, :], grid[..., 1:, :, :]
        corners = this[..., :-1, :], this[..., 1:, :], following[..., 1:, :], following[..., :-1, :]
        return self.add(np.stack(corners, -2), colour, finish)

    def tubes(
        self, ends: ArrayLike, radius: ArrayLike, colour: ArrayLike, sides: int = 4, finish: Finish = MATT
    ) -> "Mesh":
        """Add open tubes between pairs of points (..., 2, 3). `radius` broadcasts to (N, 2)."""
        pairs = np.asarray(ends, float).reshape(-1, 2, 3)
        axis = pairs[:, 1] - pairs[:, 0]
        across = unit(cross(axis, np.array([0.013, 1, 0.007])))
        ring = np.stack([across, unit(cross(axis, across))], 1)
        offsets = (circle(sides) @ ring)[:, None] * np.asarray(radius)[..., None, None]
        return self.skin(pairs[:, :, None] + offsets, colour, finish)

    def lathe(
        self,
        profile: ArrayLike,
        colour: ArrayLike,
        at: ArrayLike = 0,
        *,
        sides: int = 10,
        stretch: Sequence[float] = (1, 1),
        finish: Finish = MATT,
    ) -> "Mesh":
        """Spin (radius, z) pairs about the vertical through `at`; a colour for each step."""
        radius, z = np.asarray(profile, float).T
        rings = np.empty((len(z), sides + 1, 3))
        rings[..., :2], rings[..., 2] = radius[:, None, None] * circle(sides) * stretch, z[:, None]
        return self.skin(rings + np.asarray(at), colour, finish)

    def disc(self, at: ArrayLike, axes: ArrayLike, colour: ArrayLike, finish: Finish = MATT) -> "Mesh":
        """Add flat ellipses with centres (..., 3) and two half-axes (2, 3)."""
        rim = circle(14) @ np.asarray(axes, float)
        halves = np.stack([rim[:7], rim[13:6:-1]])
        return self.skin(np.asarray(at, float).reshape(-1, 1, 1, 3) + halves, colour, finish)


def circle(sides: int) -> np.ndarray:
    """(sides + 1, 2): a closed regular polygon of unit radius."""
    angles = np.arange(sides + 1) * (2 * np.pi / sides)
    return np.stack([np.cos(angles), np.sin(angles)], 1)


def panes(
    corner: ArrayLike, across: ArrayLike, up: ArrayLike, counts: tuple[int, int], fill: tuple[float, float]
) -> np.ndarray:
    """(N, 4, 3): a grid of `counts` cells over a parallelogram, with a pane filling a share of each."""
    cells = np.indices(counts).reshape(2, -1).T[:, None] + 0.5 + (_SQUARE - 0.5) * fill
    return np.asarray(corner, float) + (cells / counts) @ np.array([across, up], float)


def both_sides(points: ArrayLike) -> np.ndarray:
    """Stack points (..., 3) with their mirror image in y = 0."""
    array = np.asarray(points, float)
    return np.stack([array, array * (1, -1, 1)])
