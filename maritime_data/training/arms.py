"""The arms of a check, and one run of an arm, which is trained once and then remembered by content."""

from __future__ import annotations

import copy
import hashlib
import importlib
import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import torch
from filelock import FileLock

from ..augment import CopyPaste, fog, mosaic, transform
from ..dataset import ClassTable, Dataset, UsageError
from ..jobs import Runner, cache_folder
from ..jobs.files import stamp_tree
from ..models import Network
from ..models.base import Task
from ..models.external import names_user_code
from .data import TrainingSet
from .hardware import Hardware, one_thread
from .inference import Predictor
from .order import Order
from .scores import Scores, score
from .settings import Settings
from .trainer import Trainer, fit_anchors

OVERSAMPLE = 0.5
_PACKAGE = Path(__file__).parents[1]
_NOT_IN_A_RUN = {"checking", "intervals", "leaks", "plots", "prediction", "pruning", "report", "runs"}


@dataclass(frozen=True)
class Arm:
    """One way to train. With nothing set, it trains on the data as it is."""

    paste: Mapping[str, Any] | None = None
    """Keywords of `CopyPaste`, less the dataset and the seed. An empty mapping pastes with the defaults."""
    oversample: float = 0.0
    """Share of crops that give way to crops over real objects of the pasted classes."""
    dataset: Dataset | None = None
    """Train on this, not on the check's own training set."""

    def __post_init__(self) -> None:
        if not 0 <= self.oversample <= 1:
            raise UsageError(f"oversample is a share from 0 to 1, not {self.oversample}.")

    def paster(self, dataset: Dataset, seed: int, runner: Runner | None = None) -> CopyPaste | None:
        return None if self.paste is None else CopyPaste(dataset, seed=seed, runner=runner, **self.paste)


def standard_arms(**paste: Any) -> dict[str, Arm]:
    """No pasting, oversampling, random pasting and ours. The last two share the keywords of `CopyPaste`."""
    return {
        "none": Arm(),
        "oversample": Arm(oversample=OVERSAMPLE),
        "random": Arm(paste | {"perspective": "none"}),
        "ours": Arm(paste),
    }


def digest(*parts: Any) -> str:
    """A hash of values, in which a dataset or a path stands for what it holds."""

    def content(value: Any) -> str:
        return value.fingerprint() if isinstance(value, Dataset) else stamp_tree(Path(value))

    return hashlib.sha256(msgspec.json.encode(parts, enc_hook=content, order="deterministic")).hexdigest()[
        :32
    ]


@cache
def _code(pasting: bool) -> str:
    """Changes with the code that a run depends on, so that no result outlives it."""
    folders = ("models", "training", *(("augment", "geometry") if pasting else ()))
    files = {
        path for name in folders for kind in ("py", "toml") for path in (_PACKAGE / name).glob(f"*.{kind}")
    }
    files |= {Path(inspect.getfile(function)) for function in (transform, mosaic, fog)}
    used = [path for path in files if path.parent.name != "training" or path.stem not in _NOT_IN_A_RUN]
    return digest(str(torch.__version__), [path.read_bytes() for path in sorted(used)])


def _user_code(model: str) -> Path | None:
    """The file of a user's own network, whose changes must count too."""
    module = importlib.import_module(model.partition(":")[0]) if names_user_code(model) else None
    return Path(module.__file__) if module and module.__file__ else None


class Outcome(NamedTuple):
    scores: Scores
    loading_share: float


@dataclass(frozen=True)
class Run:
    """One arm with one seed."""

    arm: Arm
    dataset: Dataset
    paste: CopyPaste | None
    scoring: Dataset
    content: str
    """A digest of the two datasets."""
    settings: Settings
    task: Task
    classes: ClassTable
    labels: tuple[str, ...]
    hardware: Hardware

    @property
    def path(self) -> Path:
        paste = None if self.arm.paste is None else dict(self.arm.paste)
        if paste is not None and self.paste:
            paste["donors"] = [Path(d) if isinstance(d, str) else d for d in paste.get("donors", ())]
            paste["corrections"] = self.paste.corrections
        oversampled = (self.arm.oversample, self.labels) if self.arm.oversample else None
        code = _code(paste is not None), _user_code(self.settings.model)
        key = digest(code, self.content, self.settings, self.classes, paste, oversampled, str(self.hardware))
        return cache_folder() / "runs" / f"{key}.npz"

    def trainer(self, initial: Network, state: Path | None = None) -> Trainer:
        settings, model = self.settings, copy.deepcopy(initial)
        data = TrainingSet(
            self.dataset, self.paste, task=self.task, views=settings, seed=settings.seed, classes=self.classes
        )
        fit_anchors(model, data)
        order = Order(data, settings, self.arm.oversample, self.labels)
        return Trainer(model, data, settings, self.hardware, order=order, state=state)

    def predictor(self, model: Network) -> Predictor:
        return Predictor(model, self.classes, self.settings, self.hardware)

    def execute(self, initial: Network, path: Path) -> None:
        """Train a copy of `initial`, score it, and store the outcome at `path`."""
        path.parent.mkdir(parents=True, exist_ok=True)
        state, partial = path.with_suffix(".state"), path.with_suffix(".partial.npz")
        with FileLock(path.with_suffix(".lock")), one_thread():
            if path.exists():  # another check got there first
                return
            trainer = self.trainer(initial, state)
            history = trainer.run()
            counts: dict[str, Any] = score(self.predictor(trainer.model), self.scoring).counts
            np.savez_compressed(partial, **counts, loading_share=history.loading_share)
            partial.replace(path)
            state.unlink()

    def outcome(self, path: Path) -> Outcome:
        with np.load(path) as stored:
            counts = dict(stored)
        loading = float(counts.pop("loading_share"))
        return Outcome(Scores(self.classes, counts), loading)
