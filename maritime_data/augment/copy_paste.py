"""`CopyPaste`: the transform that the builder, the training loop and users' own loaders all call."""

from __future__ import annotations

import dataclasses
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, reduce
from operator import or_
from pathlib import Path, PurePath
from typing import Any, Self
from weakref import WeakKeyDictionary

import msgspec
import numpy as np
from msgspec.structs import replace

from ..dataset import (
    TRAIN,
    Box,
    ClassMask,
    ClassTable,
    Cutout,
    DataError,
    Dataset,
    Negative,
    Object,
    Paste,
    Pixels,
    Problem,
    Sample,
    UsageError,
)
from ..dataset.seeds import generator
from ..decisions import Corrections, CorrectionSource, Reviewed, corrections_of
from ..geometry import Mode
from ..jobs import Runner
from ..jobs.runner import keep_freed_memory
from ..rendering import NEGATIVE_KINDS, PastedFrame, extent_of, plan_negatives, render, undo
from .donors.sources import Classes, Samples, reviewed
from .fitting.fit import fit_model
from .fitting.model import PasteModel
from .placement.planner import Planner
from .placement.reading import scene_of
from .placement.scene import Scene
from .settings import MAX_COUNT, PasteOptions, PasteSettings, checked

USUAL_COUNTS = (2, 8)
"""The bounds of the pastes for an image, where their number follows the rate of real objects."""


class Pasted(msgspec.Struct, frozen=True):
    """What was chosen for one class."""

    label: str
    on: list[str]
    donors: int
    share: float
    """Of all pastes, before images turn any down."""
    distinct: int = 0
    """Donors, when near-identical ones count as one."""

    def __str__(self) -> str:
        on = ", ".join(self.on) or "water, of which none was found"
        distinct = f" ({self.distinct:,} distinct)" * (0 < self.distinct < self.donors)
        return f"{self.label} on {on}: {self.donors:,} donors{distinct}, {self.share:.0%} of draws"


class _Saved(msgspec.Struct):
    options: PasteOptions
    seed: int
    corrections: Corrections


