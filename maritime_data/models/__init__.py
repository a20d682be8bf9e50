"""Reference networks behind one contract, which `maritime_data.models.base` lays out."""

from importlib.util import find_spec

from ..dataset import MissingExtraError

for _module in ("torch", "torchvision", "timm", "segmentation_models_pytorch", "safetensors"):
    if find_spec(_module) is None:
        raise MissingExtraError.of("maritime_data.models", "train")

from .base import (  # noqa: E402
    MEAN,
    STD,
    Detections,
    Detector,
    DetectTargets,
    Network,
    Segmenter,
    SegmentTargets,
)
from .checkpoint import Checkpoint, load_checkpoint, save_checkpoint  # noqa: E402
from .distillation import distil  # noqa: E402
from .losses import IGNORE  # noqa: E402
from .measure import count_macs, count_parameters, measure_latency, weight_bytes  # noqa: E402
from .norms import fold_norms  # noqa: E402
from .registry import create_model, list_models, model_options  # noqa: E402

__all__ = [
    "IGNORE",
    "MEAN",
    "STD",
    "Checkpoint",
    "DetectTargets",
    "Detections",
    "Detector",
    "Network",
    "SegmentTargets",
    "Segmenter",
    "count_macs",
    "count_parameters",
    "create_model",
    "distil",
    "fold_norms",
    "list_models",
    "load_checkpoint",
    "measure_latency",
    "model_options",
    "save_checkpoint",
    "weight_bytes",
]
