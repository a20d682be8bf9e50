"""A run in Ultralytics' own trainer, on whole frames, with or without our adapter.

It needs the environment of `make test-trainers`. The network is Ultralytics' detection head on the first two
stages of ResNet-18 with ImageNet weights, as in `check`, so that it learns in minutes on one core.
"""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import timm

import maritime_data as md
from maritime_data.adapters import ultralytics_trainer
from maritime_data.models.small import RESNET
from maritime_data.scoring import Boxes, Scores, count_image
from maritime_data.scoring.sightings import LEAST_SCORE
from maritime_data.training.hardware import one_thread

from .evidence import ONE_CORE

NETWORK = """
nc: 1
backbone:
  - [-1, 1, TorchVision, [128, resnet18, null, True, 4]]
head:
  - [[0], 1, Detect, [nc]]
"""
STAGES, FIXED = ("conv1", "bn1", "act1", "maxpool", "layer1", "layer2"), 5
BATCH = 2
OFFLINE = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false"}
SETTINGS = {
    "imgsz": 512,
    "rect": True,  # no mosaic, which would double the pixels
    "batch": BATCH,
    "nbs": BATCH,
    "optimizer": "AdamW",
    "lr0": 1e-3,
    "warmup_bias_lr": 0.0,
    "device": "cpu",
    "amp": False,
    "plots": False,
    "val": False,
}


def _warm(trainer: Any) -> None:
    resnet = timm.create_model(RESNET, pretrained=True)
    for network in (trainer.model, trainer.ema.ema):
        for ours, name in zip(network.model[0].m, STAGES, strict=True):
            ours.load_state_dict(resnet.get_submodule(name).state_dict())
    trainer.model.model[0].m[:FIXED].requires_grad_(False)


def train_yolo(training: md.Dataset, scoring: md.Dataset, pasting: bool, seed: int, steps: int) -> Scores:
    """Train on a dataset of one class, and score the last weights."""
    with tempfile.TemporaryDirectory() as scratch, one_thread():
        os.environ.update(OFFLINE, YOLO_CONFIG_DIR=scratch)
        from ultralytics import YOLO

        folder, (label,) = Path(scratch), training.classes.names[1:]
        md.export(training, folder / "data", "yolo", shapes="boxes", runner=ONE_CORE)
        (folder / "few.txt").write_text(str(next((folder / "data/images/train").iterdir())))
        (folder / "data.yaml").write_text(f"train: data/images/train\nval: few.txt\nnames: [{label}]\n")
        (folder / "network.yaml").write_text(NETWORK)
        model = YOLO(folder / "network.yaml", "detect")
        model.add_callback("on_train_start", _warm)
        with mock.patch("ultralytics.data.utils.check_font"):  # it would download one
            model.train(
                data=folder / "data.yaml",
                trainer=ultralytics_trainer(seed=seed, runner=ONE_CORE) if pasting else None,
                epochs=round(steps * BATCH / len(training)),
                seed=seed,
                project=folder / "runs",
                **SETTINGS,
            )
        model, counted = YOLO(model.trainer.last), []
        for sample in scoring:
            found = model(sample.image[..., ::-1], conf=LEAST_SCORE, imgsz=SETTINGS["imgsz"])[0].boxes.numpy()
            answer = Boxes(found.xyxy, found.conf, found.cls.astype(int) + 1)
            counted.append(count_image(scoring, sample, scoring.classes, answer))
        return Scores.of(scoring.classes, counted)
