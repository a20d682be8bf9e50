"""The surveys of a source's images, pooled into cameras, perspectives and one table of measurements."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import msgspec
import numpy as np

from ...dataset import DataError, Entry, Perspective, Problem, Sample
from ...decisions import Corrections
from ...geometry import Geometry, Stance, WaterSearch, fit_geometry
from ...geometry.water.finding import FoundWater
from ...jobs import Runner, Shelf, stock_shelf
from ...jobs.files import pack
from ...leaks import Shot
from ...perception.surfaces import surface_finder
from ..donors.sources import PngSource, Positions, SampleSource
from .altitudes import Altitudes, lacks_altitude
from .priors import ClassPrior
from .survey import MEASUREMENT, Survey, Surveyor, located, result_cache


@dataclass(frozen=True)
class Measured:
    """Images are numbered as in `source.giving`."""

    source: SampleSource
    surveyor: Surveyor
    surveys: Shelf[Survey]
    corrections: Corrections
    guest: bool
    pixels: np.ndarray
    """Of each class in the train split."""
    shown: dict[str, set[str]]
    """The classes of which each source has pixels."""
    labelled: int
    """The train images that have labels."""
    sizes: list[tuple[int, int]]
    hashes: list[str]
    """Of the photographs."""
    shots: list[Shot]
    """For the leak search. Empty unless they were asked for."""
    search: WaterSearch | None = None

    @cached_property
    def geometry(self) -> Geometry:
        """With reviewers' corrections of views, but not those of single images."""
        evidence = [one.evidence for one in self.surveys if one.evidence]
        return fit_geometry(evidence, self.hashes, self.search, self.corrections.views.values())

    @cached_property
    def altitudes(self) -> Altitudes:
        above = [n for n, estimate in enumerate(self.geometry.perspectives) if lacks_altitude(estimate)]
        return Altitudes.fit(
            ((self.surveys[n].objects, *self.sizes[n]) for n in above), self.surveyor.classes
        )

    @cached_property
    def estimates(self) -> list[Perspective]:
        if not self.altitudes.between:
            return self.geometry.perspectives
        frames = zip(self.geometry.perspectives, self.surveys, self.sizes, strict=True)
        return [self.altitudes.apply(estimate, (one.objects, *size)) for estimate, one, size in frames]

    @cached_property
    def perspectives(self) -> list[Perspective]:
        """With all corrections."""
        return list(map(self.corrections.perspective, self.hashes, self.estimates))

    @cached_property
    def rows(self) -> np.ndarray:
        """A `MEASUREMENT` for each group of objects."""
        found, train = (
            zip(self.surveys, self.perspectives, self.geometry.waters, strict=True),
            len(self.source.train),
        )
        rows = (
            located(survey, number, perspective, water, self.guest or number >= train)
            for number, (survey, perspective, water) in enumerate(found)
        )
        return np.frombuffer(b"".join(rows), MEASUREMENT)

    def labels(self, priors: Sequence[ClassPrior]) -> dict[str, bool]:
        """For each source, and for "" (all of them), whether it labels a surface of each of these classes.

        To list a class is not to label it: the source must have pixels of it.
        """
        shown = {"": set().union(*self.shown.values())} | self.shown
        return {name: all(names & set(prior.surfaces) for prior in priors) for name, names in shown.items()}

    def with_water(self, afloat: Collection[str], labels_water: Collection[str], runner: Runner) -> Measured:
        """Measured again, with water and its horizon found in the images of sources that label none."""
        giving, classes = self.source.giving, self.surveyor.classes
        frames = [number for number, one in enumerate(self.surveys) if one.source not in labels_water]
        load, afloat = partial(_observe, giving, self.surveyor), [name for name in afloat if name in classes]
        finder, keys = surface_finder(), [one.key for one in self.surveys]
        cache = result_cache("water", (self.surveyor, afloat, finder.name), FoundWater)
        search = WaterSearch(frames, load, classes, afloat, runner, finder, cache, keys)
        return dataclasses.replace(self, search=search)


def measure(
    source: SampleSource,
    surveyor: Surveyor,
    corrections: Corrections,
    scratch: Path,
    runner: Runner,
    *,
    guest: bool,
    with_shots: bool = False,
) -> Measured:
    """Survey the images that the cache does not know. `scratch` is a file that the result goes on reading."""
    pixels, shown = np.zeros(len(surveyor.classes), np.int64), defaultdict[str, set[str]](set)
    survey, train = partial(surveyor.survey, cache=surveyor.cache()), len(source.train)
    labelled, sizes, hashes, shots = 0, [], [], list[Shot]()
    seen = survey_all(survey, source.giving, runner, "Surveying", with_shots)
    with stock_shelf(scratch) as keep:
        for number, (found, shot) in enumerate(seen):
            keep(found)
            shots += [shot] if shot else []
            hashes.append(found.source_hash)
            labelled += found.labelled and number < train
            sizes.append((found.signature.width, found.signature.height))
            shown[found.source].update(surveyor.classes[id].name for id in found.areas)
            pixels[list(found.areas)] += np.fromiter(found.areas.values(), np.int64) * (number < train)
    surveys = Shelf(scratch, Survey)
    return Measured(
        source, surveyor, surveys, corrections, guest, pixels, dict(shown), labelled, sizes, hashes, shots
    )


def survey_all(
    survey: Callable[[Sample], Survey], samples: Positions, runner: Runner, label: str, with_shots: bool
) -> Iterator[tuple[Survey, Shot | None]]:
    """Each sample's survey and shot, from one decoding. Bad files are reported together at the end."""
    problems = list[Problem]()
    for result in runner.map(partial(_survey, survey, with_shots), samples.unparsed(), len(samples), label):
        if isinstance(result, list):
            problems += result
        else:
            yield msgspec.msgpack.decode(result[0], type=Survey), result[1]
    if problems:
        raise DataError(problems)


def _survey(
    survey: Callable[[Sample], Survey], with_shot: bool, item: Entry | Sample
) -> tuple[bytes, Shot | None] | list[Problem]:
    """The survey is packed, as unpickling its objects would cost the parent several times as much."""
    try:
        sample = item.sample() if isinstance(item, Entry) else item
        shot = Shot.of(sample) if with_shot else None  # first, as the survey decodes into a copy
        return pack(survey(sample)), shot
    except DataError as error:
        return list(error.problems)


def _observe(samples: Sequence[Sample], surveyor: Surveyor, number: int) -> tuple[Sample, list[Stance]]:
    return surveyor.observe(samples[number])


def png_rows(source: PngSource) -> np.ndarray:
    """Measurements for PNGs, as far as their headers tell: each is taken to fill its file."""
    rows = np.zeros(len(source.files), MEASUREMENT)
    rows["sample"], rows["label"] = range(len(rows)), [source.classes[file.label].id for file in source.files]
    rows["identity"] = [int(file.hash[:15], 16) for file in source.files]
    rows["width"], rows["height"] = np.transpose([file.size for file in source.files])
    rows["area"] = rows["width"] * rows["height"]
    for name in ("whole", "masked", "guest", "frame", "camera_height"):
        rows[name] = 1
    return rows
