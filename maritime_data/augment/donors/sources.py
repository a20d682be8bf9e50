"""Where donors come from: the samples that are fitted on, other samples, or a folder of transparent PNGs."""

from __future__ import annotations

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, overload

import msgspec
import numpy as np
from zlib_ng import zlib_ng

from ...dataset import (
    BACKGROUND,
    DONORS,
    TRAIN,
    ClassTable,
    DataError,
    Dataset,
    Entry,
    ImageFile,
    Sample,
    UsageError,
)
from ...dataset.extents import Extents
from ...dataset.images import content_hash, read_bytes
from ...dataset.manifest import MANIFEST
from ...decisions import CorrectionSource, open_reviewed
from ...jobs import walk_files
from ...jobs.files import pack, stamp
from ...perception import image_key
from ..inputs import check_ids, normalised

Samples = Sequence[Sample] | str | os.PathLike[str]
"""Samples, or the path of a dataset folder. As donors, also the path of a folder of PNGs."""
Classes = ClassTable | Mapping[int, str] | Iterable[str]
"""A table, or the names of the ids."""


class _Member(NamedTuple):
    samples: Sequence[Sample]
    position: int
    identity: str
    """Of its image, if that has no hash."""
    classes: ClassTable | None = None
    """To check it against, if it comes from a user's own code."""


class Positions(Sequence[Sample]):
    """Some samples of other sequences. Each comes as a fresh copy, so that what it decodes is let go."""

    def __init__(self, members: Iterable[_Member] = ()) -> None:
        self._members = list(members)

    def __len__(self) -> int:
        return len(self._members)

    def __add__(self, other: Positions) -> Positions:
        return Positions(self._members + other._members)

    @overload
    def __getitem__(self, index: int) -> Sample: ...
    @overload
    def __getitem__(self, index: slice) -> Positions: ...
    def __getitem__(self, index: int | slice) -> Sample | Positions:
        if isinstance(index, slice):
            return Positions(self._members[index])
        samples, position, identity, classes = self._members[index]
        sample = samples[position]
        if classes:
            check_ids(sample := normalised(sample, classes), classes)
        return msgspec.structs.replace(sample, original=sample.original or identity or None)

    def __iter__(self) -> Iterator[Sample]:
        return map(self.__getitem__, range(len(self)))

    def unparsed(self) -> Iterator[Entry | Sample]:
        """For workers, which can parse a dataset's samples themselves."""
        for index, (samples, position, identity, _) in enumerate(self._members):
            yield samples.entry(position) if isinstance(samples, Dataset) and not identity else self[index]


@dataclass(frozen=True)
class SampleSource:
    """Samples, sorted by what they may be used for. Making one decodes nothing."""

    name: str
    classes: ClassTable
    train: Positions
    giving: Positions
    """Train, and then the donors split."""
    held_out: Positions
    labelled: dict[str, set[str]]
    """The classes that each of its own sources labels."""
    extents: Extents
    states_height: bool
    """Whether any calibration gives the camera's height."""
    stamp: str
    """Changes with any sample, label or file."""

    @classmethod
    def of(cls, samples: Sequence[Sample], classes: Classes | None = None) -> SampleSource:
        name, labelled, stored = "the samples", {}, isinstance(samples, Dataset)
        walk: Iterable[tuple[Sequence[Sample], int, Sample]]
        if isinstance(samples, Dataset):
            name, classes, whole = str(samples.root), classes or samples.classes, Dataset(samples.root)
            labelled = {source: set(entry.labelled) for source, entry in samples.sources.items()}
            ours = samples.select(None)  # a subset gives fewer donors, but all that is held out stays so
            parts = [ours.select(split) for split in (TRAIN, DONORS) if split in ours.splits]
            parts += [whole.select(split) for split in whole.splits if split not in (TRAIN, DONORS)]
            walk = ((part, index, sample) for part in parts for index, sample in enumerate(part))
        else:
            walk = ((samples, index, samples[index]) for index in range(len(samples)))
        digest, labels, masked, height = hashlib.sha256(), set[str](), False, False
        members, extents = defaultdict(list), Extents()
        for part, index, sample in walk:
            if not isinstance(sample, Sample):
                raise UsageError(f"Give Samples, as `Sample.create` makes them, not {type(sample).__name__}.")
            identity = "" if sample.source_hash else image_key(sample)
            members[sample.split if sample.split in (TRAIN, DONORS) else ""].append((part, index, identity))
            files = map(_stamp, (sample.image_from, sample.mask_from))
            digest.update(pack((sample.record(), identity, *files)))
            masked |= sample.mask_from is not None
            height |= bool(sample.calibration and sample.calibration.height)
            labels.update(item.label for item in sample.objects)
            extents.add(sample)
        if not members[TRAIN]:
            remedy = "Make one with `maritime-data split`, or rename a split with `maritime-data merge`."
            cause = "it has no train split, and donors come from train alone"
            raise DataError.of(name, cause, remedy if stored else 'Give some samples split="train".')
        table = _class_table(name, classes, labels, masked)
        train, donors, held_out = (
            Positions(_Member(*member, None if stored else table) for member in members[split])
            for split in (TRAIN, DONORS, "")
        )
        return cls(
            name, table, train, train + donors, held_out, labelled, extents, height, digest.hexdigest()
        )


