import subprocess
import sys

import pytest

import maritime_data as md
from maritime_data.synthetic import write_street

COMMAND = [sys.executable, "-m", "maritime_data_cli"]


@pytest.fixture(scope="session")
def command():
    """A function that gives the whole command line for some arguments."""
    return lambda *arguments: [*COMMAND, *map(str, arguments)]


@pytest.fixture(scope="session")
def cli(command):
    """A function that runs the real command and checks its exit status."""

    def run(*arguments, status=0, **options):
        done = subprocess.run(command(*arguments), capture_output=True, text=True, timeout=300, **options)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def streets(tmp_path_factory):
    """A folder with small rendered streets as Cityscapes files (`source`) and as a dataset (`plain`)."""
    folder = tmp_path_factory.mktemp("streets")
    write_street(folder / "source", 24, size=(320, 180))
    md.convert(folder / "source", folder / "plain")
    return folder
