import mmap
import multiprocessing
import os
import signal
import sys
import threading
import time
from itertools import pairwise
from types import SimpleNamespace

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from maritime_data.jobs import Runner, WorkerError, resources, runner, write_file


def die_while_answering(number):
    if number == 3:
        threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGKILL)).start()
    return bytes(40 << 20)


def blas_threads(_):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_workers_do_not_each_start_a_thread_for_every_core():
    with threadpool_limits(2, "blas"):
        assert set().union(*Runner(2).map(blas_threads, range(2), 2, "")) <= {1}


def test_results_come_in_order():
    assert list(Runner(2).map(abs, range(0, -300, -1), 300, "Counting")) == list(range(300))
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("_", range(3))
def test_a_worker_that_dies_in_mid_message_is_reported(_):
    with pytest.raises(WorkerError, match="again to resume"):
        sum(map(len, Runner(2).map(die_while_answering, range(15), 15, "Answering")))
    assert not multiprocessing.active_children()


def test_an_error_in_one_task_stops_all_workers():
    with pytest.raises(ValueError, match="seven"):
        list(Runner(2).map(int, ["1", "seven", *["2"] * 99], 101, "Parsing"))
    assert not multiprocessing.active_children()


def test_a_worker_that_dies_during_the_shutdown_takes_the_stuck_ones_with_it():
    results = Runner(2).map(abs, range(4), 4, "")
    assert [next(results) for _ in range(4)] == [0, 1, 2, 3]
    dying, stuck = multiprocessing.active_children()
    for worker in (dying, stuck):
        os.kill(worker.pid, signal.SIGSTOP)
    threading.Timer(0.2, dying.kill).start()
    rescue = threading.Timer(30, os.kill, (stuck.pid, signal.SIGCONT))
    rescue.start()
    assert not list(results)
    rescue.cancel()
    assert stuck.exitcode == -signal.SIGKILL


def test_windows_gets_no_more_workers_than_it_can_wait_for(monkeypatch):
    def count_workers(workers, _):
        raise LookupError(workers)

    monkeypatch.setattr(runner, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(runner, "_processes", count_workers)
    with pytest.raises(LookupError, match="61"):
        next(Runner(128).map(abs, range(200), 200, ""))


def test_a_cluster_without_workers_is_given_up(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(runner, "CLUSTER_WAIT", 0.2)
    options = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, pytest.raises(WorkerError, match="dask worker"):
        next(Runner(scheduler=cluster.scheduler_address).map(abs, [1], 1, ""))


def hold_memory(megabytes):
    start = time.monotonic()
    with mmap.mmap(-1, megabytes << 20) as held:  # fresh pages, whatever the parent's heap has to spare
        held[::4096] = bytes(megabytes << 8)
        time.sleep(0.05)
    return start, time.monotonic()


@pytest.mark.skipif(sys.platform != "linux", reason="memory is watched on Linux alone")
def test_only_as_many_workers_are_busy_as_fit_the_memory(monkeypatch):
    monkeypatch.setattr(runner, "usable_cores", lambda: 3)
    monkeypatch.setattr(runner, "free_memory", lambda: 100 << 20)
    large = list(Runner().map(hold_memory, [60] * 6, 6, ""))
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(large))
    small = list(Runner().map(hold_memory, [1] * 12, 12, ""))
    assert any(earlier[1] > later[0] for earlier, later in pairwise(small))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has control groups")
def test_the_limits_of_a_batch_job_hold(tmp_path, monkeypatch):
    files = {
        "self/cgroup": "0::/job/step\n",
        "meminfo": "MemTotal:  900 kB\nMemAvailable:  800 kB\n",
        "job/step/memory.max": "max\n",
        "job/step/cpu.max": "max 100000\n",
        "job/memory.max": "5000\n",
        "job/memory.stat": "anon 1000\nfile 3900\n",
        "job/cpu.max": "50000 100000\n",
    }
    for name, text in files.items():
        write_file(tmp_path / name, text.encode())
    monkeypatch.setattr(resources, "PROC", tmp_path)
    monkeypatch.setattr(resources, "GROUPS", tmp_path)
    assert (resources.usable_cores(), resources.free_memory()) == (1, 4000)
