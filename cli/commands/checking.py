"""check, compare and tune."""

from __future__ import annotations

import pkgutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..shared import INPUT, OUTPUT, OUTPUT_FILE, Result, describe_counts, per_image, reports, say, table
from ..training_options import (
    changes_of,
    network_options,
    paste_keywords,
    paste_options,
    run_options,
    split_option,
)

if TYPE_CHECKING:
    from maritime_data.jobs import Runner
    from maritime_data.scoring import Findings
    from maritime_data.training.data import Transform

STANDARD_ARMS = ("none", "oversample", "distractors", "random", "ours")
OTHER_ARMS = ("negatives", "pastes", "plain-crops")

out_option = click.option(
    "--out", type=OUTPUT, help="A folder for the report and its page.  [default: one in the cache]"
)


def _describe(findings: Findings, method: str) -> str:
    from maritime_data.scoring.findings import figure_rows, summarise
    from maritime_data.scoring.page import PAGE

    later = findings.comparisons[len(findings.arms) - 1 :]
    return "\n".join(
        [
            method,
            *describe_counts(findings.counts),
            table(figure_rows(findings)),
            *(summarise(comparison, findings.main_figures()) for comparison in later),
            *(f"Note: {note}" for note in findings.notes),
            f"Curves, misses and false alarms: {Path(findings.folder, PAGE)}",
            f"Verdict: {findings.verdict}. {findings.reason}",
        ]
    )


def _transforms(_: click.Context, __: click.Parameter, names: Sequence[str]) -> dict[str, Transform]:
    try:
        found = {name: pkgutil.resolve_name(name) for name in names}
    except (ImportError, AttributeError, ValueError) as error:
        raise click.BadParameter(f"{error}. Name a package.module:function that is on PYTHONPATH.") from error
    if not all(map(callable, found.values())):
        raise click.BadParameter("Name a function, as package.module:function.")
    return found


@click.command()
@click.argument("dataset", type=INPUT)
@click.argument("other", type=INPUT, required=False)
@click.option("--seeds", type=click.IntRange(1), default=3, help="Runs of each arm on each fold.")
@click.option(
    "--folds",
    type=click.IntRange(1),
    help="Hold out this many parts of train in turn; 1 scores val alone.  [default: 3 if train suits]",
)
@click.option(
    "--arm",
    "arms",
    multiple=True,
    type=click.Choice(STANDARD_ARMS + OTHER_ARMS),
    help="Run only these arms; the last is the one that is judged.",
)
@click.option(
    "--transform",
    "transforms",
    multiple=True,
    callback=_transforms,
    metavar="MODULE:FUNCTION",
    help="Judge your own function(sample, rng), by default against none and oversample.",
)
@out_option
@split_option
@paste_options
@network_options
@run_options
@reports
@per_image
def check(
    dataset: Path,
    other: Path | None,
    seeds: int,
    folds: int | None,
    arms: Sequence[str],
    transforms: dict[str, Transform],
    out: Path | None,
    split: str | None,
    paste: Sequence[str],
    on: Sequence[str],
    count: int | None,
    preset: str | None,
    device: str | None,
    runner: Runner,
    **given: Any,
) -> Result:
    """Train with and without pasting, and tell whether it helps on DATASET's untouched images.

    The arms are no pasting, oversampling with and without crops over distractors, random pasting and ours.
    With OTHER, they are the two datasets as they were built, and `--arm oversample` adds that rival. After a
    kill, the same command resumes.
    """
    from maritime_data import UsageError, open_dataset, training
    from maritime_data.training.arms import all_arms
    from maritime_data.training.checking import check_settings
    from maritime_data.training.settings import OVERSAMPLE

    data, changes, keywords = (
        open_dataset(dataset, runner=runner),
        changes_of(**given),
        paste_keywords(paste, on, count),
    )
    if other and (keywords or transforms or set(arms) - {"oversample"}):
        raise UsageError(
            "Two datasets are compared as they were built: leave out --paste, --on, --count, --transform, "
            "and any --arm but oversample."
        )
    scoring, standard = data.select(split) if split else None, all_arms(**keywords)
    options: dict[str, Any] = {
        "settings": training.preset(preset, **changes)
        if preset
        else check_settings(data, scoring, **changes),
        "scoring": scoring,
        "seeds": seeds,
        "folds": folds,
        "out": out,
        "device": device,
        "runner": runner,
        "notice": say,
    }
    if other:
        rivals = {name: standard[name] for name in arms}
        report = training.check_pair(data, open_dataset(other, runner=runner), rivals, **options)
    else:
        chosen = {name: standard[name] for name in arms or STANDARD_ARMS[: 2 if transforms else None]}
        own = {name: training.Arm(oversample=OVERSAMPLE, transform=each) for name, each in transforms.items()}
        report = training.check(data, chosen | own, **options)
    return Result(report, _describe(report, report.method()))


