"""A dataset with its standing decisions in effect. Every consumer reads datasets through `open_reviewed`.

The folder is never written. Samples that a decision changes are drawn again into the cache, and read there.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import msgspec

from ..dataset import ClassTable, DataError, Dataset, Entry, Sample
from ..dataset.manifest import MANIFEST
from ..jobs import Runner, Stage, Tally, cached, write_file, write_sample
from ..jobs.files import stamp_tree
from . import homes
from .carrying import carried
from .corrections import CORRECTIONS, Corrections, read_corrections
from .ledger import Decision, Ledger
from .outcome import Fate, Outcome, outcome_of
from .store import STORE, Folder, Store, inherited_from
from .tiles import across_tiles, tiles_in

CorrectionSource = Corrections | Folder
"""A reviewed dataset, a `--store` folder, the `review` folder of either, or a file in that."""

UNSETTLED = "conflicts between reviewers that no one has settled"
_REVISION = "revision.msgpack"
_PIXELS = ("images", "masks", "patches")
_PHRASES = {
    "accepted": "pastes accepted",
    "rejected": "pastes removed, being rejected",
    "banned": "pastes removed, their donor being banned",
    "displaced": "pastes removed, having no place under the corrected horizon",
}


class _Revised(msgspec.Struct, array_like=True):
    line: bytes
    redrawn: str
    """A digest of its files in the cache. Empty where the dataset's own still serve."""


class _Revision(msgspec.Struct):
    corrections: Corrections = Corrections()
    applied: dict[str, int] = {}
    samples: dict[str, dict[int, _Revised]] = {}
    """By split and line number."""


class Reviewed(Dataset):
    """Made by `open_reviewed`."""

    corrections: Corrections
    """To be written into every dataset that is made from this one."""
    applied: dict[str, int]
    """What the decisions did, for a command's counts."""

    def __init__(
        self,
        root: Path,
        split: str | None,
        chosen: dict[str, list[int]] | None,
        others: Sequence[CorrectionSource],
        pixels: str = "",
        runner: Runner | None = None,
    ) -> None:
        """`pixels` is the stamp of its images, masks and patches, if an earlier opening has taken that."""
        super().__init__(root, split, chosen)
        self.others = tuple(
            each if isinstance(each, Corrections) else Path(each).absolute() for each in others
        )
        self._folder, self._pixels, revision = _revision(self.root, self.others, pixels, runner or Runner(1))
        self.corrections, self.applied, self._revised = (
            revision.corrections,
            revision.applied,
            revision.samples,
        )

    def __reduce__(self) -> tuple[type[Dataset], tuple[object, ...]]:
        return Reviewed, (self.root, self.split, self.chosen, self.others, self._pixels)

    @property
    def view(self) -> tuple[object, ...]:
        return *super().view, self._digest(self.corrections)

    def entry(self, index: int) -> Entry:
        return self._revise(super().entry(index))

    def entries(self) -> Iterator[Entry]:
        return map(self._revise, super().entries()) if self._revised else super().entries()

    def _revise(self, entry: Entry) -> Entry:
        if (revised := self._revised.get(entry.split, {}).get(entry.number)) is None:
            return entry
        return entry._replace(root=self._folder if revised.redrawn else entry.root, line=revised.line)

    def fingerprint(self) -> str:
        stored = super().fingerprint()
        return self._digest(stored) if self._revised else stored

    def _digest(self, more: object) -> str:
        parts = more, [list(revised.items()) for revised in self._revised.values()]
        return hashlib.sha256(msgspec.msgpack.encode(parts, order="deterministic")).hexdigest()


def open_reviewed(
    dataset: Dataset | Folder,
    split: str | None = None,
    *,
    corrections: Iterable[CorrectionSource] = (),
    runner: Runner | None = None,
) -> Reviewed:
    """A dataset folder, or an open view of one, as its reviewers have left it by now.

    Rejected and banned pastes are gone, and corrected horizons and labels are in place. `corrections` are
    decisions made on other datasets with the same photographs.
    """
    if not isinstance(dataset, Dataset):
        dataset = Dataset(Path(dataset), split)
    elif split is not None:
        dataset = dataset.select(split)
    others, pixels = (dataset.others, dataset._pixels) if isinstance(dataset, Reviewed) else ((), "")
    return Reviewed(dataset.root, dataset.split, dataset.chosen, (*others, *corrections), pixels, runner)


def corrections_of(source: CorrectionSource) -> Corrections:
    """What stands in a review, for use on samples that are no dataset folder."""
    if isinstance(source, Corrections):
        return source
    path = _review_at(Path(source).absolute())
    subject = path if (path / MANIFEST).is_file() else homes.subject_of(path)
    return _corrections_in(path, subject)[0] if subject else read_corrections(path)


def _revision(
    root: Path, others: Sequence[Corrections | Path], pixels: str, runner: Runner
) -> tuple[Path, str, _Revision]:
    """The folder of the samples that are drawn again, the stamp of the dataset's pixels, and what changed."""
    elsewhere, others = homes.home_of(root), [each for each in others if each]
    if not (others or elsewhere or (root / STORE).exists() or (root / CORRECTIONS).exists()):
        return root, "", _Revision()
    found = [each if isinstance(each, Corrections) else _review_at(each) for each in others]
    if elsewhere and (root / STORE).exists():  # it was reviewed in both places
        found.append(root)
    stamps = [each if isinstance(each, Corrections) else _stamp_review(each) for each in (root, *found)]
    pixels = pixels or "".join(stamp_tree(root / name) for name in _PIXELS)
    records = [stamp_tree(path) for path in sorted(root.iterdir()) if path.name not in _PIXELS]
    key = msgspec.msgpack.encode((bytes(root), pixels, records, stamps), order="deterministic")
    folder = cached("revisions", key, runner, partial(_revise_dataset, root=root, others=found))
    return folder, pixels, msgspec.msgpack.decode((folder / _REVISION).read_bytes(), type=_Revision)


