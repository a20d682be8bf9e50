"""New images for a dataset that may be split, pasted and reviewed. The old ones stay as they are."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ..augment import CopyPaste, Pasting, paste_like, remember
from ..augment.building import PASTED_ON, SAVED
from ..dataset import ASIDE, DONORS, TRAIN, ClassTable, DataError, Dataset, Entry, Sample, Step
from ..dataset.manifest import MANIFEST
from ..dataset.seeds import generator
from ..decisions import Reviewed, open_reviewed, write_corrections
from ..decisions.corrections import read_corrections
from ..decisions.tiles import across_tiles, tiles_in
from ..formats.converting import convert_into
from ..formats.detect import detect_format
from ..formats.options import ConvertOptions
from ..formats.source import SourceFolder
from ..formats.table import FORMATS
from ..geometry import write_views
from ..jobs import Images, Runner, Stage, Summary, Tally, staged, write_dataset
from ..leaks import Shot, find_links, shots_of
from ..rendering.jpeg import keeping_jpeg
from .dealing import Member, deal, group_names
from .masks import MaskOptions, masks_into
from .naming import Joining, Names, joinings
from .split import count_moves, key_of, members_of, moved
from .tiles import TileOptions, tile_into
from .unify import check_renames, extend

Folder = str | os.PathLike[str]

_NUMBERED = re.compile(r"class (\d+)")
"""What `convert` calls a class that its source does not name."""


class AddOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    rename: dict[str, str] = {}
    """The new images' class names to the dataset's. `background` and `ignore` are valid new names."""
    convert: dict[str, Any] = {}
    """Options of `convert`, for new images that are not a dataset yet."""


class AddResult(msgspec.Struct, kw_only=True):
    summary: Summary
    """Of the whole new dataset."""
    added: dict[str, int]
    """New images, by split."""
    new_classes: list[str]
    aside: list[str]
    """Ids of the new images that could join no split without a leak."""
    warnings: list[str]


class Place(NamedTuple):
    """A new image's id, split and group in the dataset."""

    id: str
    split: str
    group: str | None


def _recorded(dataset: Dataset, *commands: str) -> list[dict[str, Any]]:
    """The settings of these commands in the dataset's making, the latest first."""
    return [step.settings for step in reversed(dataset.manifest.history) if step.command in commands]


def _converted(stage: Stage, old: Dataset, source: Path, given: Mapping[str, Any]) -> tuple[Path, Summary]:
    """Convert a source, with those of the dataset's own options that its format takes.

    One in the dataset's format that only numbers its classes, as a batch of YOLO labels does, gets its names.
    """
    options = ConvertOptions.of({**given, "images": "link"})
    format = options.format or detect_format(SourceFolder(source, options, stage.runner))
    then = next(iter(_recorded(old, "convert")), {})
    alike = format == then.get("format")
    kept = {"levels", *FORMATS[format].options, *["preset"] * alike} - {"classes"}
    settings = {name: value for name, value in then.items() if name in kept} | {**given, "images": "link"}
    summary = convert_into(child := stage.child("converted"), source, ConvertOptions.of(settings))
    named = {entry.source_id: entry.name for entry in old.classes if entry.source_id is not None}
    numbers = [int(found[1]) for found in map(_NUMBERED.fullmatch, summary.classes) if found]
    if alike and numbers and len(numbers) >= len(summary.classes) - 1 and named:
        names = [named.get(number, f"class {number}") for number in range(max(*numbers, *named) + 1)]
        options = ConvertOptions.of(settings | {"classes": names})
        summary = convert_into(child := stage.child("named"), source, options)
    return child.path, summary


