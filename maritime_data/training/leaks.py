"""Keeping scoring images out of training."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..augment import CopyPaste
from ..dataset import DataError, Dataset, Problem, Record

_REMEDY = "Remove it from one side, or split again with `maritime-data split`."


def refuse_leaks(
    records: Iterable[Record], scoring: Dataset, trained_on: Sequence[Dataset], pastes: Sequence[CopyPaste]
) -> None:
    """Raise a DataError that names each scoring image which is trained on, gave a donor, or is pasted on."""
    causes = {digest: "it gives objects to paste" for paste in pastes for digest in paste.donor_hashes}
    for dataset in trained_on:
        for record in dataset.records():
            where = f"{record.split}/{record.id} of {dataset.root.name}"
            causes |= {paste.donor.image: f"it gave an object to {where}" for paste in record.pastes}
            causes |= dict.fromkeys((record.hash, record.source_hash), f"it is trained on as {where}")
    problems = []
    for record in records:
        place = f"{record.split}/{record.id}"
        if cause := causes.get(record.source_hash) or causes.get(record.hash):
            problems.append(Problem(str(scoring.root), f"the image is scored, but {cause}", _REMEDY, place))
        elif record.pastes:
            remedy = "Score on images as they were taken."
            problems.append(Problem(str(scoring.root), "the image is scored, but has pastes", remedy, place))
    if problems:
        raise DataError(problems, "Nothing was trained: the score would be too good.")
