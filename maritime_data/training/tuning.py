"""`tune`: try ways to paste on folds of the train split, and write the recipe of the one that wins."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from ..augment import PasteSettings
from ..dataset import Dataset, UsageError
from ..decisions import open_reviewed
from ..jobs import Runner, cache_folder, staged, staged_file
from ..scoring import Findings, Scores
from ..scoring.findings import LEARNT, Comparison, Fold, describe, find
from ..scoring.page import write_findings
from .aiming import Mistakes
from .arms import Arm, Run, digest
from .checking import FOLDS, check_settings
from .hardware import Hardware
from .held_out import make_folds
from .labels import training_part
from .settings import NEGATIVES, OVERSAMPLE, Settings
from .trials import Key, Notice, Trial

SEEDS = 2
RIVAL, AIMED = "no pasting", "aimed"
LEAST_GAIN = 1.0
"""Points by which a recipe must lead. Under that, pasting is not worth its risk."""

Options = dict[str, Any]
"""The `[augment]` table of a recipe, with only what differs from the defaults."""


class Tuned(msgspec.Struct, kw_only=True):
    recipe: str
    """The file that was written."""
    winner: str
    reason: str
    mistakes: list[str]
    """What the network gets wrong without pasting."""
    options: Options
    findings: Findings


@dataclass(frozen=True)
class _Search:
    folds: Sequence[tuple[Dataset, Dataset]]
    settings: Settings
    seeds: Sequence[int]
    labels: Sequence[str]
    hardware: Hardware
    runner: Runner
    notice: Notice

    def run(self, candidates: Sequence[Mapping[str, Options | None]]) -> dict[str, list[list[Scores]]]:
        """Scores by name, seed and fold, from each fold's own candidates. All lay their crops alike."""
        runs: dict[Key, Run] = {}
        for fold, (pair, own) in enumerate(zip(self.folds, candidates, strict=True)):
            arms = {
                name: Arm(_keywords(options), OVERSAMPLE, negatives=NEGATIVES)
                for name, options in own.items()
            }
            trial = Trial.plan(
                [pair], arms, self.settings, self.seeds, self.labels, self.hardware, self.runner
            )
            runs |= {(name, seed, fold): run for (name, seed, _), run in trial.runs.items()}
        trial = replace(trial, runs=runs)
        trial.finish(self.runner, self.notice)
        return trial.scores()


def _keywords(options: Options | None) -> Options | None:
    if options is None:
        return None
    return options | {"settings": msgspec.convert(options.get("settings", {}), PasteSettings)}


def tune(
    dataset: Dataset,
    out: Path | str,
    *,
    paste: Sequence[str] = (),
    on: Sequence[str] = (),
    settings: Settings | None = None,
    seeds: int = SEEDS,
    folds: int = FOLDS,
    device: str | None = None,
    runner: Runner | None = None,
    notice: Notice = lambda _: None,
) -> Tuned:
    """Write to `out` the recipe for `augment` that does best on folds of train. No other split is scored.

    The candidates are no pasting, negatives alone, the defaults, and pastes and negatives that are aimed at
    what a network without pasting gets wrong. A fold's aim comes from the mistakes on the other folds,
    and not from the images that judge it. Finished runs are remembered, as in `check`.
    """
    runner, dataset, out = runner or Runner(), open_reviewed(dataset), Path(out)
    training = training_part(dataset)
    if out.suffix != ".toml" or folds < 2 or seeds < 1:
        raise UsageError("Tuning needs an output that ends in .toml, two folds or more, and a seed.")
    if any(record.augmented for record in training.records()):
        raise UsageError("Pasted images cannot be scored. Tune on the dataset that these were built from.")
    settings = (settings or check_settings(dataset, training)).in_equal_steps(len(training))
    with staged_file(out, command="tune", inputs=[dataset.root]) as path:
        given: Options = {name: list(value) for name, value in (("paste", paste), ("on", on)) if value}
        defaults = Arm(given).paster(training, 0, runner)
        assert defaults is not None
        labels, pairs = sorted(defaults.labels), make_folds(training, None, folds, runner)
        given["paste"] = labels
        hardware = Hardware.choose(device, settings.precision)
        search = _Search(pairs, settings, range(seeds), labels, hardware, runner, notice)
        candidates = {
            "negatives alone": given | {"count": 0, "settings": {"negatives": 1.0}},
            "defaults": given,
        }
        scores = search.run([{RIVAL: None} | candidates] * folds)
        parts = [Fold(held).with_horizons(runner) for _, held in pairs]
        wrong = [Mistakes.of(one, part, labels) for one, part in zip(scores[RIVAL][0], parts, strict=True)]
        aims = [Mistakes.joined(wrong[:k] + wrong[k + 1 :]).aim() for k in range(folds)]
        scores |= search.run([{AIMED: given | {"settings": aim}} for aim in aims])
        candidates |= {AIMED: given | {"settings": Mistakes.joined(wrong).aim()}, RIVAL: given | {"count": 0}}

        findings = find(scores, parts, labels, [RIVAL])
        winner, reason = choose(findings)
        findings.verdict = "cannot tell" if winner == RIVAL else findings.comparison(winner, RIVAL).verdict
        findings.reason, findings.counts = reason, dataset.applied
        findings.folder = str(
            cache_folder() / "checks" / digest("tune", training, given, settings, seeds, folds)
        )
        with staged(findings.folder, command="tune", inputs=[dataset.root], settings=None) as stage:
            method = f"{settings.model}: {settings.steps:,} steps, {seeds} seeds, {folds} folds of train."
            write_findings(stage.path, findings, method, scores, parts)
        path.write_bytes(msgspec.toml.encode({"description": reason, "augment": candidates[winner]}))
    return Tuned(
        recipe=str(out),
        winner=winner,
        reason=reason,
        mistakes=Mistakes.joined(wrong).describe(),
        options=candidates[winner],
        findings=findings,
    )


def choose(findings: Findings) -> tuple[str, str]:
    """The candidate that leads with every seed and by most, and surely loses on nothing; and why."""
    if (
        not (names := findings.main_figures())
        or max(a.mean(names[0]) for a in findings.arms.values()) < LEARNT
    ):
        return RIVAL, "Do not paste yet: the networks learnt nothing to judge by. Tune with more steps."
    contests = [comparison for comparison in findings.comparisons if comparison.against == RIVAL]
    contests.sort(key=lambda comparison: -comparison.figures[names[0]].mean)
    for contest in contests:
        if not _objection(contest, names):
            gain = contest.figures[names[0]]
            sure = "" if gain.sign > 0 else ", which may be chance"
            return contest.arm, f"Use {contest.arm}: {names[0]} {describe(gain)} against no pasting{sure}."
    best = contests[0]
    lead = f"{names[0]} {describe(best.figures[names[0]])}"
    return RIVAL, f"Do not paste: the best candidate, {best.arm}, has {lead}, {_objection(best, names)}."


def _objection(contest: Comparison, names: Sequence[str]) -> str | None:
    if (gain := contest.figures[names[0]]).mean < LEAST_GAIN:
        return f"and needs {LEAST_GAIN:+.1f}"
    if lost := [
        f"{name} {describe(contest.figures[name])}" for name in names if contest.figures[name].sign < 0
    ]:
        return f"but pays with {' and '.join(lost)}"
    return None if min(gain.seeds) > 0 else "but does not lead with every seed"
