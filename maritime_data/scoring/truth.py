"""What may serve as truth, and how a dataset's labels map onto the classes that a model predicts."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from ..dataset import ClassTable, DataError, Dataset, Object, Record, Sample
from ..dataset.regions import region_objects
from ..geometry.stance import MIN_AREA

SCORING_SPLITS = ("val", "test")
IGNORE = -100
"""A pixel of which nothing is known, as torch's losses write it."""


def scoring_part(dataset: Dataset) -> Dataset:
    """A split that was asked for by name, or else `val`, or else `test`."""
    if dataset.split is not None:
        return dataset
    for split in SCORING_SPLITS:
        if dataset.splits.get(split):
            return dataset.select(split)
    remedy = "Make one with `maritime-data split`, or name another with --split."
    raise DataError.of(dataset.root, "it has no val or test split to score on", remedy)


def labelled(dataset: Dataset) -> dict[int, Record]:
    """The records that have masks or boxes, by index."""
    found = {index: record for index, record in enumerate(dataset.records()) if record.labels != "none"}
    if not found:
        cause = f"no {'/'.join(dataset.splits)} sample is labelled with masks or boxes"
        raise DataError.of(dataset.root, cause, "Label the images first.")
    return found


def has_drawn_masks(record: Record) -> bool:
    """Whether a sample's masks came with its labels, and were not all made from boxes."""
    origins = {item.origin for item in record.objects if not item.pasted}
    return record.labels == "masks" and not (origins and origins <= {"machine", None})


def require_shared_classes(dataset: Dataset, classes: ClassTable) -> None:
    if not any(entry.name in dataset.classes for entry in classes if entry.role != "background"):
        cause = f"it has none of the network's classes ({', '.join(classes.names)})"
        raise DataError.of(dataset.root, cause, "Choose a dataset with the same class names.")


def countable(classes: ClassTable) -> list[str]:
    """The classes that come as objects."""
    return [entry.name for entry in classes if entry.kind != "stuff"]


def objects_of(sample: Sample, classes: ClassTable, labels: Collection[str]) -> list[Object]:
    """A sample's objects of some classes. Where it has masks alone, they are its connected regions."""
    regions = region_objects(sample, classes, labels) if sample.labels == "masks" else []
    own = [item for item in sample.objects if item.label in labels]
    return [item for item in own + regions if not is_speck(item)]


def is_speck(item: Object) -> bool:
    """Whether it is a real region of a class mask that is too small to count as an object."""
    return item.origin == "component" and not item.pasted and item.area < MIN_AREA


def renumbering(source: ClassTable, outputs: ClassTable) -> np.ndarray:
    """A look-up from mask values to the outputs of the same name, with `IGNORE` for the rest."""
    table = np.full(source.ignore_index + 1, IGNORE, np.int64)
    table[: len(source)] = [outputs[name].id if name in outputs else IGNORE for name in source.names]
    return table


def unlabelled_outputs(dataset: Dataset, record: Record, outputs: ClassTable) -> np.ndarray:
    """(outputs,) bool: the classes that may be in a sample without being labelled there."""
    names = {dataset.classes[id].name for id in dataset.unlabelled_classes(record)}
    names |= {entry.name for entry in outputs if entry.name not in dataset.classes}
    return np.array([entry.name in names and entry.role != "background" for entry in outputs])


def is_excused(item: Object) -> bool:
    """Whether a model is neither asked to find an object nor blamed for finding it."""
    return item.crowd or bool(item.attributes.get("difficult"))
