"""The one executor: a function mapped over items, in this process, in several, or on Dask."""

from __future__ import annotations

import math
import multiprocessing.connection
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from ..dataset import MissingExtraError, UsageError
from .files import cache_folder
from .resources import free_memory, peak_memory, usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]
"""Called with a stage's label, the items done and the items in all."""

MAX_CHUNK = 16
"""Items in one message to a worker: enough to hide its cost, few enough to lose little to a kill."""
WINDOWS_WORKERS = 61
"""The most processes that Windows can wait for."""
CLUSTER_WAIT = 600
"""Seconds to wait for a cluster's first worker, which may be in a batch queue."""
CHUNKS_AHEAD = 4
"""Chunks queued for each worker, which bounds memory."""
ASSUMED_NEED = 1 << 30
"""Bytes for a worker, until one has reported what it took."""
HEADROOM = 1.25

_installed: Callable[[Any], Any]
_inherited = 0


class WorkerError(RuntimeError):
    """A worker process died, or the cluster went away."""


@dataclass(frozen=True)
class Runner:
    """Where per-image work runs. Results come in order, and never depend on these settings."""

    workers: int | None = None
    """Local processes. None is one for each core, of which only as many work at once as fit the memory."""
    scheduler: str | None = None
    """The address of a Dask scheduler whose workers share this file system."""
    progress: Progress | None = None

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise UsageError(f"workers must be at least 1, not {self.workers}.")

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], total: int, label: str, done: int = 0
    ) -> Iterator[Result]:
        """Stream `function(item)`. Both must pickle. `done` of the `total` are behind us, not in `items`."""
        report = self.progress or (lambda *_: None)
        report(label, done, total)
        keep_freed_memory()
        for count, result in enumerate(self._results(function, items, total - done), done + 1):
            report(label, count, total)
            yield result

    def _results(
        self, function: Callable[[Item], Result], items: Iterable[Item], count: int
    ) -> Iterator[Result]:
        workers = min(self.workers or usable_cores(), count)
        if sys.platform == "win32":
            workers = min(workers, WINDOWS_WORKERS)
        if self.scheduler:
            pool = _cluster(self.scheduler, function)
        elif workers > 1 and not multiprocessing.current_process().daemon:
            pool = _processes(workers, function)
        else:
            yield from map(function, items)
            return
        with pool as (submit, workers):
            size = max(1, min(MAX_CHUNK, count // (workers * CHUNKS_AHEAD * 2)))
            remaining = iter(items)
            chunks = iter(lambda: list(islice(remaining, size)), [])
            free = math.inf if self.workers or self.scheduler else free_memory()
            pending, need = deque[Future[Answer]](), 0

            def refill() -> None:
                fitting = free / (HEADROOM * (need or ASSUMED_NEED))
                limit = workers * CHUNKS_AHEAD if fitting >= workers else max(int(fitting), 1)
                pending.extend(map(submit, islice(chunks, max(limit - len(pending), 0))))

            refill()
            while pending:
                results, taken = pending.popleft().result()
                need = max(need, taken, 1)
                refill()
                yield from results


Answer = tuple[list[Any], int]
"""A chunk's results, and the most bytes that its worker has added to what it began with."""
Pool = tuple[Callable[[list[Any]], "Future[Answer]"], int]


def keep_freed_memory() -> None:
    """Stop glibc from handing each frame's memory back to the system, only to fault it in again.

    It raises its thresholds to the largest block freed so far, up to 32 MiB. This one is never touched.
    """
    np.empty(30 << 20, np.uint8)


def _apply_installed(chunk: list[Any]) -> Answer:
    return list(map(_installed, chunk)), peak_memory() - _inherited


def _install(function: Callable[[Any], Any]) -> None:
    """Prepare a worker: it gets the function once, leaves Ctrl-C to its parent, and dies with it."""
    global _installed, _inherited
    _installed, _inherited = function, peak_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    cv2.setNumThreads(0)
    threadpool_limits(1, "blas")
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


@contextmanager
def _processes(workers: int, function: Callable[[Any], Any]) -> Iterator[Pool]:
    # Forking costs no imports and needs no `__main__` guard, but OpenCV's threads do not survive it.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    threads = cv2.getNumThreads()
    cv2.setNumThreads(0)
    pool = _LocalPool(workers, context, _install, (function,))
    try:
        yield pool.submit_chunk, workers
        pool.finish()
    except BrokenExecutor as error:
        remedy = "Run the command again to resume, with fewer --workers if need be."
        raise WorkerError(f"A worker process died, perhaps for want of memory. {remedy}") from error
    finally:
        pool.abort()
        cv2.setNumThreads(threads)


@contextmanager
def _deferred_interrupt() -> Iterator[None]:
    """Hold Ctrl-C back until the block ends. Python drops one that comes inside a fork's hooks."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGINT) is None:
        yield
        return
    caught: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if caught:
            signal.raise_signal(signal.SIGINT)


class _LocalPool(ProcessPoolExecutor):
    """A process pool that cannot hang.

    The plain one waits for ever if Ctrl-C comes while it starts, or a worker dies halfway through a message
    or during the shutdown.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._members, self._answers = self._processes, self._result_queue._writer  # type: ignore[attr-defined]
        self._watching, self._ending = False, threading.Lock()

    def submit_chunk(self, chunk: list[Any]) -> Future[Answer]:
        with _deferred_interrupt():
            future = self.submit(_apply_installed, chunk)
        if not self._watching:
            self._watching = True
            sentinels = [process.sentinel for process in self._members.values()]
            threading.Thread(target=self._watch, args=(sentinels,), daemon=True).start()
        return future

    def _watch(self, sentinels: list[int]) -> None:
        multiprocessing.connection.wait(sentinels)
        self._kill()

    def _kill(self) -> None:
        """Once one worker has gone, the others may be waiting for a lock that it held."""
        for process in list(self._members.values()):
            process.kill()
        if self._ending.acquire(blocking=False):
            self._answers.close()  # with every writing end closed, a message that was cut short is an error

    def finish(self) -> None:
        if self._ending.acquire(blocking=False):  # every answer is in
            self.shutdown()

    def abort(self) -> None:
        """Leave no worker running. After `finish` there is none."""
        manager: Any = self._executor_manager_thread
        self._kill()
        self.shutdown(wait=False)
        for process in list(self._members.values()):
            process.join()
        if manager and manager.is_alive():
            manager.join(timeout=5)  # or Python's exit may write to a pipe that this thread is closing


@contextmanager
def _cluster(address: str, function: Callable[[Any], Any]) -> Iterator[Pool]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise MissingExtraError.of("--scheduler", "cluster") from error
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WorkerError(f"No Dask scheduler answers at {address} ({error}). Start one there.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CLUSTER_WAIT)
        except TimeoutError as error:
            remedy = f"Start some with `dask worker {address}`."
            raise WorkerError(f"No worker joined the scheduler in {CLUSTER_WAIT} s. {remedy}") from error
        executor = client.get_executor(pure=False)
        # As a task's result, the function reaches each worker once, and again after a worker's death.
        shared = client.submit(_unbox, _Box(function), pure=False)
        try:
            yield (
                (lambda chunk: executor.submit(_apply_boxed, shared, _Box(chunk), str(cache_folder()))),
                sum(client.nthreads().values()),
            )
        except KilledWorker as error:
            raise WorkerError(
                f"{error}. Give the workers more memory, then run the command again."
            ) from error


class _Box:
    """Keeps Dask from searching a value for tasks and keys."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _unbox(box: _Box) -> Any:
    return box.value


def _apply_boxed(function: Callable[[Any], Any], chunk: _Box, cache: str) -> Answer:
    os.environ["MARITIME_DATA_CACHE"] = cache  # what a worker stores there, its client reads
    return list(map(function, chunk.value)), 0
