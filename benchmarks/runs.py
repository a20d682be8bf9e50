"""The queue of training runs that asks whether pasting beats oversampling. It resumes on any machine.

Each finished run is a line of benchmarks/results/runs.jsonl, which names the commit that it ran on.
Without `--train`, this prints what those lines show. benchmarks/studies.py says what each study is.
"""

from __future__ import annotations

import argparse
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import itemgetter
from pathlib import Path

import msgspec
import numpy as np
from scipy import stats

from maritime_data.scoring import FOUND, OBJECT_AP, PIXEL_AP
from maritime_data.scoring.scores import HEADLINES, PASTED

from .common import ROOT, append_result, print_table, read_results

RESULTS = ROOT / "benchmarks" / "results" / "runs.jsonl"
OURS = "ours"
LEAST_RUNS = 3
KEPT = (PIXEL_AP, OBJECT_AP, FOUND, PASTED, *HEADLINES)


class Result(msgspec.Struct):
    study: str
    arm: str
    fold: int
    seed: int
    commit: str
    steps: int
    frames: int
    """Trained on."""
    objects: int
    """Scored."""
    figures: dict[str, float]
    cpu_seconds: int


def current_commit() -> str:
    def git(*arguments: str) -> str:
        return subprocess.run(
            ["git", *arguments], cwd=ROOT, capture_output=True, text=True, check=True
        ).stdout

    if git("status", "--porcelain", "--", "maritime_data", "benchmarks/*.py"):
        raise SystemExit("A result must name the code that it ran on: commit first.")
    return git("rev-parse", "--short=7", "HEAD").strip()


def train(study_name: str, arm: str, fold: int, seed: int, commit: str) -> Result:
    from maritime_data.training.evaluation import finite

    from .studies import STUDIES

    study, start = STUDIES[study_name], time.process_time()
    scores, frames = study.run(arm, fold, seed)
    figures = finite(scores.figures(pasted=study.labels).overall)
    return Result(
        study_name,
        arm,
        fold,
        seed,
        commit,
        study.settings.steps or 0,
        frames,
        sum(len(truths) for truths, _, _ in scores.of_classes(study.labels)),
        {name: round(figures[name], 2) for name in KEPT if name in figures},
        round(time.process_time() - start),
    )


def pending(options: argparse.Namespace, commit: str) -> Iterator[tuple[str, str, int, int]]:
    """A seed of every study before the next seed, so that a queue that is cut short is still balanced."""
    from .studies import STUDIES

    if unknown := set(options.studies) - STUDIES.keys():
        raise SystemExit(f"There is no study {min(unknown)}. Choose among: {', '.join(STUDIES)}.")
    folds = {name: len(STUDIES[name].folds(False)) for name in options.studies or STUDIES}
    runs = [(seed, name) for name, count in folds.items() for seed in range(max(options.seeds, count))]
    for seed, name in sorted(runs, key=itemgetter(0)):
        for arm in options.arms or STUDIES[name].arms:
            results = read_results(options.results, Result)
            done = {r.commit for r in results if (r.study, r.arm, r.seed) == (name, arm, seed)}
            if not (commit in done if arm in options.again else done):
                yield name, arm, seed % folds[name], seed


def _gap(gaps: Sequence[float]) -> str:
    """Their mean with its interval; or each of them, if they are too few for one."""
    if len(gaps) < LEAST_RUNS:
        return ", ".join(f"{gap:+.1f}" for gap in gaps).replace("-", "−")
    mean, reach = np.mean(gaps), stats.t.ppf(0.975, len(gaps) - 1) * stats.sem(gaps)
    return f"{mean:+.1f} [{mean - reach:+.1f}, {mean + reach:+.1f}]".replace("-", "−")


def report(results: Sequence[Result], rivals: Sequence[str] | None) -> None:
    """`ours` against each other arm, over the latest runs of the seeds that both have."""
    table: dict[str, dict[str, dict[int, dict[str, float]]]] = defaultdict(lambda: defaultdict(dict))
    for r in results:
        table[r.study][r.arm][r.seed] = r.figures
    rows = []
    for name, study in sorted(table.items()):
        ours = study.pop(OURS, {})
        for arm in sorted(study.keys() & set(rivals or study)):
            if pairs := [(study[arm][seed], ours[seed]) for seed in sorted(ours.keys() & study[arm].keys())]:
                ap = PIXEL_AP if PIXEL_AP in pairs[0][0] else OBJECT_AP
                means = [f"{np.mean([run[ap] for run in runs]):.1f}" for runs in zip(*pairs, strict=True)]
                gaps = [_gap([b[k] - a[k] for a, b in pairs if k in a]) for k in (ap, PASTED, "mIoU")]
                rows.append([f"`{name}`", f"`{arm}`", len(pairs), *means, *gaps])
    print_table(
        ["Study", "Rival", "Runs", "Its AP", "Ours", "Difference", "In IoU or AP@0.5", "In mIoU"], rows
    )


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks runs", description=__doc__)
    parser.add_argument("studies", nargs="*", help="all by default")
    parser.add_argument("--train", action="store_true", help="train the runs that have no result yet")
    parser.add_argument("--arms", nargs="+", help="those of each study by default")
    parser.add_argument(
        "--again", nargs="+", default=[], metavar="ARM", help="its results of other commits do not count"
    )
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--results", type=Path, default=RESULTS)
    options = parser.parse_args(argv)
    if options.train:
        commit = current_commit()
        for run in pending(options, commit):
            append_result(options.results, train(*run, commit))
    results = read_results(options.results, Result)
    report([r for r in results if r.study in (options.studies or [r.study])], options.arms)
