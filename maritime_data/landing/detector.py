"""A trained network as a source of boxes. This is the only part of the package that needs torch."""

from pathlib import Path

from ..dataset import DataError, Pixels
from .locate import Detect, Proposal

MAX_PROPOSALS = 20
"""Boxes looked into in one frame."""


def load_detector(checkpoint: Path | str, threshold: float = 0.25) -> Detect:
    """Load a detector's checkpoint for `find_marks`. Every class that it knows is taken for a mark."""
    from ..training import Predictor

    predictor = Predictor.load(checkpoint)
    if predictor.model.task != "detect":
        raise DataError.of(checkpoint, "it holds a segmenter", "Give a detector, such as mark-yolo.")
    labels = predictor.classes.names[-predictor.model.num_classes :]

    def detect(image: Pixels) -> list[Proposal]:
        columns = (column[:MAX_PROPOSALS].tolist() for column in predictor.detect(image, threshold))
        return [
            Proposal(labels[label], tuple(box), score) for box, score, label in zip(*columns, strict=True)
        ]

    return detect
