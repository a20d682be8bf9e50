"""Writing a dataset folder with pastes in it."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import asdict, replace

from ..dataset import DONORS, TRAIN, DataError, Dataset, Entry, Problem, Sample, Source, Step
from ..dataset.manifest import MANIFEST
from ..decisions import Corrections, CorrectionSource, open_reviewed, write_corrections
from ..geometry import write_views
from ..jobs import Images, Runner, Stage, Summary, Tally, staged, write_dataset
from ..jobs.results import ResultCache
from ..perception import vision_enabled, vision_remedy
from ..rendering.jpeg import keeping_jpeg
from .copy_paste import CopyPaste, Pasted
from .fitting.fit import fit_model
from .fitting.model import PasteModel, SourceUse
from .fitting.survey import Survey, content_key
from .placement.shortfall import Shortfall
from .report import REPORT, write_report
from .settings import PasteOptions

COMMAND = "augment"
SAVED = "pasting.paste"
"""The saved `CopyPaste` of a build with other donors, so that new images can have them too."""
PASTED_ON = "train images pasted on"
MANY = 0.1
"""A cause of empty images gets its remedy in the notes from this share of the train images."""


class Pasting(PasteOptions, frozen=True, kw_only=True, forbid_unknown_fields=False):
    """How a dataset was pasted on. It is the settings of the `augment` step in its history."""

    seed: int = 0
    donors: tuple[str, ...] = ()
    """The names of the other donors' sources."""
    chosen: tuple[Pasted, ...] = ()
    wanted: float | None = None
    """Pastes for an image, on average."""
    reasons: dict[str, str] = msgspec.field(default_factory=dict)
    """For every class, why it was pasted or not."""
    sources: tuple[SourceUse, ...] = ()
    """The dataset itself, and then each of the other donors."""
    applied: dict[str, int] = msgspec.field(default_factory=dict)
    """Review decisions that were in effect."""
    vision: bool = False
    """Whether pretrained networks were used."""
    segmenter: str | None = None
    """What made the masks of donors that had only boxes."""
    surface_finder: str | None = None
    """What found the water that was not labelled."""

    @classmethod
    def of(cls, dataset: Dataset) -> Pasting | None:
        """That of the dataset's last `augment` step."""
        steps = [step for step in dataset.manifest.history if step.command == COMMAND]
        return msgspec.convert(steps[-1].settings, cls) if steps else None

    @property
    def options(self) -> PasteOptions:
        return PasteOptions(**{name: getattr(self, name) for name in PasteOptions.__struct_fields__})


class Augmented(Summary, kw_only=True):
    """What went into a dataset with pastes, and what the engine chose."""

    chosen: list[Pasted]
    notes: list[str]
    """Stand-ins, assumptions, classes that could not be pasted, and other things to know."""
    report: str = REPORT
    """The HTML report's name in the folder."""


def augment_dataset(
    dataset: Dataset | str | os.PathLike[str],
    out: str | os.PathLike[str],
    options: PasteOptions | None = None,
    *,
    seed: int = 0,
    donors: Sequence[str | os.PathLike[str]] = (),
    corrections: Sequence[str | os.PathLike[str]] = (),
    images: Images = "copy",
    notes: Sequence[str] = (),
    runner: Runner | None = None,
) -> Augmented:
    """Write `dataset` again as `out`, with pastes on its train split and a report of them.

    If `corrections` name an earlier build with the same options, images keep the pastes that they had there.
    """
    dataset, options = open_reviewed(dataset, runner=runner).select(None), options or PasteOptions()
    guests, reviews = list(map(Path, donors)), list(map(Path, corrections))
    settings = (options, seed, images, notes, dataset.view)
    inputs = [dataset.root, *guests]
    with staged(
        Path(out), command=COMMAND, inputs=inputs, reads=reviews, settings=settings, runner=runner
    ) as stage:
        return augment_into(
            stage, dataset, options, seed=seed, donors=guests, corrections=reviews, images=images, notes=notes
        )


