"""The warm start of a network that has no published weights, from the images that it is to train on."""

from __future__ import annotations

import hashlib

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from ..dataset.seeds import generator
from ..jobs import Runner, Stage, cached
from ..models import Network
from ..models.distillation import distil
from ..models.registry import is_distilled
from .data import Draw, TrainingSet
from .settings import Settings

CROPS, CROP = 128, (128, 128)
FILE = "backbone.safetensors"
LENGTHS = {"adamw": 4.0, "sgd": 1.0}
"""Of the filters. SGD's turn of a filter falls with the square of its length, and AdamW's with the length."""


def warm_start(model: Network, data: TrainingSet, settings: Settings) -> None:
    """Distil the backbone if the settings ask for weights that nobody has published. It is cached.

    It sees training crops alone, and without fresh pastes, so that the arms of a check start alike.
    """
    if not (settings.pretrained and is_distilled(settings.model, settings.options)):
        return
    views = settings.replace(size=CROP, crops=1)
    plain = TrainingSet(data.dataset, task=data.task, views=views, seed=data.seed, classes=data.classes)
    count = int(np.clip((settings.steps or CROPS) * settings.batch, 2, CROPS))  # no more than the run sees
    samples = np.resize(generator(data.seed, "warm start").permutation(len(plain)), count).tolist()
    draws = (Draw(sample, 0, crop, mixed=False) for crop, sample in enumerate(samples))
    images, length = torch.stack([plain[draw][0] for draw in draws]), LENGTHS[settings.optimiser]

    def fill(stage: Stage) -> None:
        distil(model, images, length)
        save_file(
            {name: one.contiguous() for name, one in model.backbone.state_dict().items()}, stage.path / FILE
        )

    content = hashlib.sha256()
    for tensor in (images, *model.backbone.state_dict().values()):
        content.update(tensor.numpy().tobytes())
    key = model.spec, length, content.hexdigest(), str(torch.__version__)
    model.backbone.load_state_dict(load_file(cached("warm-starts", key, Runner(1), fill) / FILE))
