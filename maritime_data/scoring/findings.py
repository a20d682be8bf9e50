"""What a comparison found: each arm's figures, the differences between arms, and the verdict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import msgspec
import numpy as np

from ..dataset import Dataset, Record
from ..jobs import Runner
from .curves import FOUND, OBJECT_AP, PIXEL_AP, parts_of
from .horizons import horizon_row
from .intervals import Difference, over_folds, paired_difference, resampled_weights, scenes_of
from .scores import HEADLINES, PASTED, Figures, Scores, unchecked_notes
from .truth import labelled

Verdict = Literal["helps", "hurts", "cannot tell"]
LEARNT = 5.0
"""Points of the deciding figure under which a model has learnt nothing."""


class ArmResult(msgspec.Struct):
    """A value for each seed."""

    figures: dict[str, list[float]]
    classes: dict[str, list[float]]
    loading_share: float = 0.0

    def mean(self, figure: str) -> float:
        return float(np.mean(self.figures[figure]))


class Comparison(msgspec.Struct):
    """`arm` less `against`, in points."""

    arm: str
    against: str
    verdict: Verdict
    figures: dict[str, Difference]
    classes: dict[str, Difference]


class Findings(msgspec.Struct, kw_only=True):
    verdict: Verdict
    """On the last arm against the strongest of its rivals."""
    reason: str
    measure: str
    """What the figures of classes are: IoU or AP@0.5."""
    pasted: list[str]
    """The classes that the verdict is about."""
    arms: dict[str, ArmResult]
    comparisons: list[Comparison]
    """Every arm against the first, then the last against those between."""
    scoring_images: int
    scenes: int
    objects: dict[str, int] = {}
    """How many each object AP rests on, by its name. A handful say little, whatever their interval."""
    notes: list[str]
    counts: dict[str, int] = {}
    """Review decisions that applied, and what training left out."""
    folder: str = ""
    """Holds report.json, report.html and differences.png."""

    def comparison(self, arm: str, against: str) -> Comparison:
        return {(c.arm, c.against): c for c in self.comparisons}[arm, against]

    def main_figures(self) -> list[str]:
        return main_figures(next(iter(self.arms.values())).figures, bool(self.pasted))


@dataclass(frozen=True)
class Fold:
    """Images that one model of each arm and seed was scored on."""

    dataset: Dataset
    horizons: np.ndarray | None = None
    """(images, 3), of `horizon_row`."""

    @cached_property
    def records(self) -> dict[int, Record]:
        return labelled(self.dataset)

    def with_horizons(self, runner: Runner) -> Fold:
        rows = runner.map(self._horizon, self.records, len(self.records), "horizons")
        return Fold(self.dataset, np.array(list(rows)))

    def _horizon(self, index: int) -> tuple[float, float, float]:
        return horizon_row(self.dataset[index], self.dataset.classes)


Runs = Mapping[str, Sequence[Sequence[Scores]]]
"""By arm, seed and fold."""


def main_figures(figures: Collection[str], aimed: bool) -> list[str]:
    """The figure that decides, then those that can veto it. With no classes aimed at, the headline leads."""
    objects = (OBJECT_AP, FOUND) if OBJECT_AP in figures else (PASTED,)
    objects = (PIXEL_AP, PASTED) if PIXEL_AP in figures else objects
    names = (*objects, *HEADLINES) if aimed else (*HEADLINES, *objects)
    return [name for name in names if name in figures]


def verdict_of(figures: Mapping[str, Difference], aimed: bool = True) -> Verdict:
    """A sure loss on a figure that can veto forbids `helps`, and alone means `hurts`."""
    signs = [figures[name].sign for name in main_figures(figures, aimed)] or [0]
    if signs[0] > 0:
        return "cannot tell" if min(signs) < 0 else "helps"
    return "hurts" if min(signs) < 0 else "cannot tell"


def describe(difference: Difference) -> str:
    interval = "" if difference.low is None else f" [{difference.low:+.1f}, {difference.high:+.1f}]"
    return f"{difference.mean:+.1f}{interval}"


def summarise(comparison: Comparison, names: Sequence[str]) -> str:
    shown = (f"{name} {describe(comparison.figures[name])}" for name in names)
    return f"{comparison.arm} against {comparison.against}: {', '.join(shown)}."


def figure_rows(findings: Findings) -> list[list[str]]:
    """A table with a head: the first arm's means, and each other arm's differences from them."""
    first, *others = findings.arms
    against = [findings.comparison(arm, first) for arm in others]
    rows = [["", "objects", first, *(f"{arm} − {first}" for arm in others)]]
    for part, prefix in (("figures", ""), ("classes", f"{findings.measure} of ")):
        for name, values in getattr(findings.arms[first], part).items():
            gaps = [getattr(comparison, part).get(name) for comparison in against]
            count = "" if prefix else str(findings.objects.get(name, ""))
            rows.append(
                [prefix + name, count, f"{np.mean(values):.1f}", *(describe(g) if g else "" for g in gaps)]
            )
    return rows


def find(
    runs: Runs, folds: Sequence[Fold], labels: Sequence[str], rivals: Collection[str], *, given: bool = False
) -> Findings:
    """Compare arms that were scored on the same folds, and judge the last against its `rivals`.

    Args:
        labels: The classes that the verdict is about. With none, the headline figure decides.
        given: The models are given, and no sample of what training would yield.
    """
    scenes = scenes_of([record for fold in folds for record in fold.records.values()])
    sizes, count = np.array([len(fold.records) for fold in folds]), int(scenes.max()) + 1
    weights = np.split(resampled_weights(scenes), sizes.cumsum()[:-1], axis=1)
    drawn, arms = {}, {}
    for arm, seeds in runs.items():
        parts = [zip(scores, weights, folds, strict=True) for scores in seeds]
        drawn[arm] = _stacked(
            [[s.figures(w, labels, fold.horizons) for s, w, fold in part] for part in parts]
        )
        if given:  # nothing was pasted
            drawn[arm].overall.pop(PASTED, None)
        overall, classes = (
            {n: over_folds(v, sizes)[:, 0].tolist() for n, v in p.items()} for p in drawn[arm]
        )
        arms[arm] = ArmResult(overall, classes)
    first, *others = runs
    comparisons = []
    for arm, against in [*((arm, first) for arm in others), *((others[-1], arm) for arm in others[:-1])]:
        figures, by_class = (
            {
                n: paired_difference(ours[n] - theirs[n], sizes, count, given=given)
                for n in ours
                if n in theirs
            }
            for ours, theirs in zip(drawn[arm], drawn[against], strict=True)
        )
        comparisons.append(Comparison(arm, against, verdict_of(figures, bool(labels)), figures, by_class))
    last = [*runs][-1]
    verdict, reason = _judged(arms, [c for c in comparisons if c.arm == last and c.against in rivals], labels)
    notes = [f"{arm}: {note}" for arm, seeds in runs.items() for note in unchecked_notes(seeds[0][0])]
    if OBJECT_AP in arms[first].figures and not any(
        ", far" in n or ", near" in n for n in arms[first].figures
    ):
        notes.append("There are no figures by range, since no image with an object shows a horizon.")
    return Findings(
        verdict=verdict,
        reason=reason,
        measure=runs[first][0][0].measure,
        pasted=list(labels),
        arms=arms,
        comparisons=comparisons,
        scoring_images=len(scenes),
        scenes=count,
        objects=_count_objects(runs[first][0], folds, labels),
        notes=notes,
    )


def _count_objects(runs: Sequence[Scores], folds: Sequence[Fold], labels: Sequence[str]) -> dict[str, int]:
    counts = Counter[str]()
    for scores, fold in zip(runs, folds, strict=True):
        for truths, _, _ in scores.of_classes(labels):
            counts.update({OBJECT_AP + suffix: len(part) for suffix, part in parts_of(truths, fold.horizons)})
    return dict(+counts)


def _judged(
    arms: Mapping[str, ArmResult], contests: Sequence[Comparison], labels: Sequence[str]
) -> tuple[Verdict, str]:
    """Pasting hurts if it loses to any rival, and helps only if it beats them all."""
    present = next(iter(arms.values())).figures
    if labels and OBJECT_AP not in present and PASTED not in present:
        return "cannot tell", absence(labels)
    if not (names := main_figures(present, bool(labels))):
        return "cannot tell", "The scoring images hold nothing to measure."
    if not contests:
        return "cannot tell", "There is only one arm."
    order = ("hurts", "cannot tell", "helps")
    hardest = min(contests, key=lambda c: (order.index(c.verdict), c.figures[names[0]].mean))
    text, deciding = summarise(hardest, names), hardest.figures[names[0]]
    if deciding.low is None:
        return "cannot tell", f"{text} An interval needs two seeds and two scoring images."
    if (best := max(arm.mean(names[0]) for arm in arms.values())) < LEARNT:
        return "cannot tell", f"Nothing was learnt: the best {names[0]} is {best:.1f}. Train for more steps."
    if hardest.verdict == "cannot tell" and deciding.sign:
        lost = " and ".join(name for name in names if hardest.figures[name].sign < 0)
        text += f" It surely gains in {names[0]} and surely loses in {lost}: weigh the two for your use."
    elif hardest.verdict == "cannot tell":
        text += " The 95% interval includes zero: more seeds, steps or scoring images would narrow it."
    return hardest.verdict, text


def absence(labels: Sequence[str]) -> str:
    return (
        f"The scoring images hold no labelled {' or '.join(labels)}, so they cannot show what pasting does "
        "for it. Label some in val."
    )


def _stacked(runs: Sequence[Sequence[Figures]]) -> Figures:
    """Arrays (seeds, folds, draws) of the figures that any fold can measure."""
    parts = []
    for part in range(len(Figures._fields)):
        names = runs[0][0][part]
        stacks = {name: np.array([[fold[part][name] for fold in seed] for seed in runs]) for name in names}
        parts.append({name: values for name, values in stacks.items() if np.isfinite(values[0, :, 0]).any()})
    return Figures(*parts)
