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
from itertools import product
from pathlib import Path

import msgspec
import numpy as np
from scipy import stats

from maritime_data.scoring import FOUND, OBJECT_AP, PIXEL_AP
from maritime_data.scoring.scores import HEADLINES, PASTED

from .common import ROOT, print_table

RESULTS = ROOT / "benchmarks" / "results" / "runs.jsonl"
RIVAL = "oversample"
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


def read(path: Path) -> list[Result]:
    return msgspec.json.Decoder(Result).decode_lines(path.read_bytes()) if path.exists() else []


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
    for seed, name in product(range(options.seeds), options.studies or STUDIES):
        for fold, arm in product(range(len(STUDIES[name].folds(False))), options.arms):
            done = {
                r.commit
                for r in read(options.results)
                if (r.study, r.arm, r.fold, r.seed) == (name, arm, fold, seed)
            }
            if not (commit in done if arm in options.again else done):
                yield name, arm, fold, seed


def _gap(gaps: Sequence[float]) -> str:
    if len(gaps) < 2:
        return "".join(f"{gap:+.1f}" for gap in gaps)
    mean, reach = np.mean(gaps), stats.t.ppf(0.975, len(gaps) - 1) * stats.sem(gaps)
    return f"{mean:+.1f} [{mean - reach:+.1f}, {mean + reach:+.1f}]"


def report(results: Sequence[Result], studies: Sequence[str]) -> None:
    """Each arm at each commit, and its difference from the rival's latest run on the same fold and seed."""
    rivals = {(r.study, r.fold, r.seed): r for r in results if r.arm == RIVAL}
    groups = defaultdict(list)
    for result in results:
        if not studies or result.study in studies:
            groups[result.study, result.arm, result.commit].append(result)
    rows = []
    for key, runs in sorted(groups.items(), key=lambda item: item[0][0]):
        pairs = [
            (r, rival) for r in runs if (rival := rivals.get((r.study, r.fold, r.seed))) and r.arm != RIVAL
        ]
        row: list[object] = [*key, len(runs)]
        for name in (OBJECT_AP, FOUND):
            gaps = [ours.figures[name] - theirs.figures[name] for ours, theirs in pairs]
            row += [f"{np.mean([r.figures[name] for r in runs]):.1f}", _gap(gaps)]
        rows.append(row)
    print_table(
        ["Study", "Arm", "Commit", "Runs", "Object AP", "Less oversampling", "Found", "Less oversampling"],
        rows,
    )


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks runs", description=__doc__)
    parser.add_argument("studies", nargs="*", help="all by default")
    parser.add_argument("--train", action="store_true", help="train the runs that have no result yet")
    parser.add_argument("--arms", nargs="+", default=[RIVAL, "ours", "negatives", "none"])
    parser.add_argument(
        "--again", nargs="+", default=[], metavar="ARM", help="its results of other commits do not count"
    )
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--results", type=Path, default=RESULTS)
    options = parser.parse_args(argv)
    if options.train:
        commit = current_commit()
        for run in pending(options, commit):
            line = msgspec.json.encode(train(*run, commit)) + b"\n"
            with options.results.open("ab") as file:
                file.write(line)
            print(line.decode(), end="", flush=True)
    report(read(options.results), options.studies)