def augment_into(
    stage: Stage,
    dataset: Dataset,
    options: PasteOptions,
    *,
    seed: int,
    donors: Sequence[Path] = (),
    corrections: Sequence[CorrectionSource] = (),
    images: Images = "copy",
    notes: Sequence[str] = (),
) -> Augmented:
    dataset = open_reviewed(dataset, corrections=corrections, runner=stage.runner)
    paste = CopyPaste(
        dataset, **asdict(options), seed=seed, donors=donors, corrections=corrections, runner=stage.runner
    )
    facts, names = paste.model.facts, tuple(name for path in donors for name in _source_names(path))
    pasting = Pasting(
        **asdict(options),
        seed=seed,
        donors=names,
        chosen=tuple(paste.chosen),
        wanted=paste.count * options.probability,
        reasons=facts.reasons,
        sources=(replace(facts.sources[0], name="this dataset"), *facts.sources[1:]),
        applied=_applied(paste, dataset.applied),
        vision=vision_enabled(),
        segmenter=facts.segmenter,
        surface_finder=facts.cameras.finder or None,
    )
    earlier = _earlier_entries(corrections, pasting, dataset)
    summary = write_dataset(
        stage,
        partial(_paste, paste=paste),
        ((entry, earlier.get(entry.id()) if earlier else None) for entry in dataset.entries()),
        len(dataset),
        classes=paste.classes,
        sources=_with_unlabelled(dataset, paste),
        history=[*dataset.manifest.history, Step(COMMAND, msgspec.to_builtins(pasting))],
        label="Pasting",
        images=images,
        counts=Tally(pasting.applied),
    )
    shortfalls = _shortfalls(summary.counts)
    if not summary.counts.get(PASTED_ON) and shortfalls:
        problems = [
            Problem(str(dataset.root), f"{n:,} train images have {s.cause}", _remedy(s))
            for s, n in shortfalls
        ]
        raise DataError(problems, " ".join(["Nothing could be pasted.", *facts.notes]))
    write_corrections(stage.path, paste.corrections)
    write_views(stage.path, facts.cameras.views)
    if donors or DONORS in dataset.splits:
        paste.save(stage.path / SAVED)
    remember(paste, written := Dataset(stage.path), stage.runner)
    notes = [
        *notes,
        *facts.notes,
        *(f"Not pasted: {problem}" for problem in paste.passed_over),
        *(
            f"{count:,} train images got no paste, having {cause.cause}. {_remedy(cause)}"
            for cause, count in shortfalls
            if count >= MANY * facts.images
        ),
    ]
    write_report(written, pasting, notes)
    return Augmented(**asdict(summary), chosen=paste.chosen, notes=notes)


def paste_like(
    dataset: Dataset,
    *,
    donors: Sequence[Path] = (),
    saved_in: Path | None = None,
    no_copies: bool = False,
    runner: Runner | None = None,
) -> CopyPaste | None:
    """What pastes on new images as the dataset's last `augment` did on the old. None if there was none.

    It is fitted anew, and only images that the cache does not know are surveyed. A dataset that was built
    with other donors, which are not given again, uses the file that the build left in the folder `saved_in`.
    `no_copies` vouches that no train image copies a held-out one, which spares the search.
    """
    if (pasting := Pasting.of(dataset)) is None:
        return None
    saved, options = (saved_in or dataset.root) / SAVED, pasting.options
    if donors:
        return CopyPaste(dataset, **asdict(options), seed=pasting.seed, donors=donors, runner=runner)
    reviewed = open_reviewed(dataset, runner=runner)
    if saved.is_file():
        paste = CopyPaste.load(saved, corrections=[reviewed.corrections])
        paste.model.extend(dataset.classes)
        return paste
    model = fit_model(
        reviewed, options, corrections=reviewed.corrections, held_out=not no_copies, runner=runner
    )
    return CopyPaste.of(model, options, pasting.seed, reviewed.corrections)


