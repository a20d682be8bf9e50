"""What the benchmarks share: where the real data and the peers are, and how things are timed."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("MARITIME_DATA_SHARED", ROOT.parent / "shared" / "data"))
PEERS = Path(os.environ.get("MARITIME_DATA_PEERS", ROOT / ".venv-peers")) / "bin" / "python"
"""The Python of the environment that `make peers` builds from benchmarks/peers/requirements.txt."""
COMMAND = [sys.executable, "-m", "maritime_data_cli"]

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
BYTECODE = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(ROOT / "out" / "bytecode")}
"""So that no tool compiles its libraries at every start, however they were installed."""
NO_TELEMETRY = {"ALBUMENTATIONS_NO_TELEMETRY": "1", "NO_ALBUMENTATIONS_UPDATE": "1"}

Result = TypeVar("Result")


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    """Peak resident memory of the largest process."""
    output: str


def run(command: Sequence[object], threads: int = 1) -> Run:
    """Time a whole command, start-up included. `threads` are torch's."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        environment = os.environ | ONE_THREAD | BYTECODE | NO_TELEMETRY | {"OMP_NUM_THREADS": str(threads)}
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise SystemExit(f"{command} failed:\n{errors.read().decode()[-3000:]}")
        return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read().decode())


def run_ours(*arguments: object) -> Run:
    return run([*COMMAND, *arguments])


def run_peer(script: str, *arguments: object) -> Run:
    """Run benchmarks/peers/<script>.py in the peers' own environment."""
    if not PEERS.exists():
        raise SystemExit("The peers are not installed. Run `make peers`.")
    return run([PEERS, ROOT / "benchmarks" / "peers" / f"{script}.py", *arguments])


def cpu_ms(cases: Mapping[str, Sequence[Callable[[], object]]], rounds: int) -> dict[str, float]:
    """The mean CPU time of each case's calls, after one more round to warm up.

    Cases take turns, so that a busy machine slows them alike.
    """
    times: dict[str, list[float]] = {name: [] for name in cases}
    for _, (name, calls) in product(range(rounds + 1), cases.items()):
        start = time.process_time()
        for call in calls:
            call()
        times[name].append(1000 * (time.process_time() - start) / len(calls))
    return {name: statistics.fmean(taken[1:]) for name, taken in times.items()}


@contextmanager
def workspace() -> Iterator[Path]:
    """A scratch folder that also holds the cache, so that every run starts cold."""
    with tempfile.TemporaryDirectory(prefix="maritime-benchmark-") as folder:
        os.environ["MARITIME_DATA_CACHE"] = f"{folder}/cache"
        yield Path(folder)


def read_results(path: Path, kind: type[Result]) -> list[Result]:
    """The finished runs of a queue, which are a line each."""
    return msgspec.json.Decoder(kind).decode_lines(path.read_bytes()) if path.exists() else []


def append_result(path: Path, result: msgspec.Struct) -> None:
    line = msgspec.json.encode(result) + b"\n"
    with path.open("ab") as file:
        file.write(line)
    print(line.decode(), end="", flush=True)


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print Markdown, ready for the docs."""
    for row in (header, ["---"] * len(header), *rows):
        print(
            "| " + " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in row) + " |", flush=True
        )
