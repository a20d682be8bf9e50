"""The arms of a check, and one run of an arm, which is trained once and then remembered by content."""

from __future__ import annotations

import copy
import hashlib
import importlib
import inspect
import pickle
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import torch
from filelock import FileLock

from ..augment import CopyPaste, PasteSettings
from ..dataset import ClassTable, Dataset, UsageError
from ..jobs import Runner, cache_folder, replacing
from ..jobs.files import checksum, code_stamp
from ..models import Network
from ..models.base import Task
from ..models.external import names_user_code
from ..scoring import Scores
from .data import TrainingSet, Transform
from .distractors import mine_distractors
from .evaluation import score
from .hardware import Hardware, one_thread
from .inference import Predictor
from .order import Order
from .settings import NEGATIVES, OVERSAMPLE, Settings
from .trainer import Trainer, fit_anchors
from .warm_start import warm_start


@dataclass(frozen=True)
class Arm:
    """One way to train. With nothing set, it trains on the data as it is."""

    paste: Mapping[str, Any] | None = None
    """Keywords of `CopyPaste`, less the dataset and the seed. An empty mapping pastes with the defaults."""
    oversample: float = 0.0
    """Share of crops that give way to crops over objects of the pasted classes."""
    dataset: Dataset | None = None
    """Train on this, not on the check's own training set."""
    negatives: float = 0.0
    """Share of crops that give way to crops over real distractors."""
    transform: Transform | None = None
    """Called as `transform(sample, rng)` on each whole frame, after any pasting. It returns a Sample."""

    def __post_init__(self) -> None:
        if min(self.oversample, self.negatives) < 0 or not self.oversample + self.negatives <= 1:
            shares = f"{self.oversample} and {self.negatives}"
            raise UsageError(f"oversample and negatives are shares that add up to at most 1, not {shares}.")

    @property
    def is_plain(self) -> bool:
        """Whether it only chooses crops from the data as it is, and so is a rival that others must beat."""
        return self.paste is None and self.dataset is None and self.transform is None

    def paster(self, dataset: Dataset, seed: int, runner: Runner | None = None) -> CopyPaste | None:
        return None if self.paste is None else CopyPaste(dataset, seed=seed, runner=runner, **self.paste)

    def applied_to(self, settings: Settings) -> Settings:
        if not (self.oversample or self.negatives):
            return settings
        return settings.replace(oversample=self.oversample, negatives=self.negatives)


def standard_arms(**paste: Any) -> dict[str, Arm]:
    """Three rivals that paste nothing, then random pasting and ours, with these keywords of `CopyPaste`."""
    return {
        "none": Arm(),
        "oversample": Arm(oversample=OVERSAMPLE),
        "distractors": Arm(oversample=OVERSAMPLE, negatives=NEGATIVES),
        "random": Arm(paste | {"perspective": "none"}, OVERSAMPLE, negatives=NEGATIVES),
        "ours": Arm(paste, OVERSAMPLE, negatives=NEGATIVES),
    }


def all_arms(**paste: Any) -> dict[str, Arm]:
    """The standard arms, and those that tell apart what the parts of ours gain."""
    given = paste.get("settings") or PasteSettings()
    drawn = {"count": 0, "settings": msgspec.structs.replace(given, negatives=given.negatives or 1.0)}
    return standard_arms(**paste) | {
        "negatives": Arm(paste | drawn, OVERSAMPLE, negatives=NEGATIVES),
        "pastes": Arm(paste | {"settings": msgspec.structs.replace(given, negatives=0.0)}, OVERSAMPLE),
        "plain-crops": Arm(paste),
    }


def digest(*parts: Any) -> str:
    """A hash of values, in which a dataset stands for what it holds."""
    text = msgspec.json.encode(parts, enc_hook=lambda dataset: dataset.fingerprint(), order="deterministic")
    return hashlib.sha256(text).hexdigest()[:32]


def _network_code(model: str) -> str | None:
    """A hash of the file of a user's own network, whose changes must count too."""
    module = importlib.import_module(model.partition(":")[0]) if names_user_code(model) else None
    return checksum(Path(module.__file__)) if module and module.__file__ else None


def _transform_code(transform: Transform) -> tuple[bytes, str] | str:
    """Its state and its file. A lambda or a function from a notebook has neither, and is never remembered."""
    inner = getattr(transform, "func", transform)
    try:
        file = inspect.getfile(inner if inspect.isroutine(inner) else type(inner))
        return pickle.dumps(transform), checksum(Path(file))
    except (pickle.PicklingError, AttributeError, TypeError, OSError):
        return uuid.uuid4().hex


class Outcome(NamedTuple):
    scores: Scores
    loading_share: float


@dataclass(frozen=True)
class Run:
    """One arm with one seed on one fold."""

    dataset: Dataset
    paste: CopyPaste | None
    transform: Transform | None
    scoring: Dataset
    content: str
    """A digest of the two datasets."""
    settings: Settings
    task: Task
    classes: ClassTable
    labels: tuple[str, ...]
    hardware: Hardware

    @cached_property
    def path(self) -> Path:
        paste = self.paste and (self.paste.fingerprint, self.paste.corrections)
        code = code_stamp(), str(torch.__version__), _network_code(self.settings.model)
        transform = self.transform and _transform_code(self.transform)
        labels = self.labels if self.settings.oversample else ()
        key = digest(
            code, self.content, self.settings, self.classes, paste, transform, labels, str(self.hardware)
        )
        return cache_folder() / "runs" / f"{key}.npz"

    def trainer(self, initial: Network, state: Path | None = None) -> Trainer:
        settings, model = self.settings, copy.deepcopy(initial)
        data = TrainingSet(
            self.dataset,
            self.paste,
            task=self.task,
            views=settings,
            seed=settings.seed,
            classes=self.classes,
            transform=self.transform,
        )
        fit_anchors(model, data)
        warm_start(model, data, settings)
        order = Order(
            data, settings, self.labels or None, mine_distractors(data) if settings.negatives else ()
        )
        return Trainer(model, data, settings, self.hardware, order=order, state=state)

    def predictor(self, model: Network) -> Predictor:
        return Predictor(model, self.classes, self.settings, self.hardware)

    def execute(self, initial: Network) -> None:
        """Train a copy of `initial`, score it, and store the outcome at `path`."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        state = self.path.with_suffix(".state")
        with FileLock(self.path.with_suffix(".lock")), one_thread():
            if self.path.exists():  # another check got there first
                return
            trainer = self.trainer(initial, state)
            history = trainer.run()
            counts: dict[str, Any] = score(self.predictor(trainer.model), self.scoring).counts
            with replacing(self.path) as partial:
                np.savez_compressed(partial, **counts, loading_share=history.loading_share)
            state.unlink()

    def outcome(self) -> Outcome:
        with np.load(self.path) as stored:
            counts = dict(stored)
        loading = float(counts.pop("loading_share"))
        return Outcome(Scores(self.classes, counts), loading)