def _stamp(origin: np.ndarray | ImageFile | Path | None) -> str:
    if isinstance(origin, np.ndarray):
        return str(zlib_ng.crc32(np.ascontiguousarray(origin).data))
    return stamp(origin) if isinstance(origin, Path) else ""


def _class_table(name: str, classes: Classes | None, labels: set[str], masked: bool) -> ClassTable:
    """The table as it was given. Where no class mask fixes its ids, background is put first."""
    if classes is None and masked:
        raise UsageError("Give `classes`: the name of each id in the samples' class masks.")
    if isinstance(classes, Mapping | str):
        classes = [classes] if isinstance(classes, str) else [classes[id] for id in sorted(classes)]
    table = classes if isinstance(classes, ClassTable) else ClassTable.from_names(classes or sorted(labels))
    if unknown := sorted(labels - set(table.names)):
        cause = f"it has objects of {unknown[0]!r}, which is not among its classes ({', '.join(table.names)})"
        raise DataError.of(name, cause, "Add that class, or give it its old name back.")
    if masked or table.has_background:
        return table
    shifted = (msgspec.structs.replace(entry, id=entry.id + 1) for entry in table)
    return ClassTable((ClassTable.from_names([BACKGROUND])[0], *shifted))


class Png(NamedTuple):
    path: Path
    name: str
    """Its path from the folder."""
    label: str
    hash: str
    size: tuple[int, int]


@dataclass(frozen=True)
class PngSource:
    """PNGs whose alpha is their mask. Each is of the class that its folder is named after."""

    name: str
    classes: ClassTable
    files: tuple[Png, ...]

    @classmethod
    def scan(cls, root: Path, loose_label: str) -> PngSource:
        """`loose_label` is the class of the PNGs that lie directly in `root`."""
        files = []
        for name, path in walk_files(root):
            if name.lower().endswith(".png") and "/." not in f"/{name}":
                image = ImageFile.from_bytes(read_bytes(path), path)
                label = name.partition("/")[0] if "/" in name else loose_label
                files.append(
                    Png(Path(path), name, label, content_hash(image.data), (image.width, image.height))
                )
        if not files:
            remedy = "Give a dataset folder, or a folder of transparent PNGs with a subfolder for each class."
            raise DataError.of(root, "it holds no donors", remedy)
        return cls(str(root), ClassTable.from_names(sorted({file.label for file in files})), tuple(files))

    @property
    def stamp(self) -> str:
        return content_hash(repr([file[1:] for file in self.files]).encode())


DonorSource = SampleSource | PngSource


def reviewed(samples: Samples, corrections: Sequence[CorrectionSource] = ()) -> Sequence[Sample] | Path:
    """A dataset with its review decisions in effect. Other samples, and a folder of PNGs, are as they are."""
    if isinstance(samples, str | os.PathLike):
        if not (root := Path(samples).absolute()).joinpath(MANIFEST).exists():
            return root
        samples = Dataset(root)
    if isinstance(samples, Dataset):
        return open_reviewed(samples, corrections=corrections)
    return samples if hasattr(samples, "__getitem__") else list(samples)


def open_source(donors: Sequence[Sample] | Path, paste: Sequence[str], classes: ClassTable) -> DonorSource:
    """Other donors. The class masks of samples that bring no table have our ids."""
    if isinstance(donors, Path):
        return PngSource.scan(donors, paste[0] if len(paste) == 1 else donors.name)
    own_table = isinstance(donors, Dataset) or all(sample.mask_from is None for sample in donors)
    return SampleSource.of(donors, None if own_table else classes)