def _unseen(old: Dataset, new: Reviewed, counts: Tally) -> Reviewed | None:
    """Without the images that the dataset has under the same name: a user may well pass the grown folder."""
    ids: dict[str, list[str]] = {}
    for record in old.records():
        ids.setdefault(record.source_hash, []).append(record.id)
        if record.tile:
            ids.setdefault(record.tile.photograph, []).append(record.id)
    fresh = []
    for record in new.records():
        if record.augmented:
            cause = "it has pastes, whose donors may be held out in the dataset"
            raise DataError.of(
                new.root, cause, "Add the dataset that it was made from: it will be pasted on."
            )
        if not any(f"_{record.id}_" in f"_{id}_" for id in ids.get(record.source_hash, ())):
            fresh.append(record.id)
    counts["images left out, being in the dataset already"] = len(new) - len(fresh)
    return new.subset(fresh) if fresh else None


def _prepared(stage: Stage, old: Dataset, new: Reviewed, names: Mapping[str, str], counts: Tally) -> Reviewed:
    """The new images with machine-made masks and in tiles, if the old ones were given those."""
    for number, step in enumerate(old.manifest.history):
        child = stage.child(f"step-{number}")
        if step.command == "masks":
            wanted = {entry.name for entry in map(old.classes.find, step.settings["classes"]) if entry}
            classes = tuple(theirs for theirs, ours in names.items() if ours in wanted)
            if wanted and not classes:
                continue
            options = MaskOptions(min_score=step.settings["min_score"], classes=classes)
            counts.update(masks_into(child, new, options, "link").counts)
        elif step.command == "tile":
            counts.update(tile_into(child, new, msgspec.convert(step.settings, TileOptions), "link").counts)
        else:
            continue
        new = open_reviewed(child.path, runner=stage.runner)
    return new


def _shares(old: Dataset) -> dict[str, float]:
    """Those of the last `add`, so that they do not drift, or else the splits' own."""
    last = next(iter(_recorded(old, "add", "split")), {})
    sizes = {TRAIN: 0.0, **{name: size for name, size in old.splits.items() if name not in (DONORS, ASIDE)}}
    for record in old.records():
        if record.labels == "none" and record.split in sizes:
            sizes[record.split] -= 1
    sizes[TRAIN] = sizes[TRAIN] or len(old)
    shares = last.get("shares") or {name: size / sum(sizes.values()) for name, size in sizes.items() if size}
    return dict(shares)


def _donor_shots(
    old: Sequence[Shot], saved: Path, donors: Sequence[Path], runner: Runner
) -> tuple[list[Shot], set[str]]:
    """The images outside the dataset that gave it donors, or may yet, and the hashes of all such."""
    hashes = {donor for shot in old for donor in shot.donors}
    hashes |= CopyPaste.load(saved).donor_hashes if saved.is_file() and not donors else set()
    given = [open_reviewed(path, runner=runner) for path in donors if (path / MANIFEST).is_file()]
    giving = (
        dataset.select(split) for dataset in given for split in (TRAIN, DONORS) if split in dataset.splits
    )
    shots = [shot for dataset in giving for shot in shots_of(dataset, runner)]
    absent = hashes - {shot.hash for shot in (*old, *shots)}
    return [*shots, *Shot.remembered(sorted(absent))], hashes


@dataclass(frozen=True)
class _Join:
    joining: Joining

    def __call__(self, task: tuple[Entry, Place | None], tally: Tally) -> Sample:
        entry, place = task
        if place is None:
            return entry.sample()
        sample, relabelling = entry.sample(), self.joining.relabelling
        sample = relabelling.apply(sample, self.joining.sources[sample.source], tally)
        return moved(self.joining.renamed(sample, tally), place.split, relabelling.new, tally).replace(
            group=place.group
        )


@dataclass(frozen=True)
class _Paste:
    paste: CopyPaste
    new: frozenset[str]

    def __call__(self, entry: Entry, tally: Tally) -> Sample:
        sample = entry.sample()
        if sample.id not in self.new or sample.split != TRAIN:
            return sample
        result = keeping_jpeg(self.paste, sample)
        tally[f"new {PASTED_ON}"] += bool(result.pastes)
        tally.update(f"new train images with {note}" for note in result.note.split("; ") if note)
        return result


