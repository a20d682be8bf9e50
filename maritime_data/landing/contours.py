"""A mark's lines and circles: crop, grey, Otsu's threshold, Canny's edges, then Hough transforms.

The crop is taken face on, because a tilted circle is an ellipse, which the circle transform misses.
"""

import cv2
import msgspec
import numpy as np

from ..dataset import Pixels
from .alignment import apply, rectify
from .designs import regular

Point = tuple[float, float]

_SIDE = 256  # of the face-on crop; the lengths below are its pixels
_REACH = 1.05
_ON_EDGE = 3
_BAND = np.array([[0.5, 1, 1, 1, 0.5]])  # how a vote is spread over neighbouring radii
_MIN_RADIUS = 10
_MIN_SUPPORT = 0.8  # votes for each pixel of circumference
_MIN_LINE = 17
_SAME_LINE = 6.0
_RIM = regular(72, 1)


class Line(msgspec.Struct, frozen=True):
    start: Point
    end: Point


class Circle(msgspec.Struct, frozen=True):
    """A circle on the ground, which the image shows as an ellipse."""

    centre: Point
    """Of that ellipse. Under perspective it is not quite the image of the circle's centre."""
    radius: float
    """The geometric mean of `axes`."""
    axes: Point
    """The long and the short half-axis."""
    angle: float
    """Of the long axis, in degrees clockwise from the x axis."""


def point(values: np.ndarray) -> Point:
    return round(float(values[0]), 2), round(float(values[1]), 2)


def trace(image: Pixels, frame: np.ndarray, outline: np.ndarray) -> tuple[list[Line], list[Circle]]:
    """Find the lines and circles inside a convex `outline`, in the image's coordinates.

    `frame` is the homography from a face-on view, in which the mark fits the unit circle, to the image.
    """
    crop, to_image = rectify(image, frame, _SIDE, _REACH)
    grey = cv2.GaussianBlur(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), (0, 0), 1.5)
    inside = np.zeros_like(grey)
    corners = (apply(np.linalg.inv(to_image), outline) - _SIDE / 2) * 0.96 + (_SIDE - 1) / 2
    cv2.fillPoly(inside, [np.rint(corners).astype(np.int32)], (255,))
    level = cv2.threshold(grey[inside > 0], 0, 255, cv2.THRESH_OTSU)[0]
    binary = cv2.threshold(grey, level, 255, cv2.THRESH_BINARY)[1]
    edges = cv2.bitwise_and(cv2.Canny(cv2.GaussianBlur(binary, (0, 0), 1.5), 50, 150), inside)

    circles, straight = [], edges.copy()
    for x, y, radius in _hough_circles(edges):
        cv2.circle(straight, (round(x), round(y)), round(radius), (0,), 2 * _ON_EDGE + 1)
        rim = apply(to_image, _RIM * radius + (x + 0.5, y + 0.5))
        centre, (short, long), angle = cv2.fitEllipse(rim.astype(np.float32))
        mean = round((short * long) ** 0.5 / 2, 2)
        circles.append(
            Circle(
                point(np.array(centre)),
                mean,
                point(np.array([long, short]) / 2),
                round((angle + 90) % 180, 1),
            )
        )
    lines = [Line(*map(point, apply(to_image, ends + 0.5))) for ends in _hough_lines(straight)]
    return lines, circles


def _hough_circles(edges: np.ndarray) -> list[tuple[float, float, float]]:
    """(x, y, radius) of each circle that edges follow nearly all the way round, largest first.

    Edge pixels vote over centre and radius. Only centres near the mark's are tried, and each keeps all
    its peaks: OpenCV's transforms lose some of a set of concentric circles.
    """
    y, x = np.array(np.nonzero(edges), np.float32)
    centres = (_SIDE - 1) / 2 + 2 * (np.indices((5, 5), np.float32).reshape(2, -1).T - 2)
    radii = np.hypot(x - centres[:, :1], y - centres[:, 1:]).round().astype(int)
    votes = np.array([np.bincount(row, minlength=_SIDE) for row in radii], np.float32)
    support = cv2.filter2D(votes, -1, _BAND) / (2 * np.pi * np.arange(_SIDE).clip(1))
    support[:, :_MIN_RADIUS] = 0
    circles = []
    while support.max() >= _MIN_SUPPORT:
        centre, radius = divmod(int(support.argmax()), _SIDE)
        support[:, radius - _BAND.size : radius + _BAND.size] = 0
        near = np.abs(radii[centre] - radius) <= _ON_EDGE
        # The circle through the voters, by least squares, is finer than the accumulator's cells.
        a, b, c = np.linalg.lstsq(np.c_[2 * x, 2 * y, np.ones_like(x)][near], (x * x + y * y)[near])[
            0
        ].tolist()
        circles.append((a, b, (c + a * a + b * b) ** 0.5))
    return sorted(circles, key=lambda circle: -circle[2])


def _hough_lines(edges: np.ndarray) -> list[np.ndarray]:
    """The ends (2, 2) of each straight edge, longest first. Pieces of one edge are joined."""
    thick = cv2.dilate(edges, np.ones((3, 3), np.uint8))  # lets a segment follow an edge that wavers
    found = cv2.HoughLinesP(thick, 1, np.pi / 180, _MIN_LINE, minLineLength=_MIN_LINE, maxLineGap=2)
    pieces = [] if found is None else list(found.reshape(-1, 2, 2).astype(float))
    groups: list[np.ndarray] = []
    spans: list[np.ndarray] = []
    for piece in sorted(pieces, key=lambda ends: -np.hypot(*(ends[1] - ends[0]))):
        for index, span in enumerate(spans):
            if _continues(piece, span):
                groups[index] = np.concatenate([groups[index], piece])
                spans[index] = _span(groups[index])
                break
        else:
            groups.append(piece)
            spans.append(piece)
    return spans


def _continues(piece: np.ndarray, span: np.ndarray) -> bool:
    """Whether one segment lies along another, and touches or overlaps it."""
    start, end, *tips = (complex(x, y) for x, y in (*span.tolist(), *piece.tolist()))
    length = abs(end - start)
    a, b = ((tip - start) * length / (end - start) for tip in tips)  # real: along the span; imaginary: across
    gap = max(min(a.real, b.real) - length, -max(a.real, b.real))
    return max(abs(a.imag), abs(b.imag), gap) < _SAME_LINE


def _span(points: np.ndarray) -> np.ndarray:
    """The ends of the segment that best fits some points."""
    middle = points.mean(0)
    direction = np.linalg.svd(points - middle, full_matrices=False)[2][0]
    along = (points - middle) @ direction
    return middle + np.outer([along.min(), along.max()], direction)
