"""What one image and a model's answer to it add to the scores."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..dataset import ClassMask, ClassTable, Dataset, Sample, without_machine_masks
from .boxes import Boxes, Frame
from .curves import count_pixels
from .masks import Counts, count_mask
from .sightings import Sightings, sight_boxes, sight_chances
from .truth import countable, has_drawn_masks, objects_of, renumbering, unlabelled_outputs

CLAIMED = 0.25
"""The score from which a box of an unlabelled class is reported."""


class Segmentation(NamedTuple):
    mask: ClassMask
    chances: Mapping[int, np.ndarray]
    """(H, W) from 0 to 1, for each class whose objects are to be scored."""


class Counted(NamedTuple):
    counts: Counts
    """`maybe` and `unchecked` by class: whether it is unlabelled here, and the boxes or share of pixels
    that the model then gave it. For a segmenter, those of `count_mask` too, and `count_pixels`
    of each flat class as `chances`."""
    sightings: Sightings
    frame: Frame | None
    """For a detector."""


def count_image(
    dataset: Dataset, sample: Sample, classes: ClassTable, answer: Boxes | Segmentation
) -> Counted:
    """Hold an answer, in the ids of `classes`, against a sample of the dataset as it was labelled.

    Machine-made masks count as the boxes that they were made from. A prediction of a class that the
    sample's source does not label is set aside.
    """
    drawn, sample = has_drawn_masks(sample), without_machine_masks(sample, dataset.classes)
    maybe = unlabelled_outputs(dataset, sample, classes)
    if isinstance(answer, Boxes):
        objects = objects_of(sample, dataset.classes, countable(classes))
        aside = maybe[answer.labels]
        unchecked = np.bincount(answer.labels[aside & (answer.scores >= CLAIMED)], minlength=len(classes))
        frame = Frame(objects, Boxes(*(part[~aside] for part in answer)))
        return Counted({"maybe": maybe, "unchecked": unchecked}, sight_boxes(*frame, classes), frame)
    truth, predicted = renumbering(dataset.classes, classes)[sample.mask], answer.mask
    unchecked = np.zeros(len(classes), np.int64)
    if not dataset.classes.has_background:  # every pixel has a class of its own, so none is open
        maybe[:] = False
    elif maybe.any():
        aside = maybe[predicted] & (sample.mask == 0)
        unchecked = np.bincount(predicted[aside], minlength=len(classes))
        predicted = np.where(aside, 0, predicted)
    chances = {label: chance for label, chance in answer.chances.items() if not maybe[label]}
    objects = objects_of(sample, dataset.classes, [classes[label].name for label in chances])
    counts = {name: values * drawn for name, values in count_mask(truth, predicted, classes).items()}
    if flat := [entry.id for entry in classes if entry.kind == "flat"]:
        known = {label: (truth >= 0) & (drawn and label in chances) for label in flat}
        counts["chances"] = np.array(
            [count_pixels(truth[k] == label, chances.get(label, truth)[k]) for label, k in known.items()]
        )
    counts |= {"maybe": maybe, "unchecked": unchecked / truth.size, "set aside": unchecked * drawn}
    return Counted(counts, sight_chances(objects, truth, chances, classes), None)
