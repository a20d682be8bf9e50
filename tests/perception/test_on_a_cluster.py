"""Pretrained stages on a Dask cluster whose workers are threads, with stand-ins for the networks."""

import sys
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

import maritime_data as md
from maritime_data.perception import dinov2
from maritime_data.perception.segmenters import sam
from maritime_data.perception.surfaces import DinoSurfaces
from maritime_data.synthetic import write_harbour


class Network:
    """Stands in for both, and notes the threads in which it is loaded and run."""

    def __init__(self):
        self.loads, self.runs = [], []
        self.pretrained_cfg = {"mean": (0, 0, 0), "std": (1, 1, 1)}

    def load(self, *_, **__):
        self.loads.append(threading.current_thread())
        time.sleep(0.1)  # long enough for another thread to want it
        return self

    def eval(self):
        return self

    def to(self, _):
        return self

    def forward_intermediates(self, batch, *_, **__):
        self.runs.append(threading.current_thread())
        return [batch[..., ::14, ::14]]

    def run(self, pixels, boxes, points):
        self.runs.append(threading.current_thread())
        logits = np.full((len(pixels), 2, *np.floor_divide(pixels.shape[1:3], 4)), -9, np.float32)
        for one, (x0, y0, x1, y1) in zip(logits, (boxes / 4).astype(int), strict=True):
            one[:, (y0 + y1) // 2 : y1, x0:x1] = one[:, y0:y1, (x0 + x1) // 2 : x1] = 9
        return logits, np.ones(len(pixels))


def water_below(_, features):
    shares = np.zeros((*features.shape[:2], 3), np.uint8)
    shares[: len(shares) // 3, :, 1] = shares[len(shares) // 3 :, :, 0] = 255
    return shares


@pytest.fixture
def networks(vision, monkeypatch):
    segmenter, finder = Network(), Network()
    monkeypatch.setitem(
        sys.modules, f"{sam.__package__}.sam_network", SimpleNamespace(Network=segmenter.load)
    )
    monkeypatch.setitem(sys.modules, "timm", SimpleNamespace(create_model=finder.load))
    monkeypatch.setattr(DinoSurfaces, "levels", water_below)
    sam._network.cache_clear(), dinov2._network.cache_clear()
    yield segmenter, finder
    sam._network.cache_clear(), dinov2._network.cache_clear()


def test_workers_load_each_network_once_and_the_client_loads_none(networks, tmp_path, monkeypatch):
    from distributed import LocalCluster

    write_harbour(tmp_path / "source", 6, size=(320, 180), val_share=0, ships_only=True)
    md.export(tmp_path / "source", tmp_path / "yolo", "yolo", shapes="boxes", runner=md.Runner(1))
    boxes = md.open_dataset(tmp_path / "yolo", runner=md.Runner(1))
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **loopback) as cluster:
        runner = md.Runner(scheduler=cluster.scheduler_address)
        monkeypatch.setenv("MARITIME_DATA_CACHE", str(tmp_path / "one"))
        md.augment_dataset(boxes, tmp_path / "pasted", runner=runner)
        assert all(network.runs for network in networks)
        networks[0].runs[1:] = []
        monkeypatch.setenv("MARITIME_DATA_CACHE", str(tmp_path / "two"))
        md.add_masks(boxes, tmp_path / "masked", runner=runner)
    assert len(networks[0].runs) > 1
    for network in networks:
        assert len(network.loads) == 1 and threading.main_thread() not in network.loads + network.runs