def remember(paste: CopyPaste, written: Dataset, runner: Runner | None = None) -> None:
    """Let the cache know the pasted images by the surveys of their originals, for when the dataset grows."""
    train, surveyor = written.select(TRAIN), paste.model.facts.surveyor
    note = partial(_remember, model=paste.model, cache=surveyor.cache())
    deque((runner or Runner(1)).map(note, train.entries(), len(train), "Noting pasted images"), maxlen=0)


def _remember(entry: Entry, *, model: PasteModel, cache: ResultCache[Survey]) -> None:
    sample = entry.sample()
    known = model.index.stored(sample) if sample.augmented else None
    if known and (key := content_key(sample)) not in cache and (survey := cache.get(known.survey)):
        cache.put(key, survey)


def _applied(paste: CopyPaste, applied: Mapping[str, int]) -> dict[str, int]:
    counts = Tally(applied)
    counts["donors left out, being banned"] = len(paste.model.donors) - sum(
        one.donors for one in paste.chosen
    )
    copies = sum(source.held_out_copies for source in paste.model.facts.sources)
    counts["images that gave no donor, being copies of held-out ones"] = copies
    return dict(+counts)


def _source_names(path: Path) -> list[str]:
    if (path / MANIFEST).is_file():
        return [source.name for source in Dataset(path).manifest.sources]
    return [path.resolve().name]


def _with_unlabelled(dataset: Dataset, paste: CopyPaste) -> list[Source]:
    """The sources, each with an entry, so that none is taken to label a class that only donors bring."""
    sources = dict(dataset.sources)
    if len(paste.classes) > len(dataset.classes):
        labelled = tuple(dataset.classes.names[dataset.classes.has_background :])
        for record in dataset.records():
            sources.setdefault(record.source, Source(record.source, "dataset", labelled))
    return list(sources.values())


def _earlier_entries(
    corrections: Sequence[CorrectionSource], now: Pasting, dataset: Dataset
) -> dict[str, Entry]:
    """By id, the train samples of those reviewed builds that were made as this one is."""
    entries: dict[str, Entry] = {}
    for path in (Path(source) for source in corrections if not isinstance(source, Corrections)):
        if (path / MANIFEST).is_file() and path.resolve() != dataset.root.resolve():
            then = Pasting.of(build := Dataset(path))
            if (
                then
                and TRAIN in build.splits
                and (then.options, then.seed, then.donors) == (now.options, now.seed, now.donors)
            ):
                entries |= {entry.id(): entry for entry in build.select(TRAIN).entries()}
    return entries


def _paste(task: tuple[Entry, Entry | None], tally: Tally, *, paste: CopyPaste) -> Sample | None:
    sample, earlier = (entry and entry.sample() for entry in task)
    assert sample is not None
    if sample.split == DONORS:
        return None
    same = earlier and earlier.source_hash == sample.source_hash
    result = keeping_jpeg(partial(paste.like, earlier=earlier) if earlier and same else paste, sample)
    if sample.split == TRAIN:
        tally[PASTED_ON] += len(result.pastes) > len(sample.pastes)
        tally["train images without labels, left as they are"] += sample.labels == "none"
        tally.update(f"train images with {note}" for note in result.note.split("; ") if note)
        tally.update(f"negatives of {one.kind}" for one in result.negatives[len(sample.negatives) :])
        tally.update(f"pastes of {one.label}" for one in result.pastes[len(sample.pastes) :])
    return result


def _shortfalls(counts: Mapping[str, int]) -> list[tuple[Shortfall, int]]:
    """Why images got nothing, the commonest cause first."""
    found = [
        (cause, count) for cause in Shortfall if (count := counts.get(f"train images with {cause.cause}"))
    ]
    return sorted(found, key=lambda pair: -pair[1])


def _remedy(cause: Shortfall) -> str:
    helped = cause in (Shortfall.NO_WATER, Shortfall.NO_SCALE) and not vision_enabled()
    return (
        cause.remedy
        + f" The `vision` extra finds water and horizons in far more images. {vision_remedy()}" * helped
    )