def _named(texts: Sequence[str]) -> dict[str, list[Path]]:
    """Paths by the name before `=`. A bare path is named by as little of itself as tells it from the rest."""
    bare = [Path(text) for text in texts if Path(text).exists() or "=" not in text]
    runs: dict[str, list[Path]] = {}
    for text in texts:
        name, _, location = text.partition("=")
        if (path := Path(text)) in bare:
            name, location = path.stem if [p.stem for p in bare].count(path.stem) == 1 else text, text
            name += "'" * sum(other.rstrip("'") == name for other in runs)  # the same path twice
        if not Path(location).exists():
            raise click.BadParameter(f"{location!r} does not exist.", param_hint="PREDICTIONS")
        runs.setdefault(name, []).append(Path(location))
    return runs


@click.command()
@click.argument("dataset", type=INPUT)
@click.argument("predictions", nargs=-1, required=True)
@click.option(
    "--class", "labels", multiple=True, help="A class that the verdict is about.  [default: all but stuff]"
)
@click.option("--annotations", type=INPUT, help="The COCO file whose ids the result files use.")
@out_option
@split_option
@reports
@per_image
def compare(
    dataset: Path, predictions: Sequence[str], split: str | None, runner: Runner, **options: Any
) -> Result:
    """Score your own models' PREDICTIONS on DATASET, and tell whether the last beats the others.

    Each is a COCO result file, a folder of YOLO text files or of masks, or an output of `predict`. Write
    NAME=PATH to name a model, and repeat the name for its other seeds.
    """
    from maritime_data import open_dataset, scoring

    runs, data = _named(predictions), open_dataset(dataset, split, runner=runner)
    if dataset.suffix.lower() == ".json":
        options["annotations"] = options["annotations"] or dataset
    findings = scoring.compare(data, runs, runner=runner, **options)
    return Result(findings, _describe(findings, f"{findings.scoring_images:,} scoring images."))


@click.command()
@click.argument("dataset", type=INPUT)
@click.argument("out", metavar="OUT.toml", type=OUTPUT_FILE)
@click.option("--seeds", type=click.IntRange(1), default=2, help="Runs of each candidate on each fold.")
@click.option("--folds", type=click.IntRange(2), default=3, help="Parts of train, each held out in turn.")
@click.option("--paste", multiple=True, metavar="CLASS", help="A class to paste.")
@click.option("--on", multiple=True, metavar="CLASS", help="A class to paste on.")
@network_options
@run_options
@reports
@per_image
def tune(
    dataset: Path,
    out: Path,
    seeds: int,
    folds: int,
    paste: Sequence[str],
    on: Sequence[str],
    preset: str | None,
    device: str | None,
    runner: Runner,
    **given: Any,
) -> Result:
    """Find how to paste on DATASET, within its train split alone, and write a recipe for `augment --recipe`.

    It trains, sees what the network misses and mistakes, aims pastes and negatives there, and keeps what
    wins. That may be not to paste. After a kill, the same command resumes.
    """
    from maritime_data import open_dataset, training
    from maritime_data.scoring.findings import figure_rows
    from maritime_data.scoring.page import PAGE
    from maritime_data.training.checking import check_settings
    from maritime_data.training.labels import training_part

    data, changes = open_dataset(dataset, runner=runner), changes_of(**given)
    settings = (
        training.preset(preset, **changes) if preset else check_settings(data, training_part(data), **changes)
    )
    options: dict[str, Any] = {"paste": paste, "on": on, "seeds": seeds, "folds": folds, "device": device}
    tuned = training.tune(data, out, settings=settings, runner=runner, notice=say, **options)
    rows = figure_rows(tuned.findings)
    lines = [
        *describe_counts(tuned.findings.counts),
        table([rows[0], *(row for row in rows if row[0] in tuned.findings.main_figures())]),
        *(f"Without pasting: {line}" for line in tuned.mistakes),
        f"Curves, misses and false alarms: {Path(tuned.findings.folder, PAGE)}",
        f"Wrote {out}. {tuned.reason}",
    ]
    return Result(tuned, "\n".join(lines))


COMMANDS = [check, compare, tune]
