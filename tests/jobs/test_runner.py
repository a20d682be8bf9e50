import multiprocessing
import os
import signal
import threading

import pytest

from maritime_data.jobs import Runner, WorkerError


def die_while_answering(number):
    if number == 3:
        threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGKILL)).start()
    return bytes(40 << 20)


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
