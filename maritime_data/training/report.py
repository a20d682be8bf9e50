"""What `check` found: each arm's figures, the differences between arms, and the verdict."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

import msgspec
import numpy as np

from .intervals import Difference, paired_difference, resampled_weights
from .scores import PASTED, Figures, Scores
from .settings import Settings

Verdict = Literal["helps", "hurts", "cannot tell"]


class ArmResult(msgspec.Struct):
    """A value for each seed."""

    figures: dict[str, list[float]]
    classes: dict[str, list[float]]
    loading_share: float

    def mean(self, figure: str) -> float:
        return float(np.mean(self.figures[figure]))


class Comparison(msgspec.Struct):
    """`arm` less `against`, in points."""

    arm: str
    against: str
    verdict: Verdict
    figures: dict[str, Difference]
    classes: dict[str, Difference]


class Report(msgspec.Struct, kw_only=True):
    verdict: Verdict
    """On the last arm against the first."""
    reason: str
    measure: str
    """What the figures of classes are: IoU or AP@0.5."""
    pasted: list[str]
    arms: dict[str, ArmResult]
    comparisons: list[Comparison]
    """Every arm against the first, then the last against those between."""
    settings: Settings
    seeds: list[int]
    hardware: str
    scoring_images: int
    scenes: int
    near_duplicates: list[tuple[str, str]]
    """Ids of a scoring image and of a training image that looks the same."""
    notes: list[str]
    runs_reused: int
    folder: str
    """Holds report.json and differences.png."""

    def comparison(self, arm: str, against: str) -> Comparison:
        return {(c.arm, c.against): c for c in self.comparisons}[arm, against]


def verdict_of(figures: Mapping[str, Difference]) -> Verdict:
    """The pasted classes decide. A sure loss over all classes forbids `helps`, and alone means `hurts`."""
    if not figures:
        return "cannot tell"
    overall = next(iter(figures.values()))
    aimed = figures.get(PASTED, overall)
    if aimed.sign > 0:
        return "cannot tell" if overall.sign < 0 else "helps"
    return "hurts" if min(aimed.sign, overall.sign) < 0 else "cannot tell"


def describe(difference: Difference) -> str:
    interval = "" if difference.low is None else f" [{difference.low:+.1f}, {difference.high:+.1f}]"
    return f"{difference.mean:+.1f}{interval}"


def main_figures(figures: Collection[str]) -> list[str]:
    """The names that the verdict rests on: the pasted classes if there are any, then the headline."""
    return [name for name in (PASTED, *list(figures)[:1]) if name in figures]


def summarise(comparison: Comparison) -> str:
    shown = (f"{name} {describe(comparison.figures[name])}" for name in main_figures(comparison.figures))
    return f"{comparison.arm} against {comparison.against}: {', '.join(shown)}."


def reason_for(comparison: Comparison) -> str:
    if not comparison.figures:
        return "The scoring images hold nothing to measure."
    text, aimed = summarise(comparison), comparison.figures[main_figures(comparison.figures)[0]]
    if aimed.low is None:
        return f"{text} An interval needs two seeds and two scoring images."
    if comparison.verdict == "cannot tell" and not aimed.sign:
        return f"{text} The 95% interval includes zero: more seeds, steps or scoring images would narrow it."
    return text


def compare(
    scores: Mapping[str, Sequence[Scores]],
    loading: Mapping[str, float],
    scenes: np.ndarray,
    pasted: Collection[str],
) -> tuple[dict[str, ArmResult], list[Comparison]]:
    """Each arm's figures and the differences between arms, from scores by arm and seed."""
    weights, count = resampled_weights(scenes), int(scenes.max()) + 1
    drawn = {arm: _stacked([run.figures(weights, pasted) for run in runs]) for arm, runs in scores.items()}
    arms = {}
    for arm, runs in scores.items():
        overall, classes = _stacked([run.figures(None, pasted) for run in runs])
        by_seed = ({name: v[:, 0].tolist() for name, v in part.items()} for part in (overall, classes))
        arms[arm] = ArmResult(next(by_seed), next(by_seed), loading[arm])
    first, *others = scores
    comparisons = []
    for arm, against in [(arm, first) for arm in others] + [
        (last, a) for last in others[-1:] for a in others[:-1]
    ]:
        figures, by_class = (
            {name: paired_difference(ours[name] - theirs[name], count) for name in ours}
            for ours, theirs in zip(drawn[arm], drawn[against], strict=True)
        )
        comparisons.append(Comparison(arm, against, verdict_of(figures), figures, by_class))
    return arms, comparisons


def _stacked(runs: Sequence[Figures]) -> Figures:
    """Arrays (seeds, draws) of the figures that the scoring images can measure."""
    overall, classes = (
        {name: np.stack([run[name] for run in part]) for name in part[0] if np.isfinite(part[0][name][0])}
        for part in zip(*runs, strict=True)
    )
    return Figures(overall, classes)
