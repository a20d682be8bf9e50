"""The one training loop, for segmenters and detectors, on one process or several."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, cast

import msgspec
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader

from ..dataset import DataError, UsageError
from ..dataset.seeds import generator
from ..jobs import Progress, replacing
from ..models import Network, create_model
from ..models.distillation import teacher
from ..models.prune import sparsity_penalty
from ..models.registry import is_distilled
from .data import Batch, Draw, TrainingSet, collate
from .hardware import Hardware, with_shared_norms
from .order import Order
from .settings import Settings

SAVE_EVERY = 30.0
"""Seconds of work that a kill can lose."""
POINTS = 200
"""On a curve, at most."""
MAX_GRADIENT = 35.0
POLY_POWER = 0.9
STEP_AT, STEP_TO = 0.875, 0.01
"""SDFB's schedule: a hundredth of the rate after 3,500 of 4,000 rounds."""
AVERAGE_RAMP = 10
MOST_SKIPPED = 30
"""Steps in a row. The float16 scaler needs up to 16 to find its scale."""


class WeightsError(UsageError):
    """Pretrained weights were asked for, and are neither in the cache nor within reach."""


class Point(msgspec.Struct, omit_defaults=True):
    """A point on the curves. Losses are means since the point before."""

    step: int
    rate: float
    losses: dict[str, float]
    score: float | None = None


class History(msgspec.Struct):
    steps: int = 0
    seconds: float = 0.0
    waited: float = 0.0
    """Seconds of those in which the network waited for examples."""
    points: list[Point] = msgspec.field(default_factory=list)
    skipped: int = 0
    """Steps that changed nothing, because their gradients were not finite."""

    @property
    def loading_share(self) -> float:
        return self.waited / self.seconds

    def then(self, later: History) -> History:
        """This run followed by another."""
        points = [msgspec.structs.replace(point, step=self.steps + point.step) for point in later.points]
        return History(
            self.steps + later.steps,
            self.seconds + later.seconds,
            self.waited + later.waited,
            self.points + points,
            self.skipped + later.skipped,
        )


