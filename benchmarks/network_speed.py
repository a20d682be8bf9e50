"""Each paper's network beside its baseline on one core: in torch, with folded norms, and in ONNX Runtime.

Times are the least CPU milliseconds for one image in float32. All the ways of a pair take turns.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnxruntime
import torch

from maritime_data.models import count_macs, create_model, fold_norms
from maritime_data.models.onnx import export_onnx
from maritime_data.training.hardware import Hardware, one_thread

from .common import print_table, workspace
from .networks import PAIRS

SIZE, CLASSES, ROUNDS = (192, 256), 11, 7
WAYS = ("Torch", "Norms folded", "ONNX Runtime")


def _ways(name: str, scratch: Path) -> list[Callable[[], object]]:
    hardware, options = Hardware.choose("cpu", "fp32"), onnxruntime.SessionOptions()
    model, images = hardware.place(create_model(name, CLASSES).eval()), torch.randn(1, 3, *SIZE)
    export_onnx(model, scratch / f"{name}.onnx", SIZE)
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(scratch / f"{name}.onnx", options)
    networks = model, hardware.place(fold_norms(model))
    return [
        *(partial(network, hardware.images(images)) for network in networks),
        partial(session.run, None, {"images": images.numpy()}),
    ]


def _cpu_ms(way: Callable[[], object]) -> float:
    start = time.process_time()
    way()
    return 1000 * (time.process_time() - start)


def main(argv: list[str]) -> None:
    pairs, rows = {pair.network: pair[:2] for pair in PAIRS.values()}, []
    parser = argparse.ArgumentParser(prog="python -m benchmarks network_speed", description=__doc__)
    parser.add_argument("--networks", nargs="+", choices=pairs, default=list(pairs))
    with one_thread(), torch.no_grad(), workspace() as scratch:
        for network in parser.parse_args(argv).networks:
            ways = {name: _ways(name, scratch) for name in pairs[network]}
            rounds = [[list(map(_cpu_ms, own)) for own in ways.values()] for _ in range(ROUNDS)]
            for name, times in zip(ways, torch.tensor(rounds).amin(dim=0).tolist(), strict=True):
                rows.append([name, count_macs(create_model(name, CLASSES), SIZE) / 1e9, *times])
    print_table(["Network", "GMAC", *WAYS], rows)
