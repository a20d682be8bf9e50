"""Connected regions of a class mask, as objects."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from operator import itemgetter

import cv2
import numpy as np

from .boxes import tighten, window
from .classes import ClassTable
from .objects import Object
from .sample import Sample
from .types import BoolMask, ClassMask


def class_areas(mask: ClassMask, classes: ClassTable) -> np.ndarray:
    """Pixels for each mask value from 0 to the ignore index."""
    flat = mask.ravel()
    starts = np.append(0, (flat[1:] != flat[:-1]).nonzero()[0] + 1)  # masks are long runs: count those
    lengths = np.diff(starts, append=flat.size)
    return np.bincount(flat[starts], lengths, classes.ignore_index + 1).astype(np.int64)


def with_class_mask(sample: Sample, classes: ClassTable) -> Sample:
    """The sample itself, or one with a class mask made from its objects if it has none.

    Masks are painted on background, the largest first. The background in a bare box is ignore.
    """
    if sample.mask_from is not None:
        return sample
    mask = np.zeros((sample.height, sample.width), classes.dtype)
    for item in sorted(sample.objects, key=lambda item: (item.rle is not None, -item.area)):
        if item.mask is None:
            mask[window(item.box)] = classes.ignore_index
        else:
            mask[window(item.box)][item.mask] = classes[item.label].id
    return sample.replace(mask=mask)


def with_open_stuff(sample: Sample, classes: ClassTable) -> Sample:
    """The sample with background for the ignore in bare boxes of stuff, unless another box holds it too.

    A box of water or sky does not say which of its pixels those are, so they are found as if unlabelled.
    """
    if not (stuff := [o for o in sample.objects if o.rle is None and classes[o.label].kind == "stuff"]):
        return sample
    unknown = np.zeros(sample.mask.shape, np.bool_)
    for item in stuff:
        unknown[window(item.box)] = True
    for item in sample.objects:
        if classes[item.label].kind != "stuff":
            unknown[window(item.box)] = False
    return sample.replace(mask=np.where(unknown & (sample.mask == classes.ignore_index), 0, sample.mask))


def region_objects(
    sample: Sample, classes: ClassTable, labels: Iterable[str], derived: bool = False
) -> list[Object]:
    """An object for each connected region of those `labels` that have no objects in the sample.

    Ids follow on from the sample's own, class by class in the table's order.
    """
    wanted = set(labels) - {item.label for item in sample.objects}
    if not wanted:
        return []
    areas = class_areas(sample.mask, classes)
    first_id = max((item.id for item in sample.objects), default=0) + 1
    found: list[Object] = []
    for entry in classes:
        if entry.name not in wanted or not areas[entry.id] or not (tight := tighten(sample.mask == entry.id)):
            continue
        (left, top, _, _), pixels = tight
        for x, y, region in _regions(pixels):
            item = Object.from_mask(
                first_id + len(found),
                entry.name,
                region,
                left + x,
                top + y,
                origin="component",
                derived=derived,
            )
            found += [item] if item else []
    return found


def _regions(pixels: BoolMask) -> Iterator[tuple[int, int, BoolMask]]:
    """The 8-connected regions, top to bottom, each with its corner.

    Tracing outlines costs what the regions do, where labelling every pixel would cost the frame.
    """
    outlines = cv2.findContours(pixels.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    outer = [outline for outline in outlines if cv2.contourArea(outline, oriented=True) <= 0]  # not holes
    for (row, column), outline in sorted(((o[0, 0, ::-1].tolist(), o) for o in outer), key=itemgetter(0)):
        x, y, width, height = cv2.boundingRect(outline)
        crop = pixels[y : y + height, x : x + width].astype(np.uint8)
        cv2.floodFill(crop, None, (column - x, row - y), (2,), flags=8)
        yield x, y, crop == 2
