"""Whatever stops a command, nothing is lost, and running it again gives the bytes of a clean run."""

import os
import random
import resource
import shutil
import signal
import subprocess
import time

import psutil
import pytest

import maritime_data as md

JOBS = {
    "convert": ("convert", "source"),
    "link": ("convert", "--images", "link", "source"),
    "augment": ("augment", "plain"),
    "build": ("build", "field", "source"),
    "split": ("split", "plain"),
    "merge": ("merge", "plain"),
    "export": ("export", "--format", "coco", "plain"),
}
KILLS = 8
"""For each job."""


def living_in_group(group):
    found = []
    for process in psutil.process_iter(["status"]):
        try:
            if os.getpgid(process.pid) == group and process.info["status"] != psutil.STATUS_ZOMBIE:
                found.append(process)
        except ProcessLookupError:
            continue
    return found


def wait_until(condition, seconds=60):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.002)


def strike(process, way):
    if way == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
    elif way == "worker" and (workers := [p for p in living_in_group(process.pid) if p.pid != process.pid]):
        subprocess.run(["kill", "-9", str(workers[0].pid)], capture_output=True)
    else:
        process.kill()


@pytest.mark.parametrize("job", JOBS)
def test_kills_at_random_moments(job, streets, command, cli, tmp_path, tree_bytes, monkeypatch):
    def start(out):
        line = command(*JOBS[job], out, "--workers", 2)
        process = subprocess.Popen(
            line, cwd=streets, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, process_group=0
        )
        process.stderr.readline()  # its first line of progress: it has started to work
        return process

    sources, rng = tree_bytes(streets), random.Random(job)
    monkeypatch.setenv("MARITIME_DATA_CACHE", str(tmp_path / "cache"))
    with start(tmp_path / "clean") as process:
        begun = time.monotonic()
        assert process.wait() == 0
    duration, clean = time.monotonic() - begun, tree_bytes(tmp_path / "clean")
    shutil.rmtree(tmp_path / "cache", ignore_errors=True)

    out, struck = tmp_path / "place" / "out", 0
    while struck < KILLS:
        existed = out.exists()
        with start(out) as process:
            time.sleep(rng.uniform(0, 0.6) * duration)
            if process.poll() is None:
                strike(process, rng.choice(["kill", "kill", "ctrl-c", "worker"]))
                struck += 1
            else:
                duration *= 0.7
            try:
                process.communicate(timeout=60)
            finally:
                process.kill()
        wait_until(lambda: not living_in_group(process.pid))
        assert tree_bytes(out) == clean if out.exists() else not existed or list(out.parent.glob("*/earlier"))
    cli(*JOBS[job], out, cwd=streets)
    assert tree_bytes(out) == clean and tree_bytes(streets) == sources
    assert list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize("job", ["convert", "augment", "export"])
def test_a_full_disk_spares_the_earlier_output(job, streets, cli, tmp_path, tree_bytes):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    cli(*JOBS[job], tmp_path / "out", cwd=streets)
    clean = tree_bytes(tmp_path / "out")
    failed = cli(*JOBS[job], tmp_path / "out", cwd=streets, status=1, preexec_fn=little_room)
    assert "again to resume" in failed.stderr and tree_bytes(tmp_path / "out") == clean
    cli(*JOBS[job], tmp_path / "out", cwd=streets)
    assert tree_bytes(tmp_path / "out") == clean


def test_two_runs_at_once_leave_one_whole_dataset(streets, command, tmp_path):
    lines = [command("augment", streets / "plain", tmp_path / "out", "--seed", seed) for seed in (1, 2)]
    runs = [subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) for line in lines]
    assert sorted(run.wait() for run in runs) in ([0, 0], [0, 1])
    assert not md.validate_dataset(md.open_dataset(tmp_path / "out")).faults
