"""Moving and combining whole samples: an affine map, Mosaic and MixUp."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ...dataset import Box, ClassMask, ClassTable, Object, Pixels, Sample, UsageError
from ...dataset.boxes import intersect, window
from ...dataset.resampling import halved

PADDING = (114, 114, 114)
MIN_VISIBLE = 0.25
"""An object with less of its box left in the frame becomes a crowd, which losses and metrics ignore."""

Part = tuple[Pixels, ClassMask, Sequence[Object]]
"""The image and the class mask within a box, and at least the objects that meet it, as the frame has them."""


def transform(sample: Sample, matrix: ArrayLike, size: tuple[int, int], classes: ClassTable) -> Sample:
    """Map a sample by a 2×3 matrix into a frame of `size` (width, height). What lies outside is ignore.

    Coordinates are continuous, so [[-1, 0, W], [0, 1, 0]] is a flip. The result keeps no paste records
    or perspective, which describe the old frame.
    """

    def part(box: Box) -> Part:
        return sample.image[window(box)], sample.mask[window(box)], sample.objects

    return transform_part(sample, part, matrix, size, classes)


def transform_part(
    sample: Sample, part: Callable[[Box], Part], matrix: ArrayLike, size: tuple[int, int], classes: ClassTable
) -> Sample:
    """`transform` of a frame of which `part` gives what a box holds. Only what will show is asked for."""
    forward = np.asarray(matrix, np.float64).reshape(-1, 3)[:2]
    (a, b, tx), (c, d, ty) = forward.tolist()
    zoom = max(abs(a) + abs(c), abs(b) + abs(d))
    x0, y0, x1, y1 = box = _source_of(forward, zoom, size, sample)
    image, mask, objects = part(box)
    local = np.array([[a, b, tx + a * x0 + b * y0], [c, d, ty + c * x0 + d * y0]])
    image = halved(image, (zoom * (x1 - x0), zoom * (y1 - y0)))  # or it would alias
    shrunk = local * ((x1 - x0) / image.shape[1], (y1 - y0) / image.shape[0], 1)
    image = cv2.warpAffine(image, _centred(shrunk), size, borderValue=PADDING)
    mask = _nearest(mask, local, size, classes.ignore_index)
    moved = [_move(item, forward, size) for item in objects if intersect(item.box, box)]
    return _derived(sample, image, mask, list(filter(None, moved)))


def _source_of(matrix: np.ndarray, zoom: float, size: tuple[int, int], sample: Sample) -> Box:
    """The box that a frame of `size` is mapped from, with its sides on the pixels of the halved image."""
    step = 1 << max(0, math.floor(-math.log2(zoom or 1)))
    spans = []
    for (across, down, start), end in zip(
        cv2.invertAffineTransform(matrix).tolist(), (sample.width, sample.height), strict=True
    ):
        ends = [(start + across * x + down * y) / step for x in (0, size[0]) for y in (0, size[1])]
        first = min(max(math.floor(min(ends)) - 1, 0), (end - 1) // step) * step
        spans.append((first, min(max((math.ceil(max(ends)) + 1) * step, first + 1), end)))
    (x0, x1), (y0, y1) = spans
    return x0, y0, x1, y1


def _centred(matrix: np.ndarray, nudge: float = 0.0) -> np.ndarray:
    """OpenCV puts whole coordinates at pixel centres, and we put them at corners."""
    return np.array([(a, b, start + (a + b - 1) / 2 - nudge) for a, b, start in matrix.tolist()])


def _nearest(values: np.ndarray, matrix: np.ndarray, size: tuple[int, int], outside: int) -> np.ndarray:
    # The nudge settles exact ties alike for a frame and for the box-sized masks cut from it.
    return cv2.warpAffine(
        values, _centred(matrix, 0.004), size, flags=cv2.INTER_NEAREST, borderValue=(outside,)
    )


def _move(item: Object, matrix: np.ndarray, size: tuple[int, int]) -> Object | None:
    (a, b, tx), (c, d, ty) = matrix.tolist()
    x0, y0, x1, y1 = item.box
    xs = [a * x + b * y + tx for x in (x0, x1) for y in (y0, y1)]
    ys = [c * x + d * y + ty for x in (x0, x1) for y in (y0, y1)]
    low, high = (round, round) if item.rle is None else (math.floor, math.ceil)
    whole: Box = low(min(xs)), low(min(ys)), high(max(xs)), high(max(ys))
    if (box := intersect(whole, (0, 0, *size))) is None:
        return None
    extent = box[2] - box[0], box[3] - box[1]
    sliver = extent[0] * extent[1] < MIN_VISIBLE * (whole[2] - whole[0]) * (whole[3] - whole[1])
    drawn = item.drawn and _move(Object(item.id, item.label, item.drawn), matrix, size)
    if item.rotated or item.drawn:
        rotated = item.rotated and item.rotated.mapped(matrix)
        item = item.replace(rotated=rotated, drawn=drawn.box if drawn else None)
    if item.mask is None:
        return item.replace(box=box, crowd=item.crowd or sliver)
    local = np.array([[a, b, xs[0] - box[0]], [c, d, ys[0] - box[1]]])
    pixels = _nearest(item.mask.view(np.uint8), local, extent, 0).view(np.bool_)
    return (item.replace(crowd=True) if sliver else item).with_mask(pixels, *box[:2])


def _derived(first: Sample, image: np.ndarray, mask: np.ndarray, objects: Sequence[Object]) -> Sample:
    stale = {
        "pastes": (),
        "negatives": (),
        "covered": (),
        "patches_from": None,
        "perspective": None,
        "calibration": None,
    }
    return first.replace(image=image, mask=mask, objects=tuple(objects), **stale)


def _numbered(objects: Sequence[Object]) -> list[Object]:
    return [item.replace(id=number) for number, item in enumerate(objects, 1)]


def _trusted_mask(sample: Sample, first: Sample, classes: ClassTable) -> np.ndarray:
    """The result counts as the first sample's source, so another source's background is ignore."""
    if sample.source == first.source or not classes.has_background:
        return sample.mask
    return np.where(sample.mask == 0, classes.dtype(classes.ignore_index), sample.mask)


def mosaic(
    samples: Sequence[Sample], classes: ClassTable, rng: np.random.Generator, size: tuple[int, int]
) -> Sample:
    """Four samples that meet at a random point in the middle half of a frame of `size` (width, height).

    Each keeps its own scale, so that small objects stay as small as they were, and gives a random crop.
    """
    if len(samples) != 4:
        raise UsageError(f"A mosaic takes four samples, not {len(samples)}.")
    width, height = size
    x, y = (max(1, round(side * rng.uniform(0.25, 0.75))) for side in size)
    image, mask = np.empty((height, width, 3), np.uint8), np.empty((height, width), classes.dtype)
    objects = []
    quarters = [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]
    for sample, box in zip(samples, quarters, strict=True):
        extent = box[2] - box[0], box[3] - box[1]
        spare = sample.width - extent[0], sample.height - extent[1]
        left, top = (int(rng.integers(min(0, room), max(0, room) + 1)) for room in spare)
        tile = transform(sample, [[1, 0, -left], [0, 1, -top]], extent, classes)
        image[window(box)], mask[window(box)] = tile.image, _trusted_mask(tile, samples[0], classes)
        objects += [item.moved(*box[:2]) for item in tile.objects]
    return _derived(samples[0], image, mask, _numbered(objects))


def mixup(first: Sample, second: Sample, classes: ClassTable, rng: np.random.Generator) -> Sample:
    """Blend two samples about equally, and keep both sets of objects.

    The second is scaled to cover the first. In the class mask a class wins over background, and a
    pixel on which two classes disagree is ignore.
    """
    zoom = max(first.width / second.width, first.height / second.height)
    other = transform(second, [[zoom, 0, 0], [0, zoom, 0]], (first.width, first.height), classes)
    weight = float(np.clip(rng.beta(32, 32), 0.35, 0.65))
    image = cv2.addWeighted(first.image, weight, other.image, 1 - weight, 0)
    a, b = first.mask, other.mask
    mask = np.where(a == b, a, classes.dtype(classes.ignore_index))
    if classes.has_background:
        mask = np.where(a == 0, _trusted_mask(other, first, classes), np.where(b == 0, a, mask))
    return _derived(first, image, mask, _numbered([*first.objects, *other.objects]))
