"""The converted datasets that the training benchmarks share."""

from __future__ import annotations

from pathlib import Path

import maritime_data as md
from maritime_data.curate import SplitOptions
from maritime_data.jobs import cache_folder

from .common import DATA

ONE_CORE = md.Runner(1)

PEOPLE = ["pedestrian", "bicyclist"]
BURST = 3
"""Frames in a row of the boats that are nearly the same."""


def folder(name: str) -> Path:
    return cache_folder() / "evidence" / name


def converted(name: str) -> md.Dataset:
    md.convert(DATA / name, folder(name), images="link", runner=ONE_CORE)
    return md.open_dataset(folder(name))


def split_by_scene(name: str) -> md.Dataset:
    """60% train, 20% val and 20% test."""
    out = folder(f"{name}-scenes")
    md.split_dataset(
        converted(name), out, SplitOptions(val=0.2, test=0.2, afresh=True), images="link", runner=ONE_CORE
    )
    return md.open_dataset(out)


def every(step: int, dataset: md.Dataset) -> md.Dataset:
    return dataset.subset([record.id for record in dataset.records()][::step])
