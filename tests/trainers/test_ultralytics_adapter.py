"""Real epochs of tiny untrained networks, with a look at each batch as the trainer receives it."""

import pickle

import cv2
import numpy as np
import pytest
import torch
from red_ships import CLASSES, ONE, REAL, UNMIRRORED, check, red

import maritime_data as md
from maritime_data.adapters import ultralytics_trainer

ultralytics = pytest.importorskip("ultralytics", reason="needs `make test-trainers`")

SIDE = 192
STILL = dict.fromkeys(["mosaic", "translate", "scale", "hsv_h", "hsv_s", "hsv_v"], 0.0)
NETWORK = """
nc: 4
backbone:
  - [-1, 1, Conv, [8, 3, 2]]
  - [-1, 1, Conv, [8, 3, 2]]
  - [-1, 1, Conv, [16, 3, 2]]
head:
  - [[2], 1, %s]
"""
HEADS = {"detect": "Detect, [nc]", "segment": "Segment, [nc, 4, 8]", "obb": "OBB, [nc, 1]"}
EXPORTS = {"boxes": ("yolo", {"shapes": "boxes"}), "polygons": ("yolo", {}), "rotated": ("yolo-obb", {})}


@pytest.fixture
def train(ships, tmp_path, monkeypatch):
    """A function that trains, and gives the trainer and the batches of each epoch."""
    monkeypatch.setattr("ultralytics.data.utils.check_font", lambda *_: None)  # it would download one
    monkeypatch.setattr("ultralytics.utils.callbacks.add_integration_callbacks", lambda _: None)
    ultralytics.settings.update(sync=False)

    def run(task, labels, workers=0, **settings):
        format, options = EXPORTS[labels]
        md.export(ships, tmp_path / "data", format, runner=ONE, **options)
        (tmp_path / "tiny.yaml").write_text(NETWORK % HEADS[task])
        model, epochs = ultralytics.YOLO(tmp_path / "tiny.yaml", task), {}

        def watch(trainer):
            prepare, trainer.args.workers = trainer.preprocess_batch, workers  # on a CPU it would take none

            def record(batch):
                epochs.setdefault(trainer.epoch, []).append(pickle.loads(pickle.dumps(batch)))
                return prepare(batch)

            trainer.preprocess_batch = record

        model.add_callback("on_pretrain_routine_start", watch)
        usual = {"epochs": 1, "imgsz": SIDE, "batch": 4, "mask_ratio": 1, "overlap_mask": False, **STILL}
        quiet = {"device": "cpu", "amp": False, "plots": False, "val": False, "project": tmp_path / "runs"}
        trainer = ultralytics_trainer(count=3, settings=UNMIRRORED, runner=ONE)
        model.train(data=tmp_path / "data/data.yaml", trainer=trainer, **usual | settings, **quiet)
        return model.trainer, list(epochs.values())

    return run


def images(batches):
    for batch in batches:
        for index, image in enumerate(batch["img"]):
            own = batch["batch_idx"] == index
            rows = {name: batch[name][own].numpy() for name in ("cls", "bboxes", "masks") if name in batch}
            yield image.permute(1, 2, 0).numpy(), rows


def corners(rows):
    centres, sides = np.split(rows["bboxes"] * SIDE, 2, axis=1)
    return np.hstack([centres - sides / 2, centres + sides / 2])


@pytest.mark.parametrize(
    ("task", "labels"), [("detect", "boxes"), ("detect", "polygons"), ("segment", "polygons")]
)
def test_the_trainer_receives_every_paste_with_its_label(train, task, labels):
    trainer, (batches,) = train(task, labels)
    counts = []
    for image, rows in images(batches):
        check(image, corners(rows), rows.get("masks"), slack=2)
        assert (rows["cls"] == CLASSES["ship"].id).all() and ("masks" in rows) == (task == "segment")
        counts.append(len(rows["cls"]))
    assert len(counts) == 8 and min(counts) >= REAL and np.mean(counts) > REAL + 1
    assert [len(item["cls"]) for item in trainer.test_loader.dataset] == [REAL] * 2
    assert trainer.last.exists() and b"maritime_data" not in trainer.last.read_bytes()


def test_rotated_boxes(train):
    _, (batches,) = train("obb", "rotated")
    for image, rows in images(batches):
        shapes = [(row[:2] * SIDE, row[2:4] * SIDE, float(np.degrees(row[4]))) for row in rows["bboxes"]]
        points = np.array([cv2.boxPoints(shape) for shape in shapes])
        check(image, np.hstack([points.min(axis=1), points.max(axis=1)]), slack=2)
    assert sum(len(batch["cls"]) for batch in batches) > 8 * (REAL + 1)


@pytest.mark.parametrize("cache", [False, "ram"])
def test_mosaics_in_workers_differ_by_epoch_and_follow_the_seed(train, cache):
    def run():
        trainer, epochs = train(
            "segment", "polygons", 2, epochs=2, cache=cache, mosaic=1.0, close_mosaic=1, fliplr=0.0
        )
        assert trainer.train_loader.num_workers == 2
        return trainer, epochs

    trainer, (mosaics, plain) = run()
    for image, rows in images(mosaics):
        assert red(image)[rows["masks"].any(axis=0)].mean() > 0.75
    again = [batch["img"] for epoch in run()[1] for batch in epoch]
    assert all(torch.equal(a["img"], b) for a, b in zip([*mosaics, *plain], again, strict=True))

    dataset = pickle.loads(pickle.dumps(trainer.train_loader.dataset))  # as a spawned worker gets it
    assert not torch.equal(dataset[0]["img"], dataset[0]["img"])
    assert (
        red(dataset.load_image(0)[0][..., ::-1]).sum() < red(dataset[0]["img"].permute(1, 2, 0).numpy()).sum()
    )
    assert sum(len(batch["cls"]) for batch in plain) > 8 * (REAL + 1)
