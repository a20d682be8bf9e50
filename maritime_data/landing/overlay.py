"""Draw what was found, in the Mark-YOLO paper's colours: lines yellow, circles blue, the centre black."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..dataset import Pixels
from .locate import Mark

_YELLOW, _BLUE, _GREEN, _BLACK, _WHITE = (
    (255, 220, 0),
    (0, 110, 255),
    (0, 220, 90),
    (0, 0, 0),
    (255, 255, 255),
)
_SHIFT = 4  # fractional bits of the coordinates given to OpenCV


def draw_marks(image: Pixels, marks: Sequence[Mark]) -> Pixels:
    """A copy of the image with its marks drawn in, or with the words "no mark"."""
    canvas, scale = image.copy(), max(max(image.shape) / 1280, 0.7)
    for mark in marks:
        x0, y0, x1, y1 = mark.box
        width = max(round((x1 - x0) / 110), 1)
        cv2.rectangle(canvas, (x0, y0), (x1 - 1, y1 - 1), _GREEN, width)
        for line in mark.lines:
            cv2.line(canvas, _fixed(line.start), _fixed(line.end), _YELLOW, width, cv2.LINE_AA, _SHIFT)
        for circle in mark.circles:
            axes = _fixed(np.add(circle.axes, 0.5).tolist())
            cv2.ellipse(
                canvas, _fixed(circle.centre), axes, circle.angle, 0, 360, _BLUE, width, cv2.LINE_AA, _SHIFT
            )
        for radius, colour in ((width + 2, _WHITE), (width + 1, _BLACK)):
            cv2.circle(canvas, _fixed(mark.centre), radius << _SHIFT, colour, -1, cv2.LINE_AA, _SHIFT)
        _caption(canvas, f"{mark.label} {mark.score:.2f}", x0, y0, scale)
    if not marks:
        _caption(canvas, "no mark", 0, 0, scale)
    return canvas


def _fixed(point: Sequence[float]) -> list[int]:
    return [round((value - 0.5) * (1 << _SHIFT)) for value in point]


def _caption(canvas: np.ndarray, text: str, x: int, y: int, scale: float) -> None:
    """Write on a green tab whose lower left corner is at (x, y), moved into the frame if need be."""
    font = (cv2.FONT_HERSHEY_SIMPLEX, 0.6 * scale)
    (width, height), descent = cv2.getTextSize(text, *font, 1)
    x, y = max(min(x, canvas.shape[1] - width - 4), 0), max(y, height + descent + 2)
    cv2.rectangle(canvas, (x, y - height - descent - 2), (x + width + 4, y), _GREEN, -1)
    cv2.putText(canvas, text, (x + 2, y - descent), *font, _BLACK, 1, cv2.LINE_AA)
