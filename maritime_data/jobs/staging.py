"""Outputs that appear whole or not at all, belong to one run at a time, and resume after a kill.

Work on `OUT` happens in the hidden sibling `.OUT.partial/<key>/`, where the key is a hash of the
inputs and settings. One rename publishes it.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from filelock import FileLock, Timeout

from ..dataset import DataError, UsageError
from .files import code_stamp, pack, stamp_tree, walk_files
from .runner import Item, Result, Runner

MARKER = ".maritime-data"
"""Lists the files that we wrote into an output, so that a folder with others is never replaced."""

LOCK_WAIT = 3.0
"""Seconds to wait for the workers of a killed run to let go."""

_DISPOSABLE = (".DS_Store", "Thumbs.db", "desktop.ini", ".cache")
_LENGTH = struct.Struct("<I")


@dataclass(frozen=True)
class Stage:
    """The private place of one run."""

    path: Path
    """Becomes the output. It may hold files from an interrupted run with the same inputs and settings."""
    scratch: Path
    """Survives a kill too, and is deleted at the end."""
    runner: Runner

    def child(self, name: str) -> Stage:
        """A stage for an intermediate result, whose `path` lies in this one's scratch folder."""
        return make_stage(self.scratch / name, self.runner)

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        total: int,
        label: str,
        result_type: type[Result],
        still_valid: Callable[[Result], bool] = lambda _: True,
    ) -> Iterator[Result]:
        """Like `Runner.map`, but results from before a kill come from a journal, one for each `label`.

        `items` must come in the same order each time, and msgspec must be able to encode the results.
        """
        decode, done = msgspec.msgpack.Decoder(result_type).decode, 0
        with (self.scratch / f"{label}.journal").open("a+b") as journal:
            journal.seek(0)
            end = 0
            for frame in _frames(journal):
                if not still_valid(result := decode(frame)):
                    break
                done, end = done + 1, journal.tell()
                yield result
            journal.truncate(end)
            for result in self.runner.map(function, islice(items, done, None), total, label, done):
                frame = pack(result)
                journal.write(_LENGTH.pack(len(frame)) + frame)
                journal.flush()
                yield result


def _frames(journal: BinaryIO) -> Iterator[bytes]:
    """The whole frames in a journal; a kill may have cut the last one short."""
    while len(header := journal.read(_LENGTH.size)) == _LENGTH.size:
        (length,) = _LENGTH.unpack(header)
        if not length or len(frame := journal.read(length)) < length:
            return
        yield frame


def make_stage(folder: Path, runner: Runner) -> Stage:
    stage = Stage(folder / "output", folder / "scratch", runner)
    stage.path.mkdir(parents=True, exist_ok=True)
    stage.scratch.mkdir(exist_ok=True)
    return stage


def _check_apart(out: Path, inputs: Sequence[Path]) -> None:
    for source in map(Path.resolve, inputs):
        if out.is_relative_to(source) or source.is_relative_to(out):
            raise UsageError(f"The output {out} overlaps the input {source}. Choose a folder outside it.")


def _check_replaceable(out: Path) -> None:
    if not out.exists():
        return
    remedy = "Choose another output, or move it away first."
    if not out.is_dir():
        raise DataError.of(out, "it is a file, not a folder", remedy)
    marker = out / MARKER
    ours = {MARKER, *os.fsdecode(marker.read_bytes()).split("\n")} if marker.is_file() else set()
    for name, _ in walk_files(out):
        if name not in ours and not (ours and name.endswith(_DISPOSABLE)):
            raise DataError.of(
                out, f"it holds {name}, which this command did not write and would lose", remedy
            )


@contextmanager
def locked(out: Path, wait: float) -> Iterator[None]:
    """Hold the right to write `out`, waiting `wait` seconds for it, or for ever if that is negative."""
    lock = FileLock(out.with_name(f".{out.name}.lock"), timeout=wait)
    try:
        lock.acquire()
    except Timeout as error:
        raise DataError.of(
            out, "another run is writing it", "Wait for it, or choose another output."
        ) from error
    try:
        yield
    finally:
        # filelock notices a lock file that was unlinked under a waiter. Windows unlinks on release.
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


@contextmanager
def staged(
    out: Path | str,
    *,
    inputs: Sequence[Path],
    settings: Any,
    runner: Runner | None = None,
    wait: float = LOCK_WAIT,
) -> Iterator[Stage]:
    """Give a stage to fill, and publish its `path` as `out` when the block ends.

    `inputs` are the files and folders that are read, and `settings` is everything else that shapes
    the result (its `repr` is hashed). Bad data or usage discards the work; after any other fault,
    the same call resumes it.
    """
    out = Path(out).resolve()
    _check_apart(out, inputs)
    _check_replaceable(out)
    out.parent.mkdir(parents=True, exist_ok=True)
    partial = out.with_name(f".{out.name}.partial")
    earlier = partial / "earlier"
    with locked(out, wait):
        if earlier.exists() and not out.exists():  # killed between the two renames below
            earlier.rename(out)
        key = repr((code_stamp(), [(str(path.resolve()), stamp_tree(path)) for path in inputs], settings))
        folder = partial / hashlib.sha256(os.fsencode(key)).hexdigest()[:16]
        for stale in partial.glob("*"):
            if stale != folder or not (folder / "output").exists():
                shutil.rmtree(stale)
        stage = make_stage(folder, runner or Runner())
        try:
            yield stage
        except (DataError, UsageError):
            shutil.rmtree(partial)
            raise
        names = [name for name, _ in walk_files(stage.path) if name != MARKER]
        (stage.path / MARKER).write_bytes(os.fsencode("\n".join(names)))
        _check_replaceable(out)
        if out.exists():
            out.rename(earlier)
        try:
            stage.path.rename(out)
        finally:
            if not out.exists() and earlier.exists():
                earlier.rename(out)
        shutil.rmtree(partial)