def _members(
    old: Dataset, shots: Sequence[Shot], new: Dataset, joining: Joining, runner: Runner
) -> tuple[list[Member], list[Member]]:
    """The old images and the new as dealing sees them, the new under the dataset's classes and groups."""
    pattern = next((step["group_by"] for step in _recorded(old, "split") if "group_by" in step), "")
    labelled = (record.labels != "none" for record in old.records())
    fixed = [
        Member(shot, has_labels, fixed=shot.split, key=key_of(pattern, shot.id))
        for shot, has_labels in zip(shots, labelled, strict=True)
    ]
    members, relabelling = members_of(new, runner), joining.relabelling
    for member in members:
        shot = member.shot
        source, group = joining.sources[shot.source].name, joining.groups.get(shot.group, shot.group)
        member.key, id = key_of(pattern, shot.id), joining.ids.get(shot.id, shot.id)
        member.shot = msgspec.structs.replace(shot, id=id, source=source, group=group)
        member.present = sorted(
            set(relabelling.ids[member.present].tolist()) - {relabelling.new.ignore_index}
        )
    return fixed, members


def _renames(old: Dataset, new: ClassTable, given: Mapping[str, str]) -> dict[str, str]:
    """Those given, and those that the dataset's own images went through."""
    check_renames(given, [new])
    earlier = {a: b for step in reversed(_recorded(old, "merge", "add")) for a, b in step["rename"].items()}
    return {a: b for a, b in earlier.items() if not old.classes.find(a)} | dict(given)


def _places(
    old: Dataset, new: Dataset, joining: Joining, donors: Sequence[Path], runner: Runner, counts: Tally
) -> list[Place]:
    """Where each new image goes. Only those are searched for among the rest."""
    shots = shots_of(old, runner)
    fixed, members = _members(old, shots, new, joining, runner)
    guests, trained = _donor_shots(shots, old.root / SAVED, donors, runner)
    everyone = [*members, *fixed, *(Member(shot, False, fixed=DONORS) for shot in guests)]
    links = find_links([member.shot for member in everyone], runner, asked=range(len(members)))
    dealt = deal(everyone, links, _shares(old), generator("add", len(old)), trained=trained)
    count_moves(everyone, dealt, counts)
    ids = [member.shot.id for member in members]
    return list(map(Place, ids, dealt.splits, group_names(everyone, dealt)))


def _joined(
    stage: Stage,
    old: Reviewed,
    new: Dataset | Path,
    options: AddOptions,
    donors: Sequence[Path],
    images: Images,
) -> tuple[Summary, list[Place]]:
    """Fill a stage with the old samples and the new, which have their splits but no pastes yet."""
    counts, skipped, given = Tally(old.applied), [], new if isinstance(new, Path) else new.root
    if isinstance(new, Path) and not (new / MANIFEST).is_file():
        new, converted = _converted(stage, old, new, options.convert)
        counts, skipped = counts + Tally(converted.counts), converted.skipped
    if (fresh := _unseen(old, open_reviewed(new, runner=stage.runner), counts)) is None:
        raise DataError.of(given, f"all its images are in {old.root.name} already", "Name the new images.")
    renames = _renames(old, fresh.classes, options.rename)
    relabellings = extend(old.classes, fresh.classes, renames)
    fresh = _prepared(stage, old, fresh, relabellings[1].names, counts)
    names = [(number, Names.of(sample)) for number, part in enumerate((old, fresh)) for sample in part]
    own, joining = joinings([old, fresh], relabellings, names)
    places = _places(old, fresh, joining, donors, stage.runner, counts)

    inherited = across_tiles(old.corrections, tiles_in(fresh.records()))
    write_corrections(stage.path, inherited | fresh.corrections | old.corrections)
    # A source that had no entry would be taken to label the new classes too.
    sources = {name: msgspec.structs.replace(source, name=name) for name, source in own.sources.items()}
    made = {"rename": renames, "shares": _shares(old), "history": msgspec.to_builtins(fresh.manifest.history)}
    summary = write_dataset(
        stage,
        _Join(joining),
        chain(zip(old.entries(), repeat(None)), zip(fresh.entries(), places, strict=True)),
        len(old) + len(fresh),
        classes=joining.relabelling.new,
        sources=[*(old.sources | sources | old.sources).values(), *joining.sources.values()],
        history=(*old.manifest.history, Step("add", made)),
        label="Joining",
        images=images,
        counts=counts,
    )
    return msgspec.structs.replace(summary, skipped=skipped), places


