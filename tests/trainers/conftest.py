"""Tests with other people's trainers, which `make test-trainers` keeps in an environment of their own."""

import os
import socket
import sys
import tempfile
from importlib.machinery import ModuleSpec
from unittest.mock import MagicMock

import pytest
import red_ships

import maritime_data as md

_SETTINGS = tempfile.TemporaryDirectory(prefix="ultralytics-")
os.environ.update(
    ALBUMENTATIONS_NO_TELEMETRY="1",
    ALBUMENTATIONS_OFFLINE="1",
    NO_ALBUMENTATIONS_UPDATE="1",
    YOLO_AUTOINSTALL="false",
    YOLO_CONFIG_DIR=_SETTINGS.name,
    YOLO_OFFLINE="true",
    YOLO_VERBOSE="false",
)


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """Stop a library before it looks up any host, and fail the test even if it swallows the error."""
    asked = []

    def refuse(host, *_, **__):
        asked.append(host)
        raise socket.gaierror(f"{host}: the tests are offline")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    yield
    assert not asked


@pytest.fixture(scope="session")
def openmmlab():
    """MMCV's compiled operators take half an hour to build. Data pipelines import them, but call none."""
    sys.modules.setdefault("mmcv._ext", MagicMock(__spec__=ModuleSpec("mmcv._ext", None)))


@pytest.fixture(scope="session")
def ships(tmp_path_factory):
    return red_ships.write(tmp_path_factory.mktemp("ships") / "dataset")


@pytest.fixture(scope="session")
def paste(ships):
    return md.CopyPaste(ships, count=3, settings=red_ships.UNMIRRORED, runner=red_ships.ONE)