def _review_at(path: Path) -> Path:
    """The folder whose `review/` a user means, or else the lone corrections file."""
    for folder in (path, *path.parents[:2]):
        named = (folder, folder / "review", folder / STORE, folder / CORRECTIONS)
        if path in named and (homes.home_of(folder) or any(file.is_file() for file in named[2:])):
            return folder
    if not path.is_file():
        remedy = "Name a dataset that was reviewed, or the --store folder of its review."
        raise DataError.of(
            path, "it holds no review decisions" if path.exists() else "it does not exist", remedy
        )
    return path


def _stamp_review(path: Path) -> list[str]:
    if path.is_file():
        return [stamp_tree(path)]
    return [stamp_tree(home / "review") for home in (path, homes.home_of(path)) if home]


def _corrections_in(path: Path, fallback: Path) -> tuple[Corrections, list[Decision]]:
    """What stands in another review, and its withdrawals of bans and corrections."""
    if path.is_file():
        return read_corrections(path), []
    subject = path if (path / MANIFEST).is_file() else homes.subject_of(path) or fallback
    store = Store(subject, path if subject != path or (path / STORE).exists() else None)
    ledger, made = (
        store.ledger,
        {"donor": "banned", **dict.fromkeys(("horizon", "view", "cutout"), "corrected")},
    )
    withdrawn = [
        Decision(each.kind, each.target, "open")
        for each in ledger.log
        if made.get(each.kind) == each.verdict != ledger.verdict(each.kind, each.target)
        and each.action not in ledger.undone
    ]
    return carried(ledger, Dataset(subject), store.built_with), withdrawn


def _revise_dataset(stage: Stage, *, root: Path, others: Sequence[Corrections | Path]) -> None:
    dataset, store = Dataset(root), Store(root)
    ledger, earlier = store.ledger, store.built_with
    for other in others:
        theirs, withdrawn = (other, []) if isinstance(other, Corrections) else _corrections_in(other, root)
        earlier |= theirs
        for decision in (*withdrawn, *inherited_from(theirs, dataset)):
            own = ledger.get(decision.kind, decision.target)
            firm = own and (own.action or decision.kind in ("donor", "view"))
            if not (firm and decision.verdict == "accepted"):  # that never lifts a rejection or a ban
                ledger.add(decision)
    earlier |= spread_over_tiles(ledger, dataset)
    revision, tally = _Revision(carried(ledger, dataset, earlier)), Tally()
    tally["donors banned"] = len(revision.corrections.banned)
    tally[UNSETTLED] = len(ledger.conflicts())
    tally["donors' masks mended"] = len(revision.corrections.masks)
    changed = []
    for entry in dataset.entries():
        outcome = outcome_of(entry.record(), ledger)
        count_effects(outcome, outcome.kept, tally)
        if outcome.changes(outcome.kept) or (
            outcome.record.perspective != outcome.perspective() and outcome.record.perspective
        ):
            changed.append((entry, outcome))
    redraw = partial(_revise_sample, folder=stage.path, classes=dataset.classes)
    results = stage.runner.map(redraw, changed, len(changed), "Applying decisions") if changed else ()
    for (entry, _), revised in zip(changed, results, strict=True):
        revision.samples.setdefault(entry.split, {})[entry.number] = revised
    revision.applied = {phrase: count for phrase, count in tally.items() if count}
    write_file(stage.path / _REVISION, msgspec.msgpack.encode(revision))


def spread_over_tiles(ledger: Ledger, dataset: Dataset) -> Corrections:
    """Let what a reviewer decided on one tile hold in those that overlap it, unless they were judged too."""
    if not (tiles := tiles_in(dataset.records())):
        return Corrections()
    made = Ledger(decision for decision in ledger.log if decision.action)
    spread = across_tiles(carried(made, dataset, Corrections()), tiles)
    for decision in inherited_from(spread, dataset):
        if not ((own := ledger.get(decision.kind, decision.target)) and own.action):
            ledger.add(decision)
    return spread


def _revise_sample(task: tuple[Entry, Outcome], *, folder: Path, classes: ClassTable) -> _Revised:
    entry, outcome = task
    sample, redrawn = revised_sample(entry.sample(), outcome, outcome.kept, classes), ""
    if outcome.changes(outcome.kept):
        sample, redrawn = write_sample(folder, sample, classes), outcome.version(outcome.kept)
    return _Revised(msgspec.json.encode(sample.record()) + b"\n", redrawn)


def revised_sample(sample: Sample, outcome: Outcome, fates: list[Fate], classes: ClassTable) -> Sample:
    """The sample with just these of its pastes, and with its corrected horizon and labels."""
    result = outcome.draw(sample, fates, classes)
    return result.replace(perspective=outcome.perspective()) if sample.perspective else result


def count_effects(outcome: Outcome, fates: list[Fate], tally: Tally) -> None:
    tally.update(_PHRASES[fate.status] for fate in outcome.fates if fate.status in _PHRASES)
    tally["pastes resized to a corrected horizon"] += sum(f.paste.matrix != f.built.matrix for f in fates)
    tally["samples with a corrected horizon"] += bool(outcome.horizon)
    tally["samples in a corrected view"] += bool(outcome.view)
    tally["samples with corrected labels"] += bool(outcome.labels)
    tally["samples kept, though still flagged"] += outcome.status == "flagged"
