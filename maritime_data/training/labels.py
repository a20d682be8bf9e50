"""Which samples a network uses, which classes it predicts, and how a dataset's labels map onto those."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from ..dataset import DONORS, TRAIN, ClassInfo, ClassTable, DataError, Dataset, Object, Record, UsageError
from ..models import IGNORE
from ..models.base import Task

SCORING_SPLITS = ("val", "test")


def training_part(dataset: Dataset) -> Dataset:
    """The train split of a dataset with several splits, or else the one split that it has."""
    part = dataset.select(TRAIN) if len(dataset.splits) > 1 else dataset
    if DONORS in part.splits:
        raise UsageError(f"The {DONORS!r} split only gives objects to paste. Train on {TRAIN!r}.")
    return part


def scoring_part(dataset: Dataset) -> Dataset:
    """A split that was asked for by name, or else `val`, or else `test`."""
    if dataset.split is not None:
        return dataset
    for split in SCORING_SPLITS:
        if dataset.splits.get(split):
            return dataset.select(split)
    remedy = "Make one with `maritime-data split`, or name another with --split."
    raise DataError.of(dataset.root, "it has no val or test split to score on", remedy)


def natural_task(dataset: Dataset) -> Task:
    """Segmentation, unless the labels are boxes alone."""
    return "segment" if any(record.labels == "masks" for record in dataset.records()) else "detect"


def usable(dataset: Dataset, task: Task) -> dict[int, Record]:
    """The records whose labels serve a task, by index."""
    wanted = ("masks",) if task == "segment" else ("masks", "boxes")
    found = {index: record for index, record in enumerate(dataset.records()) if record.labels in wanted}
    if not found:
        remedy = "Choose a detector, such as yolox-s, for boxes; label the images if they have nothing."
        cause = f"no {'/'.join(dataset.splits)} sample is labelled with {' or '.join(wanted)}"
        raise DataError.of(dataset.root, cause, remedy)
    return found


def output_classes(task: Task, datasets: Sequence[Dataset], more: Iterable[ClassTable] = ()) -> ClassTable:
    """What a network predicts, numbered from 0: every class, or for a detector those that have objects."""
    entries: dict[str, ClassInfo] = {}
    for table in (*(dataset.classes for dataset in datasets), *more):
        entries |= {entry.name: entry for entry in table if entry.name not in entries}
    if task == "detect":
        own = {name for dataset in datasets for name in dataset.classes.names}
        boxed = {item.label for dataset in datasets for r in dataset.records() for item in r.objects}
        entries = {n: e for n, e in entries.items() if e.kind != "stuff" and (n in boxed or n not in own)}
        if not entries:
            remedy = "Choose a segmenter, such as small."
            raise DataError.of(datasets[0].root, "it has no objects for a detector to learn", remedy)
    return ClassTable(tuple(msgspec.structs.replace(e, id=id) for id, e in enumerate(entries.values())))


def renumbering(source: ClassTable, outputs: ClassTable) -> np.ndarray:
    """A look-up from mask values to the outputs of the same name, with `IGNORE` for the rest."""
    table = np.full(source.ignore_index + 1, IGNORE, np.int64)
    table[: len(source)] = [outputs[name].id if name in outputs else IGNORE for name in source.names]
    return table


def unlabelled_outputs(dataset: Dataset, record: Record, outputs: ClassTable) -> np.ndarray:
    """(outputs,) bool: the classes that may be in a sample without being labelled there."""
    names = {dataset.classes[id].name for id in dataset.unlabelled_classes(record)}
    if dataset.classes.has_background:
        names |= {name for name in outputs.names if name not in dataset.classes}
    return np.array([name in names for name in outputs.names])


def is_excused(item: Object) -> bool:
    """Whether a detector is neither asked to find an object nor blamed for finding it."""
    return item.crowd or bool(item.attributes.get("difficult"))
