"""Whether pretrained networks are used, and where they run."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from ..dataset import DataError, MissingExtraError

if TYPE_CHECKING:
    import torch

SWITCH = "MARITIME_DATA_VISION"
"""The environment variable that turns pretrained perception off when it is 0."""


@cache
def _installed() -> bool:
    return all(map(find_spec, ("torch", "timm", "transformers")))


def vision_enabled() -> bool:
    """Whether the `vision` extra is installed and not turned off. Put it in the key of what depends on it."""
    return os.environ.get(SWITCH) != "0" and _installed()


def vision_remedy() -> str:
    """A sentence that tells a user who runs without pretrained perception how to get it."""
    if _installed():
        return f"Unset {SWITCH} to use it."
    return MissingExtraError.remedy("vision")


def device() -> torch.device:
    """The GPU if there is one."""
    import torch

    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def loading(model: str) -> Iterator[None]:
    """Around the loading of a model from the Hugging Face hub, so that a failed download says what to do."""
    try:
        yield
    except OSError as error:
        remedy = (
            "Connect to huggingface.co once, point HF_HOME at a copy of its cache, "
            f"or set {SWITCH}=0 to work without pretrained networks."
        )
        cause = f"its weights cannot be loaded ({str(error).partition(chr(10))[0]})"
        raise DataError.of(model, cause, remedy) from error
