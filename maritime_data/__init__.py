"""Convert annotations to one mask dataset, and paste small objects into it in true perspective.

Names are imported on first use, so that importing the package costs nothing.
"""

from __future__ import annotations

import importlib
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "dataset": "ClassTable DataError Dataset Horizon Object Paste Sample UsageError open_dataset",
    "jobs": "Runner",
    "formats": "convert export",
    "geometry": "find_horizon",
    "augment": "CopyPaste PasteOptions PasteSettings augment_dataset fog low_light mixup mosaic",
    "curate": "add_masks dataset_stats merge_datasets split_dataset validate_dataset",
    "recipes": "build",
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
