"""`train`: one run from a dataset to a folder with a checkpoint, its curves and its scores."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from ..augment import CopyPaste
from ..dataset import ClassTable, Dataset
from ..decisions import open_reviewed
from ..jobs import Progress, Runner, Stage, staged
from ..jobs.files import checksum
from ..jobs.runner import usable_cores
from ..models import Network, create_model
from ..models.base import Task
from ..models.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from ..models.registry import NETWORKS
from ..scoring.page import write_json
from ..scoring.truth import require_shared_classes
from .data import TrainingSet
from .distractors import mine_distractors
from .evaluation import Evaluation, evaluate, finite, score
from .hardware import Hardware, joined
from .held_out import refuse_donors, refuse_leaks, resemblance_notes
from .inference import Predictor, saved_settings
from .labels import count_use, natural_task, training_part
from .order import Order
from .plots import draw_curves
from .settings import NEGATIVES, Settings, preset
from .trainer import History, Trainer, fit_anchors, new_network
from .warm_start import warm_start

CHECKPOINT = "model.safetensors"
MAX_WORKERS = 8


class Trained(msgspec.Struct, kw_only=True):
    """What `report.json` holds."""

    checkpoint: str
    settings: Settings
    hardware: str
    processes: int
    steps: int
    seconds: float
    loading_share: float
    """Of the training time, spent waiting for loading, pasting and cropping."""
    evaluation: Evaluation | None
    """None without a val split."""
    counts: dict[str, int] = {}
    """Review decisions that applied, and what training left out."""
    notes: list[str] = []


def task_of(model: str, options: Mapping[str, Any]) -> Task:
    """Whether the network of this name segments or detects."""
    return NETWORKS[model][0].task if model in NETWORKS else create_model(model, 2, **options).task


def settings_of(checkpoint: Checkpoint) -> Settings:
    """How to go on training a checkpoint."""
    return saved_settings(checkpoint) or preset(checkpoint.model.task, model=checkpoint.model.spec.name)


def default_settings(
    dataset: Dataset,
    /,
    *,
    start: Path | str | None = None,
    trust_code: bool = False,
    pasting: bool = False,
    **changes: Any,
) -> Settings:
    """How the checkpoint `start` was trained, or the short preset that suits the `model` or the labels.

    With `pasting`, or on a dataset that has drawn negatives, some of a preset's crops lie over negatives.
    """
    if start:
        return settings_of(load_checkpoint(start, trust_code=trust_code)).replace(**changes)
    model = changes.get("model")
    task = task_of(model, changes.get("options", {})) if model else natural_task(training_part(dataset))
    if pasting or any(record.negatives for record in training_part(dataset).records()):
        changes = {"negatives": NEGATIVES} | changes
    return preset(model if model == "small-detector" else task, **changes)


def survey_runner(workers: int | None, progress: Progress | None = None) -> Runner:
    """For the passes over the data before training. Under torchrun, the processes share the cores."""
    share = max(1, usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", "1")))
    first = os.environ.get("RANK", "0") == "0"
    return Runner(share if workers is None else max(1, workers), progress=progress if first else None)


@dataclass(frozen=True)
class Session:
    """What training and pruning share. Only the first process has a `stage`, and so writes."""

    data: TrainingSet
    validation: Dataset | None
    hardware: Hardware
    out: Path
    stage: Stage | None
    workers: int | None
    progress: Progress | None
    counts: dict[str, int]
    notes: list[str]

    def fit(self, model: Network, settings: Settings, label: str, first_epoch: int = 0) -> History:
        """Train in place, or pick up where the part of the work with this label was killed."""

        def validate(network: Network) -> float | None:
            assert self.validation is not None
            figures = score(self.predictor(network, settings), self.validation).figures()
            return next(iter(finite(figures.overall).values()), None)

        distractors = mine_distractors(self.data) if settings.negatives else []
        trainer = Trainer(
            model,
            self.data,
            settings,
            self.hardware,
            order=Order(self.data, settings, None, distractors, first_epoch),
            state=self.stage.scratch / f"{label}.state" if self.stage else None,
            validate=validate if self.validation else None,
            workers=self._workers(),
        )
        return trainer.run(self.progress, label)

    def predictor(self, model: Network, settings: Settings) -> Predictor:
        return Predictor(model, self.data.classes, settings, self.hardware)

    def evaluate(self, model: Network, settings: Settings) -> Evaluation | None:
        if not self.validation:
            return None
        return evaluate(self.predictor(model, settings), self.validation, self.progress)

    def finish(self, model: Network, settings: Settings, history: History) -> Trained:
        """Score the network and write its files."""
        skipped = (
            {"steps skipped, their gradients not being finite": history.skipped} if history.skipped else {}
        )
        result = Trained(
            checkpoint=str(self.out / CHECKPOINT),
            settings=settings,
            hardware=str(self.hardware),
            processes=self.hardware.ranks,
            steps=history.steps,
            seconds=history.seconds,
            loading_share=history.loading_share,
            evaluation=self.evaluate(model, settings),
            counts=self.counts | skipped,
            notes=self.notes,
        )
        if self.stage:
            steps = self.data.dataset.manifest.history
            levels = next((step.settings.get("levels") for step in steps if step.command == "convert"), None)
            extra = {"settings": msgspec.to_builtins(settings), "levels": levels}
            save_checkpoint(model, self.stage.path / CHECKPOINT, self.data.classes, extra)
            if result.evaluation:
                history.points[-1].score = next(iter(result.evaluation.figures.values()), None)
            write_json(self.stage.path / "history.json", history)
            write_json(
                self.stage.path / "report.json", msgspec.structs.replace(result, checkpoint=CHECKPOINT)
            )
            draw_curves(history, self.stage.path / "curves.png")
        return result

    def _workers(self) -> int:
        """On a CPU, loaders would only take cores from the network."""
        spare = (survey_runner(None).workers or 1) - 1
        default = min(MAX_WORKERS, max(1, spare)) if self.hardware.device.type == "cuda" else 0
        return default if self.workers is None else self.workers


@contextmanager
def session(
    dataset: Dataset,
    out: Path | str,
    settings: Settings,
    *,
    task: Task,
    classes: ClassTable | None,
    paste: CopyPaste | None,
    validation: Dataset | None,
    inputs: Sequence[Path],
    plan: Any = None,
    device: str | None,
    workers: int | None,
    progress: Progress | None,
) -> Iterator[Session]:
    """Check the data, join the other processes, and stage the output."""
    dataset, validation = open_reviewed(dataset), validation and open_reviewed(validation)
    if validation is None and len(dataset.splits) > 1 and dataset.splits.get("val"):
        validation = dataset.select("val")
    data = TrainingSet(dataset, paste, task=task, views=settings, seed=settings.seed, classes=classes)
    require_shared_classes(data.dataset, data.classes)
    notes = []
    if validation is not None:
        require_shared_classes(validation, data.classes)
        alike = refuse_leaks(validation, [data.dataset], survey_runner(workers, progress))
        refuse_donors(validation, [paste] if paste else [])
        notes = resemblance_notes(alike, validation)
    with joined(Hardware.choose(device, settings.precision)) as hardware:
        pastes = paste and (paste.fingerprint, paste.seed)
        key = (settings, plan, list(data.dataset.positions), pastes, str(hardware), hardware.ranks)
        contents = (dataset.fingerprint(), [checksum(path) for path in inputs])
        command, paths = "prune" if plan else "train", [dataset.root, *inputs]
        output = staged(out, command=command, inputs=paths, settings=(key, contents), costly=True)
        with nullcontext() if hardware.rank else output as stage:
            counts = dataset.applied | count_use(data.dataset, task)
            yield Session(data, validation, hardware, Path(out), stage, workers, progress, counts, notes)


def train(
    dataset: Dataset,
    out: Path | str,
    settings: Settings | None = None,
    *,
    paste: CopyPaste | None = None,
    validation: Dataset | None = None,
    start: Path | str | None = None,
    trust_code: bool = False,
    device: str | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Trained:
    """Train on a dataset's train split, and score on its val split or on `validation`.

    After a kill, the same call resumes to the same weights. Under torchrun, call it in every process.

    Args:
        out: Becomes a folder with model.safetensors, report.json, history.json and curves.png.
        start: A checkpoint to go on from. Its network and classes replace those of the settings.
        workers: Processes that load examples, and that look for leaks beforehand.
    """
    settings = (
        settings or default_settings(dataset, start=start, trust_code=trust_code, pasting=bool(paste))
    ).replace()
    earlier = load_checkpoint(start, trust_code=trust_code) if start else None
    if earlier:
        settings = settings.replace(model=earlier.model.spec.name, options=earlier.model.spec.options)
    with session(
        dataset,
        out,
        settings,
        task=earlier.model.task if earlier else task_of(settings.model, settings.options),
        classes=earlier.classes if earlier else None,
        paste=paste,
        validation=validation,
        inputs=[Path(start)] if start else [],
        device=device,
        workers=workers,
        progress=progress,
    ) as run:
        model = earlier.model if earlier else new_network(settings, len(run.data.classes))
        if not earlier:
            fit_anchors(model, run.data)
            warm_start(model, run.data, settings)
        return run.finish(model, settings, run.fit(model, settings, "training"))