class CopyPaste:
    """Paste objects from the train split where they could be, at the size that perspective demands.

    Making one fits a `PasteModel`, or finds it in the cache. One that was fitted on a dataset folder, or
    loaded from a file, pickles small, and all of its copies share one file.

    Args:
        dataset: A dataset, or any sequence of samples. Those outside the train split are held out.
        paste: The classes to paste. By default, those whose objects are small.
        on: The classes to paste on. By default, what each class's real objects stand on.
        count: Pastes wanted in each image. By default, half as many as there are real objects, from 2 to 8.
        classes: The table, or the names in order of id, for samples that are not a dataset.
        probability: The chance that an image is pasted on at all.
        perspective: `auto` uses all evidence, `lines` is the paper's method, and `none` is random pasting.
        donors: More donors: datasets, sequences of samples, or folders of transparent PNGs.
        corrections: Reviews whose decisions apply, besides those of the dataset and of the donors.
    """

    def __init__(
        self,
        dataset: Sequence[Sample],
        paste: str | Iterable[str] | None = None,
        on: str | Iterable[str] | None = None,
        count: int | None = None,
        seed: int = 0,
        *,
        classes: Classes | None = None,
        probability: float = 1.0,
        perspective: Mode = "auto",
        settings: PasteSettings | None = None,
        donors: Sequence[Samples] = (),
        corrections: Sequence[CorrectionSource] = (),
        runner: Runner | None = None,
    ) -> None:
        if isinstance(dataset, str | os.PathLike):
            raise UsageError(
                "Give samples, not a path: CopyPaste(open_dataset(path)), or CopyPaste.load(file)."
            )
        if isinstance(donors, str | os.PathLike | Dataset) or isinstance(corrections, str | os.PathLike):
            raise UsageError("`donors` and `corrections` are lists, also of one: donors=[path].")
        checked(perspective, Mode, "perspective (auto, lines or none)")
        given: dict[str, Any] = {"paste": _names(paste), "on": _names(on), "count": count}
        given |= {
            "probability": probability,
            "perspective": perspective,
            "settings": settings or PasteSettings(),
        }
        options, seed = checked(given, PasteOptions, "option"), checked(seed, int, "seed")
        others, samples = [reviewed(source, corrections) for source in donors], reviewed(dataset, corrections)
        assert not isinstance(samples, Path)
        standing = [source.corrections for source in (*others, samples) if isinstance(source, Reviewed)]
        standing += [] if isinstance(samples, Reviewed) else map(corrections_of, corrections)
        decided = reduce(or_, standing, Corrections())
        model = fit_model(
            samples, options, classes=classes, donors=others, corrections=decided, runner=runner
        )
        self._use(model, options, seed, decided)

    def _use(self, model: PasteModel, options: PasteOptions, seed: int, corrections: Corrections) -> None:
        def spelt(values: Mapping[str, Any]) -> dict[str, Any]:
            return {model.classes.require(name).name: value for name, value in values.items()}

        given = options.settings
        settings = replace(
            given, **{name: spelt(getattr(given, name)) for name in ("weights", "ranges", "pixels")}
        )
        self.model, self.seed, self.corrections = model, seed, corrections
        self.options = replace(options, settings=settings)
        keep_freed_memory()
        self._scenes = WeakKeyDictionary[Sample, Scene | None]()
        self._planner = Planner(model, self.options, corrections)
        if not self._planner.odds.class_weights.any():
            raise UsageError(f"Every class that can be pasted ({', '.join(self.labels)}) has a weight of 0.")
        if not self._planner.odds.class_weights[
            model.donors.table["prior"][self._planner.odds.allowed]
        ].any():
            remedy = "Lift some bans in the review page, or add donors with --donors."
            raise DataError.of("", f"every donor of {', '.join(self.labels)} is banned", remedy)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one portable file. It holds no pickle, and needs neither the dataset nor the cache."""
        decided = replace(self.corrections, accepted=frozenset(), flags={}, labels={})
        saved = msgspec.msgpack.encode(_Saved(self.options, self.seed, decided), order="deterministic")
        self.model.save(Path(path), saved)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, corrections: Sequence[CorrectionSource] = ()) -> Self:
        """What `save` wrote, which pastes exactly alike. `corrections` add later bans and horizons."""
        model = PasteModel.load(Path(path))
        saved = _Saved(PasteOptions(), 0, Corrections())
        if model.attachment:
            saved = msgspec.msgpack.decode(model.attachment, type=_Saved)
        for source in corrections:
            saved.corrections |= corrections_of(source)
        return cls.of(model, saved.options, saved.seed, saved.corrections)

    @classmethod
    def of(cls, model: PasteModel, options: PasteOptions, seed: int, corrections: Corrections) -> Self:
        """From a model that was fitted with these options. Counts and looks may differ from the fitting's."""
        self = cls.__new__(cls)
        self._use(model, options, seed, corrections)
        return self

    def __getstate__(self) -> tuple[PasteModel, PasteOptions, int, Corrections]:
        return self.model, self.options, self.seed, self.corrections

    def __setstate__(self, state: tuple[PasteModel, PasteOptions, int, Corrections]) -> None:
        self._use(*state)

    @property
    def classes(self) -> ClassTable:
        """The dataset's classes, each with its kind, and any that other donors add."""
        return self.model.classes

    @property
    def labels(self) -> list[str]:
        """The classes that are pasted."""
        return [prior.label for prior in self.model.priors]

    @property
    def settings(self) -> PasteSettings:
        return self.options.settings

    @cached_property
    def count(self) -> float:
        """The pastes wanted in an image, on average."""
        if self.options.count is not None or not self.settings.rate:
            return self.options.count or 0
        real = sum(prior.objects for prior in self.model.priors) / max(self.model.facts.images, 1)
        return float(np.clip(round(self.settings.rate * real, 1), *USUAL_COUNTS))

    @property
    def chosen(self) -> list[Pasted]:
        """For each pasted class, its surfaces and donors."""
        table, chosen = self.model.donors.table[self._planner.odds.allowed], []
        for number, prior in enumerate(self.model.priors):
            found = ["water found from pixels"] * (self.model.facts.found_water and prior.afloat)
            on = ["anything"] if self.options.anywhere else [*prior.surfaces, *found]
            clusters, share = (
                table["cluster"][table["prior"] == number],
                self._planner.odds.class_weights[number],
            )
            chosen.append(Pasted(prior.label, on, len(clusters), round(float(share), 3), len(set(clusters))))
        return chosen

    @property
    def passed_over(self) -> tuple[Problem, ...]:
        """Why other classes are not pasted."""
        return self.model.facts.problems

    @property
    def donor_hashes(self) -> set[str]:
        """The source hashes of all images that may give a donor."""
        return {
            image
            for image, allowed in zip(self.model.donors.images, self._planner.odds.allowed, strict=True)
            if allowed
        }

    @property
    def fingerprint(self) -> str:
        """Changes with the data, with review decisions, and with every setting but the seed."""
        decided = self.corrections
        verdicts = sorted(decided.banned), sorted(decided.rejected), sorted(decided.horizons.items())
        return repr((self.model.facts.fingerprint, self.options, verdicts))

    def __call__(self, sample: Sample, epoch: int = 0) -> Sample:
        """A new sample with pastes, which depend on the seed, the epoch and the sample's id alone.

        A sample that is held out, or has no labels, comes back as it is.
        """
        return self.frame(sample, epoch).whole()

    def plan(self, sample: Sample, epoch: int = 0) -> tuple[Sample, list[Paste], dict[int, Cutout]]:
        """What `render` needs: the sample with its regions, perspective and negatives; pastes; cut-outs."""
        scene = self._scene(sample, sample.id)
        return self._plan(scene, epoch) if scene else (sample, [], {})

    def frame(self, sample: Sample, epoch: int = 0) -> PastedFrame:
        """What calling it gives, planned but not drawn. Any number of crops can be drawn from it."""
        return PastedFrame(*self.plan(sample, epoch), self.classes)

    def crop(self, sample: Sample, box: Box, epoch: int = 0) -> Sample:
        """What calling it gives within the box (x0, y0, x1, y1). The rest of the frame is not drawn."""
        return self.frame(sample, epoch).crop(box)

    def on_arrays(
        self,
        image: Pixels,
        mask: ClassMask | None = None,
        objects: Iterable[Object] = (),
        *,
        key: int | str | PurePath,
        epoch: int = 0,
        in_place: bool = False,
    ) -> Sample:
        """Paste on a training image that your own loader has read.

        `image` is (H, W, 3) uint8 RGB. `mask` is (H, W) ids of `classes`, or None if `objects` are all its
        labels. `key` is anything that names the image: best its id or its file. The result's mask has the
        type of the one given. Call it before cropping or flipping: an image that was fitted on is then
        recognised, even resized or recoloured, and brings its geometry. Any other is surveyed at each call.
        `in_place` lets it draw on `image` itself, which saves a copy.
        """
        given = None if mask is None else np.asarray(mask)
        sample = Sample.create(np.ascontiguousarray(image), given, objects, id=str(key))
        scene = self._scene(sample, key if isinstance(key, str | PurePath) else "")
        result = PastedFrame(*self._plan(scene, epoch), self.classes).whole(in_place) if scene else sample
        return result if given is None else result.replace(mask=result.mask.astype(given.dtype, copy=False))

    def like(self, sample: Sample, earlier: Sample) -> Sample:
        """The sample with the pastes of an earlier build, and new ones for those that no longer hold."""
        scene, before = self._scene(sample, sample.id), undo(earlier)
        if scene is None or sample.augmented or not (earlier.pastes and earlier.perspective):
            return self(sample)
        corrected = "review" in (*scene.perspective.sources, *earlier.perspective.sources)
        if corrected and scene.perspective.horizon != earlier.perspective.horizon:
            return self(sample)
        if before.objects != undo(sample).objects or not np.array_equal(before.mask, sample.mask):
            return self(sample)
        standing = [p for p in earlier.pastes if not self.corrections.rejects(scene.source_hash, p.donor)]
        kept = [paste for paste in standing if self._planner.still_holds(scene, paste, earlier.perspective)]
        cutouts = {id: patch.cutout for id, patch in earlier.patches.items()}
        bare = sample.replace(objects=scene.objects, perspective=earlier.perspective, note=earlier.note)
        bare = bare.replace(negatives=earlier.negatives) if self._keeps_negatives(earlier) else bare
        result = render(bare, kept, cutouts, self.classes)
        if len(kept) == len(standing):
            return result
        scene = dataclasses.replace(scene, sample=result, objects=result.objects, fills={})
        return render(*self._plan(scene, 0, len(standing) - len(kept)), self.classes)

    def _keeps_negatives(self, earlier: Sample) -> bool:
        """Not if one was mined from an image that may since have been held out."""
        mined = {"", *(distractor.image for distractor in self.model.facts.distractors)}
        return all(negative.source in mined for negative in earlier.negatives)

    def _scene(self, sample: Sample, key: str | PurePath) -> Scene | None:
        """None for a sample that is not to be pasted on.

        A dataset's sample that the caller keeps in memory is measured once, and forgotten when it is let go.
        """
        if sample.split != TRAIN or sample.labels == "none":
            return None
        given = key, self.model, self.corrections, self.options.anywhere
        if not sample.loaded:
            return scene_of(sample, *given)
        if sample not in self._scenes:
            # Of a copy, as a scene that held its own key would never be freed.
            self._scenes[sample] = scene_of(sample.replace(), *given)
        return self._scenes[sample]

    def _plan(
        self, scene: Scene, epoch: int, wanted: int | None = None
    ) -> tuple[Sample, list[Paste], dict[int, Cutout]]:
        sample, focus = scene.sample, self.settings.focus
        rng = generator(self.seed, int(epoch), sample.id or scene.source_hash)
        chance, rounding = rng.random(2).tolist()
        if wanted is None:
            factor = next(
                (focus[name] for name in (sample.id, sample.group, sample.source) if name in focus), 1
            )
            wanted = min(math.floor(self.count * factor + rounding), MAX_COUNT) * (
                chance < self.options.probability
            )
        pastes, cutouts, shortfall = self._planner.plan(scene, wanted, rng)
        if chance < self.options.probability and not sample.augmented:
            taken = (extent_of(cutouts[p.id], p, sample.width, sample.height) for p in pastes)
            negatives, theirs = self._negatives(scene, epoch, filter(None, taken))
            sample, cutouts = sample.replace(negatives=tuple(negatives)), cutouts | theirs
        notes = (
            [f"fewer pastes than wanted ({shortfall.cause})" if pastes else shortfall.cause]
            if shortfall
            else []
        )
        if self.options.perspective == "lines" and any(paste.perspective == "none" for paste in pastes):
            notes.append("too few lines, here or at the donor: random pasting")
        elif self.options.perspective == "auto" and any(paste.perspective == "none" for paste in pastes):
            notes.append("pastes sized without a horizon")
        pastes = [paste for paste in pastes if not self.corrections.rejects(scene.source_hash, paste.donor)]
        planned = sample.replace(objects=scene.objects, perspective=scene.perspective, note="; ".join(notes))
        return planned, pastes, cutouts

    def _negatives(
        self, scene: Scene, epoch: int, taken: Iterable[Box]
    ) -> tuple[list[Negative], dict[int, Cutout]]:
        """They have their own random numbers, so that the pastes are the same with and without them."""
        settings, sample = self.settings, scene.sample
        factor = float(self.count > 0) if settings.negatives is None else settings.negatives
        at_sea = any(prior.on_water(self.classes) for prior in self.model.priors)
        if not (factor and at_sea and self.options.perspective == "auto" and scene.sea):
            return [], {}
        return plan_negatives(
            scene.sea.clear_of(scene.objects, taken),
            scene.appearance.frame,
            {kind: factor * settings.negative_kinds.get(kind, 1) for kind in NEGATIVE_KINDS},
            self.model.facts.distractors,
            generator(self.seed, int(epoch), sample.id or scene.source_hash, "negatives"),
        )


def _names(names: str | Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())
