"""`check`: train the same network on each arm, with paired seeds and equal steps, and compare."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ..dataset import DataError, Dataset, UsageError
from ..decisions import open_reviewed
from ..jobs import Runner, cache_folder, staged
from ..scoring.findings import Fold, absence, find
from ..scoring.masks import is_seascape
from ..scoring.page import write_findings
from ..scoring.truth import SCORING_SPLITS, countable, labelled, objects_of, scoring_part
from .arms import Arm, digest, standard_arms
from .hardware import Hardware
from .held_out import make_folds, refuse_leaks, resemblance_notes
from .labels import count_use, natural_task, training_part
from .report import Report
from .runs import task_of
from .settings import Settings, preset
from .trainer import WeightsError
from .trials import Notice, Trial

SEEDS, FOLDS = 3, 3
FOLDED = range(150, 2500)
"""Train images for which folds are the default. Fewer cannot spare a third; with more, val will do."""
STEPS_PER_IMAGE, MIN_STEPS = {"segment": 3, "detect": 10}, 80
"""The default length of a run, up to that of its preset."""
OBJECT_SHARE = 0.4
"""Images are shrunk until their median object spans no more than this share of a crop."""
SEA_STAGES = 2
"""Of the segmenter where water is the only surface. Small obstacles need little context, so it saves time."""


def check_settings(dataset: Dataset, scoring: Dataset | None = None, /, **changes: Any) -> Settings:
    """The defaults of `check`, with changes: a segmenter if there are drawn masks to score, else a detector.

    A small dataset gets fewer steps, and one of large objects is seen from farther away.
    """
    training, model = training_part(dataset), changes.get("model")
    if scoring is None and dataset.split is None and any(map(dataset.splits.get, SCORING_SPLITS)):
        scoring = scoring_part(dataset)
    task = (
        task_of(model, changes.get("options", {})) if model else natural_task(training, scoring or training)
    )
    settings, things = preset(f"check-{task}", **changes), countable(dataset.classes)
    steps = min(max(MIN_STEPS, STEPS_PER_IMAGE[task] * len(training)), settings.steps or math.inf)
    sides = [
        math.sqrt(item.width * item.height) * settings.scale_for(record.width, record.height)
        for record in training.records()
        for item in record.objects
        if item.label in things and not item.pasted
    ]
    zoom = round(float(np.clip(OBJECT_SHARE * min(settings.size) / np.median(sides or 1), 0.1, 1)), 2)
    fitted = {"steps": steps, "zoom": zoom}
    if not model and is_seascape(dataset.classes):
        settings = settings.replace(options={"stages": SEA_STAGES} | settings.options)
    return settings.replace(**{name: value for name, value in fitted.items() if name not in changes})


def check(
    dataset: Dataset,
    arms: Mapping[str, Arm] | None = None,
    *,
    scoring: Dataset | None = None,
    settings: Settings | None = None,
    seeds: int | Iterable[int] = SEEDS,
    folds: int | None = None,
    labels: Sequence[str] | None = None,
    out: Path | str | None = None,
    device: str | None = None,
    runner: Runner | None = None,
    notice: Notice = lambda _: None,
) -> Report:
    """Tell whether the last arm beats the first, and every other that neither pastes nor transforms.

    Finished runs are remembered, and never trained again.

    Args:
        dataset: Its train split is trained on, or all of it if it is a view of one split.
        arms: By name; `standard_arms()` by default.
        scoring: A view to score on; the dataset's val or test split by default.
        seeds: How many, or which.
        folds: Hold out each of this many parts of train in turn, and score it along with val. 1 scores
            val alone. By default there are three, unless `scoring` is given or train does not suit.
        labels: The classes that the verdict is about; those that are pasted by default.
        out: A folder for the report and its page; one in the cache by default.
        notice: Receives the estimate of time, and warnings, before training starts.

    Raises:
        DataError: A scoring image is trained on, gave a donor or has pastes.
    """
    arms, runner = dict(standard_arms() if arms is None else arms), runner or Runner()
    numbers = list(dict.fromkeys(range(seeds) if isinstance(seeds, int) else seeds))
    if not arms or not numbers or (folds is not None and folds < 1):
        raise UsageError("A check needs at least one arm, one seed and one fold.")
    arms = {
        name: replace(arm, dataset=arm.dataset and open_reviewed(arm.dataset)) for name, arm in arms.items()
    }
    dataset, scoring = open_reviewed(dataset, runner=runner), scoring and open_reviewed(scoring)
    shared = (settings or check_settings(dataset, scoring)).in_equal_steps(len(training_part(dataset)))
    hardware = Hardware.choose(device, shared.precision)
    trial, alike = _trial(
        lambda pairs: Trial.plan(pairs, arms, shared, numbers, labels, hardware, runner),
        dataset,
        scoring,
        arms,
        folds,
        runner,
    )
    notes = resemblance_notes(alike, scoring or scoring_part(dataset)) if alike else []
    notes += _absent(trial.held_out, trial.labels)
    for note in notes:
        notice(note)
    roots = sorted({root for run in trial.runs.values() for root in (run.dataset.root, run.scoring.root)})
    key = digest(list(arms), [run.path.name for run in trial.runs.values()])
    folder = Path(out or cache_folder() / "checks" / key)
    with staged(folder, command="check", inputs=roots, settings=None) as stage:
        try:
            trained = trial.finish(runner, notice)
        except WeightsError as error:
            notes.append(f"{error} For now every arm trains from scratch, which needs more --steps.")
            notice(notes[-1])
            trial, shared = trial.from_scratch(), shared.from_scratch()
            trained = trial.finish(runner, notice)
        scores, parts = trial.scores(), [Fold(held).with_horizons(runner) for held in trial.held_out]
        rivals = [name for place, (name, arm) in enumerate(arms.items()) if arm.is_plain or not place]
        findings = find(scores, parts, trial.labels, rivals)
        for name, result in findings.arms.items():
            result.loading_share = trial.loading_share(name)
        last = open_reviewed([*arms.values()][-1].dataset or dataset)
        findings.counts = last.applied | count_use(training_part(last), trial.task)
        findings.notes, findings.folder = notes + findings.notes, str(folder)
        report = Report(
            **msgspec.structs.asdict(findings),
            settings=shared,
            seeds=numbers,
            folds=len(parts),
            hardware=str(hardware),
            near_duplicates=alike,
            runs_reused=len(trial.runs) - trained,
        )
        write_findings(stage.path, report, report.method(), scores, parts)
    return report


def check_pair(
    plain: Dataset, other: Dataset, rivals: Mapping[str, Arm] | None = None, **options: Any
) -> Report:
    """Tell whether training on `other` beats training on `plain`, and any `rivals` that train on `plain`.

    The options are those of `check`.
    """
    names = (plain.root.name, other.root.name)
    first, second = names if len({*names, *(rivals or ())}) == 2 + len(rivals or ()) else ("first", "second")
    share = max((arm.oversample for arm in (rivals or {}).values()), default=0.0)
    return check(plain, {first: Arm(), **(rivals or {}), second: Arm(None, share, other)}, **options)


def _trial(
    plan: Callable[[Sequence[tuple[Dataset, Dataset]]], Trial],
    dataset: Dataset,
    scoring: Dataset | None,
    arms: Mapping[str, Arm],
    folds: int | None,
    runner: Runner,
) -> tuple[Trial, list[tuple[str, str]]]:
    """The runs, by folds or on the scoring images alone, once nothing leaks; and the near-duplicates."""
    training, others = training_part(dataset), [training_part(a.dataset) for a in arms.values() if a.dataset]
    records = labelled(training).values()
    foldable = scoring is None and not others and not any(record.augmented for record in records)
    if (asked := folds is not None and folds > 1) and not foldable:
        raise UsageError(
            "Folds score parts of train: give one dataset without pastes, and no split to score on."
        )
    if asked and not (dataset.split is None and dataset.splits.get("val")):
        return plan(make_folds(training, None, folds or FOLDS, runner)), []
    scoring = scoring or scoring_part(dataset)
    alike = refuse_leaks(scoring, [training, *others], runner)
    if asked or (folds is None and foldable and len(records) in FOLDED):
        try:
            return plan(make_folds(training, scoring, folds or FOLDS, runner)), alike
        except (DataError, UsageError):  # too few scenes, or a fold without a donor
            if asked:
                raise
    return plan([(training, scoring)]), alike


def _absent(held_out: Sequence[Dataset], labels: Sequence[str]) -> list[str]:
    """A note on the pasted classes of which no scoring image has an object."""
    missing = set(labels)
    for part in held_out:
        for sample in part:
            if not missing:
                return []
            missing -= {item.label for item in objects_of(sample, part.classes, missing)}
    return [absence(sorted(missing))] if missing else []
