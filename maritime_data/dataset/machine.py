"""Putting machine-made masks into a sample, and taking them out again: they are no truth to score on."""

from __future__ import annotations

from collections.abc import Sequence

from .boxes import window
from .classes import ClassTable
from .objects import Object
from .sample import Sample

SCORE = "score"
"""The attribute that holds the estimate of a machine-made mask's IoU with the true one."""


def without_stuff(sample: Sample, classes: ClassTable) -> Sample:
    """The sample with only the objects that may claim a mask's pixels. Water is drawn right across boats."""
    return sample.replace(objects=tuple(o for o in sample.objects if classes[o.label].kind != "stuff"))


def with_machine_masks(sample: Sample, made: Sequence[Object], classes: ClassTable) -> Sample:
    """The sample with `made` in place of its objects of the same ids.

    The rest of each box stays ignore: it may hold a mast that the mask missed.
    """
    if not made:
        return sample
    mask, new = sample.mask.copy(), {item.id: item for item in made}
    for item in sorted(made, key=lambda item: item.area):
        part = mask[window(item.box)]
        part[(part == classes.ignore_index) & item.mask] = classes[item.label].id
    objects = tuple(new.get(item.id, item) for item in sample.objects)
    return sample.replace(mask=mask, objects=objects, labels="masks")


def without_machine_masks(sample: Sample, classes: ClassTable) -> Sample:
    """The sample as its source labelled it: each such object is a box again, and its pixels are ignore."""
    made = {item.id: item for item in sample.objects if item.origin == "machine" and not item.pasted}
    if not made:
        return sample
    mask = sample.mask.copy()
    for item in made.values():
        part = mask[window(item.box)]
        part[(part == classes[item.label].id) & item.mask] = classes.ignore_index
    objects = tuple(_box_only(item) if item.id in made else item for item in sample.objects)
    bare = not any(item.rle for item in objects) and not mask[mask != classes.ignore_index].any()
    return sample.replace(mask=mask, objects=objects, labels="boxes" if bare else sample.labels)


def _box_only(item: Object) -> Object:
    attributes = {name: value for name, value in item.attributes.items() if name != SCORE}
    return item.replace(box=item.drawn or item.box, rle=None, origin=None, drawn=None, attributes=attributes)
