"""Making datasets from datasets, and finding what is wrong with them."""

from .frames import FrameOptions, VideoFrames, extract_frames
from .merge import MergeInput, MergeOptions, MergeResult, Supervision, merge_datasets, merge_into
from .similar import NearDuplicate, near_duplicates
from .split import SplitOptions, SplitResult, split_dataset, split_into
from .stats import ClassStats, ObjectStats, SplitStats, Statistics, dataset_stats
from .validate import Validation, validate_dataset

__all__ = [
    "ClassStats",
    "FrameOptions",
    "MergeInput",
    "MergeOptions",
    "MergeResult",
    "NearDuplicate",
    "ObjectStats",
    "SplitOptions",
    "SplitResult",
    "SplitStats",
    "Statistics",
    "Supervision",
    "Validation",
    "VideoFrames",
    "dataset_stats",
    "extract_frames",
    "merge_datasets",
    "merge_into",
    "near_duplicates",
    "split_dataset",
    "split_into",
    "validate_dataset",
]