def _pasted(
    stage: Stage,
    joined: Dataset,
    old: Dataset,
    places: Sequence[Place],
    donors: Sequence[Path],
    images: Images,
    before: Summary,
) -> Summary:
    """Fill a stage with the joined dataset, with pastes on its new train images."""
    # If no old image copies a held-out one, no new one was dealt so, and that search need not run again.
    pasting = Pasting.of(old)
    clean = bool(pasting and pasting.sources and not pasting.sources[0].held_out_copies)
    paste = paste_like(joined, donors=donors, saved_in=old.root, no_copies=clean, runner=stage.runner)
    assert paste is not None
    write_corrections(stage.path, read_corrections(joined.root) | paste.corrections)
    write_views(stage.path, paste.model.facts.cameras.views)
    summary = write_dataset(
        stage,
        _Paste(paste, frozenset(place.id for place in places)),
        joined.entries(),
        len(joined),
        classes=max(joined.classes, paste.classes, key=len),
        sources=joined.manifest.sources,
        history=joined.manifest.history,
        label="Pasting",
        images=images,
        counts=Tally(before.counts),
    )
    remember(paste, Dataset(stage.path), stage.runner)
    if donors or (old.root / SAVED).is_file():
        paste.save(stage.path / SAVED)
    return msgspec.structs.replace(summary, skipped=before.skipped)


def add_into(
    stage: Stage,
    dataset: Dataset,
    new: Dataset | Path,
    options: AddOptions | None = None,
    *,
    donors: Sequence[Path] = (),
    images: Images = "copy",
) -> AddResult:
    """Fill a stage with the dataset and the new images."""
    options, old, warnings = (
        options or AddOptions(),
        open_reviewed(dataset, runner=stage.runner).select(None),
        [],
    )
    if Pasting.of(old):
        summary, places = _joined(child := stage.child("joined"), old, new, options, donors, "link")
        summary = _pasted(stage, Dataset(child.path), old, places, donors, images, summary)
    else:
        summary, places = _joined(stage, old, new, options, donors, images)
        warnings += ["The new images got no pastes: the dataset was merged after it was pasted on."] * bool(
            summary.pastes
        )
    return AddResult(
        summary=summary,
        added=dict(Tally(place.split for place in places)),
        new_classes=summary.classes[len(old.classes) :],
        aside=[place.id for place in places if place.split == ASIDE],
        warnings=warnings,
    )


def add_images(
    dataset: Dataset | Folder,
    new: Dataset | Folder,
    out: Folder,
    options: AddOptions | None = None,
    *,
    donors: Sequence[Folder] = (),
    images: Images = "copy",
    runner: Runner | None = None,
) -> AddResult:
    """Write `dataset` to `out` together with `new`, which is a dataset or anything that `convert` reads.

    The new images are given masks, tiled, split and pasted on as the old ones were. `donors` replace the
    other donors that the dataset was built with.
    """
    old, guests, options = (
        open_reviewed(dataset, runner=runner),
        list(map(Path, donors)),
        options or AddOptions(),
    )
    more = open_reviewed(new, runner=runner) if isinstance(new, Dataset) else Path(new)
    path, view = (more, None) if isinstance(more, Path) else (more.root, more.view)
    with staged(
        Path(out),
        command="add",
        inputs=[old.root, path, *guests],
        reads=ConvertOptions.of(options.convert).inputs(),
        settings=(old.view, view, options, images),
        runner=runner,
    ) as stage:
        return add_into(stage, old, more, options, donors=guests, images=images)
