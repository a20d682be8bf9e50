"""Pictures of samples for people to judge: the horizon and the pastes marked, and close-ups."""

from __future__ import annotations

import base64

import cv2
import numpy as np

from ..dataset import Box, Paste, Pixels, Sample
from ..dataset.boxes import enclose
from ..dataset.images import encode_preview
from ..dataset.resampling import halved

HORIZON_COLOUR = (0, 229, 255)
PASTE_COLOUR = (255, 214, 10)


def fit_width(image: Pixels, width: int) -> Pixels:
    size = width, max(1, round(image.shape[0] * width / image.shape[1]))
    how = cv2.INTER_LINEAR if width < image.shape[1] else cv2.INTER_CUBIC
    return cv2.resize(halved(image, size), size, interpolation=how)


def embedded(picture: Pixels) -> str:
    """For an `img` of a page that holds its own pictures."""
    return "data:image/jpeg;base64," + base64.b64encode(encode_preview(picture)).decode()


def paste_box(sample: Sample, paste: Paste) -> Box | None:
    """The box around what shows of a paste's parts."""
    ids = {part.object for part in paste.parts}
    boxes = [item.box for item in sample.objects if item.id in ids]
    return enclose(*boxes) if boxes else None


def marked(sample: Sample, width: int) -> Pixels:
    """The image at `width`, with its horizon dashed and a frame around each paste."""
    picture, zoom = fit_width(sample.image, width), width / sample.width
    if sample.perspective and (horizon := sample.perspective.horizon):
        for x in range(0, width, 18):
            start, end = ((column, round(horizon.y_at(column / zoom) * zoom)) for column in (x, x + 9))
            cv2.line(picture, start, end, HORIZON_COLOUR, 1, cv2.LINE_AA)
    for paste in sample.pastes:
        if box := paste_box(sample, paste):
            x0, y0, x1, y1 = (round(side * zoom) for side in box)
            cv2.rectangle(picture, (x0 - 4, y0 - 4), (x1 + 3, y1 + 3), PASTE_COLOUR, 1)
    return picture


def close_up(image: Pixels, box: Box, side: int) -> Pixels:
    """A square picture of a box and its surroundings."""
    height, width = image.shape[:2]
    span = min(max(2 * (box[2] - box[0]), 2 * (box[3] - box[1]), 40), width, height)
    left = int(np.clip((box[0] + box[2] - span) // 2, 0, width - span))
    top = int(np.clip((box[1] + box[3] - span) // 2, 0, height - span))
    return fit_width(image[top : top + span, left : left + span], side)
