"""A real Dask scheduler and two worker processes, on loopback."""

import json
import socket
import subprocess
import sys
import time

import pytest

DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address and the workers' processes."""
    from distributed import Client

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": tmp_path}
    file = tmp_path / "scheduler.json"
    processes = [
        subprocess.Popen([*DASK, "scheduler", *LOOPBACK, "--port", "0", "--scheduler-file", file], **quiet)
    ]
    try:
        worker = [*DASK, "worker", *LOOPBACK, "--scheduler-file", file, "--nthreads", "1", "--no-nanny"]
        processes += [subprocess.Popen(worker, **quiet) for _ in range(2)]
        end = time.monotonic() + 120
        while not (file.exists() and file.read_text().rstrip().endswith("}")) and time.monotonic() < end:
            time.sleep(0.1)
        address = json.loads(file.read_text())["address"]
        with Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_build_that_loses_a_worker_gives_the_same_bytes(
    cluster, streets, command, cli, tmp_path, tree_bytes, monkeypatch
):
    address, workers = cluster
    job = ("build", "a-cityscapes", "source")  # relative to a folder that is not the workers'
    cli(*job, tmp_path / "local", cwd=streets)
    monkeypatch.setenv("MARITIME_DATA_CACHE", str(tmp_path / "cache"))
    line = command(*job, tmp_path / "remote", "--scheduler", address)
    with subprocess.Popen(
        line, cwd=streets, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as run:
        while not list(tmp_path.glob(".remote.partial/*/output/masks/train/*")):  # pasting has begun
            assert run.poll() is None, run.stderr.read()
            time.sleep(0.002)
        workers[0].kill()
        assert run.wait(timeout=200) == 0, run.stderr.read()
    assert tree_bytes(tmp_path / "remote") == tree_bytes(tmp_path / "local")


def test_a_missing_scheduler_is_named(streets, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "1s")
    with socket.socket() as deaf:  # ours, and not listening
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        done = cli("convert", streets / "source", tmp_path / "out", "--scheduler", address, status=1)
    assert "No Dask scheduler answers" in done.stderr