def new_network(settings: Settings, classes: int) -> Network:
    """A network whose first weights follow the seed. The caller's random state is left alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(_seed(settings.seed, "weights"))
        try:
            if distilled := settings.pretrained and is_distilled(settings.model, settings.options):
                teacher()  # for `warm_start`, which may run in a worker
            published = settings.pretrained and not distilled
            return create_model(settings.model, classes, published, **settings.options)
        except Exception as error:  # each hub client fails in its own way
            if not settings.pretrained or isinstance(error, UsageError):
                raise
            raise WeightsError(
                f"The pretrained weights of {settings.model} cannot be downloaded ({type(error).__name__}). "
                "Connect once to fill the cache, or pass --no-pretrained."
            ) from error


def fit_anchors(model: Network, data: TrainingSet) -> None:
    """Cluster the training boxes, at the scale of the input, if the network has anchors."""
    if callable(fit := getattr(model, "fit_anchors", None)):
        sizes = [
            [side * data.views.scale_for(record.width, record.height) for side in (item.width, item.height)]
            for record in data.dataset.records()
            for item in record.objects
            if item.label in data.classes and not item.crowd
        ]
        fit(torch.tensor(sizes).reshape(-1, 2))


def rate_at(settings: Settings, share: float) -> float:
    """The learning rate at a share of the run."""
    if settings.schedule == "cosine":
        factor = (1 + math.cos(math.pi * share)) / 2
    elif settings.schedule == "poly":
        factor = (1 - share) ** POLY_POWER
    else:
        factor = 1.0 if share < STEP_AT else STEP_TO
    return settings.rate * factor * (share / settings.warm_up if share < settings.warm_up else 1.0)


def _seed(*key: int | str) -> int:
    return int(generator(*key).integers(1 << 62))


def _optimiser(model: Network, settings: Settings) -> torch.optim.Optimizer:
    spared, named = model.no_decay(), dict(model.named_parameters())
    groups = [
        {"params": [p for name, p in named.items() if name not in spared], "weight_decay": settings.decay},
        {"params": [p for name, p in named.items() if name in spared], "weight_decay": 0.0},
    ]
    if settings.optimiser == "sgd":
        return torch.optim.SGD(groups, settings.rate, settings.momentum, foreach=True)
    return torch.optim.AdamW(groups, settings.rate, (settings.momentum, 0.999), fused=True)


def _averaged(model: Network, most: float) -> AveragedModel:
    """A moving average whose decay rises to `most`, so that it soon forgets the first weights."""

    def update(means: list[Tensor], values: list[Tensor], count: Tensor) -> None:
        decay = min(most, (1 + int(count)) / (AVERAGE_RAMP + int(count)))
        get_ema_multi_avg_fn(decay)(means, values, count)

    return AveragedModel(model, multi_avg_fn=update, use_buffers=True)  # type: ignore[arg-type]


class _Guarded(torch.utils.data.Dataset[Batch | DataError]):
    """Loads whole batches, and hands a bad file's error over intact, which a loader's worker would not."""

    def __init__(self, data: TrainingSet) -> None:
        self.data = data

    def __getitem__(self, draws: list[Draw]) -> Batch | DataError:
        try:
            return collate([self.data[draw] for draw in draws])
        except DataError as error:
            return error


class Trainer:
    """Trains `model` in place.

    Args:
        state: A file that the run saves itself to, and resumes from. Only the first process needs it.
        validate: Gives a score for the curves. Every process calls it.
        workers: Processes that load examples. They change nothing but speed.
    """

    def __init__(
        self,
        model: Network,
        data: TrainingSet,
        settings: Settings,
        hardware: Hardware,
        *,
        order: Order | None = None,
        state: Path | None = None,
        validate: Callable[[Network], float | None] | None = None,
        workers: int = 0,
    ) -> None:
        self.model, self.data, self.settings, self.hardware = hardware.place(model), data, settings, hardware
        self.order, self.state, self.validate = order or Order(data, settings), state, validate
        self.workers = workers
        self.steps = settings.total_steps(len(data), hardware.ranks)
        self.optimiser = _optimiser(model, settings)
        self.scaler = torch.GradScaler(hardware.device.type, enabled=hardware.dtype == torch.float16)
        self.averaged = _averaged(model, settings.average) if settings.average else None
        self.history = History()
        self._frozen: bool | None = None
        self._learner = (
            with_shared_norms(model) if hardware.ranks > 1 and hardware.device.type == "cuda" else model
        )
        self._wrapped: nn.Module = model
        self._statistics = {buffer: buffer.clone() for buffer in model.buffers()}
        self._skipped_in_a_row = 0
        self._recent: list[dict[str, float]] = []

    def run(self, progress: Progress | None = None, label: str = "training") -> History:
        self._resume()
        history, device = self.history, self.hardware.device
        loader = DataLoader(
            _Guarded(self.data),
            batch_size=None,
            sampler=self._draws(),
            num_workers=self.workers,
            pin_memory=device.type == "cuda",
            generator=torch.Generator(),
        )
        batches, saved = iter(loader), history.seconds
        with torch.random.fork_rng([device.index] if device.type == "cuda" else []):
            while (before := self._share(history.steps)) < 1:
                start = time.perf_counter()
                if isinstance(batch := next(batches), DataError):
                    self._save()
                    raise batch
                history.waited += time.perf_counter() - start
                self._step(batch, before)
                history.steps += 1
                spent = time.perf_counter() - start
                history.seconds += self.hardware.agree(spent) if self.settings.minutes else spent
                self._record(before, after := self._share(history.steps))
                if history.seconds - saved >= SAVE_EVERY or after == 1:
                    self._save()
                    saved = history.seconds
                if progress and not self.hardware.rank and int(after * 100) > int(before * 100):
                    progress(f"{label} (%)", int(after * 100), 100)
        self.model.load_state_dict(self._result().state_dict())
        if self.settings.frozen:
            self.model.freeze_backbone(False)
        self.model.eval().zero_grad()
        return history

    def _result(self) -> Network:
        """The network as it would be if the run ended now, with the first process's statistics in all."""
        model = self.averaged.module if self.averaged else self.model
        for buffer in model.buffers() if self.hardware.ranks > 1 else ():
            torch.distributed.broadcast(buffer, 0)
        return cast(Network, model)

    def _share(self, step: int) -> float:
        """How much of the run is behind it when `step` begins."""
        by_clock = self.history.seconds / (60 * self.settings.minutes) if self.settings.minutes else 0.0
        return min(1.0, max(step / self.steps if self.steps else 0.0, by_clock))

    def _mixed(self, share: float) -> bool:
        return share < 1 - self.settings.plain_end

    def _draws(self) -> Iterator[list[Draw]]:
        for step in count(self.history.steps):
            yield self.order.batch(
                step, self._mixed(self._share(step)), self.hardware.rank, self.hardware.ranks
            )

    def _enter_phase(self, share: float) -> None:
        if (frozen := share < self.settings.frozen) != self._frozen:
            self._frozen, self._wrapped = frozen, self._learner.train()
            if self.settings.frozen:
                self.model.freeze_backbone(frozen)
            if self.hardware.ranks > 1:
                self._wrapped = DistributedDataParallel(self._learner)
        if hasattr(self._learner, "use_l1"):
            self._learner.use_l1 = not self._mixed(share)  # type: ignore[assignment]
        middle = min(1.0, share + (0.5 / self.steps if self.steps else 0.0))  # so that no step has rate 0
        for group in self.optimiser.param_groups:
            group["lr"] = rate_at(self.settings, middle)

    def _step(self, batch: Batch, share: float) -> None:
        settings, hardware, step = self.settings, self.hardware, self.history.steps
        self._enter_phase(share)
        torch.manual_seed(_seed(settings.seed, "step", step, hardware.rank))  # dropout, also after resuming
        for buffer, kept in self._statistics.items():
            kept.copy_(buffer)
        with hardware.autocast():
            losses = self._wrapped(hardware.images(batch[0]), hardware.targets(batch[1]))
        if settings.sparsity:
            losses["sparsity"] = sparsity_penalty(self.model, settings.sparsity)
        parts = torch.stack(list(losses.values()))
        self.optimiser.zero_grad()
        self.scaler.scale(parts.sum()).backward()
        self.scaler.unscale_(self.optimiser)
        # Gradients are the same in every process, so all skip together.
        if sound := bool(
            nn.utils.clip_grad_norm_(self.model.parameters(), MAX_GRADIENT, foreach=True).isfinite()
        ):
            self.scaler.step(self.optimiser)
        self.scaler.update()
        if not sound:
            self._skip()
            return
        self._skipped_in_a_row = 0
        self._recent.append(dict(zip(losses, parts.tolist(), strict=True)))
        if self.averaged:
            self.averaged.update_parameters(self.model)

    def _skip(self) -> None:
        """Take back what a step did to the batch norms, and give up if no step is sound any more."""
        for buffer, kept in self._statistics.items():
            buffer.copy_(kept)
        self.history.skipped += 1
        self._skipped_in_a_row += 1
        if self._skipped_in_a_row >= min(MOST_SKIPPED, self.steps or MOST_SKIPPED):
            raise UsageError(
                f"Training diverged at step {self.history.steps + 1 - self._skipped_in_a_row}. "
                "Lower `rate`, or set `precision` to fp32."
            )

    def _record(self, before: float, after: float) -> None:
        def passes(marks: int) -> bool:
            return int(after * marks) > int(before * marks)

        scoring = passes(self.settings.validations) and after < 1
        if passes(POINTS) or scoring:
            recent, self._recent = self._recent, []
            means = {name: sum(row[name] for row in recent) / len(recent) for name in (recent or [{}])[0]}
            score = self.validate(self._result()) if scoring and self.validate else None
            self.history.points.append(
                Point(self.history.steps, self.optimiser.param_groups[0]["lr"], means, score)
            )

    def _parts(self) -> dict[str, Any]:
        parts = {"model": self.model, "optimiser": self.optimiser, "scaler": self.scaler}
        return parts | ({"averaged": self.averaged} if self.averaged else {})

    def _save(self) -> None:
        if self.state is None:
            return
        saved = {name: part.state_dict() for name, part in self._parts().items()}
        saved |= {"history": msgspec.to_builtins(self.history), "recent": self._recent}
        with replacing(self.state) as partial:
            torch.save(saved, partial)

    def _resume(self) -> None:
        found = (
            torch.load(self.state, "cpu", weights_only=True) if self.state and self.state.exists() else None
        )
        if (saved := self.hardware.agree(found)) is not None:
            for name, part in self._parts().items():
                part.load_state_dict(saved[name])
            self.history, self._recent = msgspec.convert(saved["history"], History), saved["recent"]
