"""Fitting a `PasteModel`: surveying the samples, choosing, and cutting the donors out."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from ...dataset import ClassTable, Dataset, Sample
from ...decisions import Corrections
from ...jobs import Runner, Stage, cached
from ...jobs.files import pack
from ...leaks import Shot
from ...leaks.checking import leaks_between
from ...perception import vision_enabled
from ...perception.segmenters import box_segmenter
from ..donors.sources import Classes, DonorSource, PngSource, Positions, SampleSource, open_source
from ..settings import PasteOptions, PasteSettings
from .choosing import Chooser, all_lost, joined
from .classes import join_classes, settle_classes
from .distractors import mine
from .index import ImageEntry
from .measuring import Measured, measure, png_rows, survey_all
from .model import Facts, ModelWriter, PasteModel, SourceUse
from .stocking import Supply, stock_bank
from .survey import Surveyor

MODEL = "model.paste"
LOW_CAMERA = 1.0
"""The metres assumed where no object can tell. Too low a guess gives large pastes, too high a one toys."""
FITTED_SETTINGS = ("detector", "kinds", "rename", "roles", "sizes", "camera_height")
"""The others count only when pastes are planned."""


def fit_model(
    samples: Sequence[Sample],
    options: PasteOptions | None = None,
    *,
    classes: Classes | None = None,
    donors: Sequence[Sequence[Sample] | Path] = (),
    corrections: Corrections | None = None,
    held_out: bool = True,
    runner: Runner | None = None,
) -> PasteModel:
    """Fit on the train split of `samples`, or find the model in the cache. Bans have no part in it.

    Without `held_out`, the other splits are neither searched for copies nor remembered.
    """
    given, runner = options or PasteOptions(), runner or Runner()
    settings = PasteSettings(**{name: getattr(given.settings, name) for name in FITTED_SETTINGS})
    options = PasteOptions(paste=given.paste, on=given.on, perspective=given.perspective, settings=settings)
    verdicts = ("banned", "rejected", "accepted", "flags", "labels")
    corrections = replace(
        corrections or Corrections(), **{name: getattr(Corrections(), name) for name in verdicts}
    )
    own = SampleSource.of(samples, classes)
    own = own if held_out else dataclasses.replace(own, held_out=Positions())
    guests = [open_source(source, options.paste, own.classes) for source in donors]
    inputs = [(source.name, source.stamp, source.classes) for source in (own, *guests)]
    labelled = {name: sorted(labels) for name, labels in own.labelled.items()}
    key = inputs, labelled, options, corrections, held_out, vision_enabled()
    folder = cached("models", key, runner, _Fitting(own, guests, options, corrections).write)
    if not all(isinstance(source, Dataset | Path) for source in (samples, *donors)):
        return PasteModel(folder / MODEL).without_cache()
    again: dict[str, Any] = {
        "classes": own.classes,
        "donors": donors,
        "corrections": corrections,
        "held_out": held_out,
    }
    return PasteModel(folder / MODEL, partial(fit_model, samples, options, **again))


@dataclass(frozen=True)
class _Fitting:
    own: SampleSource
    guests: Sequence[DonorSource]
    options: PasteOptions
    corrections: Corrections

    def write(self, stage: Stage) -> None:
        own_classes = settle_classes(self.own, self.options)
        classes, names = join_classes(own_classes, self.guests, self.options)
        chooser = Chooser(self.own, classes, self.options)
        chooser.check()
        home, labels_water = self._measure(own_classes, chooser, stage)
        held_out, shots = self._held_out(home.surveyor, stage.runner)
        supplies = self._supplies(home, names, shots, stage)
        choice = chooser.choose(home, supplies)
        priors, selections = choice.priors, choice.selections
        with (stage.path / MODEL).open("wb") as file:
            writer = ModelWriter(file)
            table, counts = stock_bank(supplies, selections, priors, classes, writer.add_crop, stage.runner)
            lost = [all_lost(prior, selections) for n, prior in enumerate(priors) if n not in table["prior"]]
            problems = choice.problems + lost
            if not len(table):
                raise chooser.refusal(problems)
            digest = hashlib.sha256(table.tobytes() + pack((priors, self.options)))
            for entry in chain(self._entries(home), held_out):
                writer.add_entry(entry)
                digest.update(pack((entry.survey, entry.perspective, entry.water)))
            sources = zip((self.own, *self.guests), supplies, counts, strict=True)
            facts = Facts(
                classes=classes,
                priors=priors,
                reasons=choice.reasons | {p.place: f"{p.cause.capitalize()}. {p.remedy}" for p in problems},
                problems=joined(problems),
                notes=tuple(chooser.assumptions(priors, home)),
                sources=tuple(
                    SourceUse(Path(s.name).name, n, len(one.held_out_copies)) for s, one, n in sources
                ),
                segmenter=None
                if all(one.rows["masked"].all() for one in selections)
                else box_segmenter().name,
                surveyor=home.surveyor,
                cameras=home.geometry.cameras,
                altitudes=home.altitudes,
                labels_water=labels_water,
                found_water=any(home.geometry.waters),
                distractors=tuple(mine(home, supplies[0].held_out_copies, priors, classes)),
                images=home.labelled,
                fingerprint=digest.hexdigest(),
            )
            writer.finish(facts, table)

    def _measure(
        self, classes: ClassTable, chooser: Chooser, stage: Stage
    ) -> tuple[Measured, dict[str, bool]]:
        """Our own images, with water found where it is needed; and for each source, whether it is not."""
        options, settings = self.options, self.options.settings
        assumed = None if any(entry.kind == "thing" for entry in classes) else LOW_CAMERA
        surveyor = Surveyor(
            classes, options.perspective, settings.detector, settings.camera_height or assumed
        )
        given = self.own, surveyor, self.corrections, stage.scratch / "own", stage.runner
        home = measure(*given, guest=False, with_shots=bool(self.own.held_out))
        priors = chooser.priors(home) if classes.has_background and not options.anywhere else []
        afloat = [p for p in priors if p.afloat and (p.objects or options.paste or self.guests)]
        labels_water = home.labels(afloat)
        if not all(labels_water.values()):
            labelled = [name for name, labels in labels_water.items() if labels]
            home = home.with_water([prior.label for prior in afloat], labelled, stage.runner)
        return home, labels_water

    def _held_out(self, surveyor: Surveyor, runner: Runner) -> tuple[list[ImageEntry], list[Shot]]:
        if not (samples := self.own.held_out):
            return [], []
        glance = partial(surveyor.glance, cache=surveyor.cache())
        seen = list(survey_all(glance, samples, runner, "Noting held-out images", with_shots=True))
        entries = [ImageEntry(s.id, s.source_hash, s.signature, s.objects, held_out=True) for s, _ in seen]
        return entries, [shot for _, shot in seen if shot]

    def _supplies(
        self, home: Measured, names: Sequence[dict[str, str]], held_out: Sequence[Shot], stage: Stage
    ) -> list[Supply]:
        """Our own donors and then each guest's, less the images that show the same as a held-out one."""
        origins: list[Measured | PngSource] = [home]
        for number, source in enumerate(self.guests, 1):
            if isinstance(source, PngSource):
                origins.append(source)
                continue
            surveyor = Surveyor(settle_classes(source), home.surveyor.mode, home.surveyor.detector)
            given = source, surveyor, self.corrections, stage.scratch / f"guest-{number}", stage.runner
            origins.append(measure(*given, guest=True, with_shots=bool(held_out)))
        shots = [shot for origin in origins if isinstance(origin, Measured) for shot in origin.shots]
        leaks = leaks_between(held_out, shots, stage.runner) if held_out else []
        copies = np.unique([leak.other for leak in leaks if leak.shows_the_same]).astype(int)
        supplies, first = [], 0
        own_names = {name: name for name in self.own.classes.names}
        for origin, renames in zip(origins, (own_names, *names), strict=True):
            if isinstance(origin, PngSource):
                supplies.append(Supply(origin, origin.classes, renames, png_rows(origin)))
                continue
            theirs = copies[(copies >= first) & (copies < first + len(origin.shots))] - first
            rows = origin.rows[~np.isin(origin.rows["sample"], theirs)]
            supplies.append(
                Supply(origin, origin.surveyor.classes, renames, rows, frozenset(theirs.tolist()))
            )
            first += len(origin.shots)
        return supplies

    def _entries(self, home: Measured) -> Iterator[ImageEntry]:
        found = zip(home.surveys, home.estimates, home.geometry.waters, strict=True)
        for one, estimate, water in islice(found, len(self.own.train)):
            yield ImageEntry(
                one.id,
                one.source_hash,
                one.signature,
                one.objects,
                one.fills,
                estimate,
                water,
                survey=one.key,
            )
