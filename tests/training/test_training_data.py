from itertools import product

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, DistributedSampler

from examples import torch_dataloader, torch_transforms
from maritime_data.dataset import Source, UsageError
from maritime_data.training import TrainingSet, Views, collate, preset, preset_names
from maritime_data.training import data as data_module
from maritime_data.training.data import Draw
from maritime_data.training.order import Order
from maritime_data.training.trainer import new_network

CROPS = Views(size=(96, 64), scales=(0.6, 1.4), flip=0.5, jitter=1)


def two_epochs(data, announce=True, **options):
    loader, epochs = DataLoader(data, 3, collate_fn=collate, **options), []
    for epoch in range(2):
        if announce:
            data.set_epoch(epoch)
        epochs.append(torch.cat([images for images, _ in loader]))
    return torch.stack(epochs)


@pytest.mark.parametrize(
    ("context", "workers", "persistent", "announce"),
    [("fork", 2, False, True), ("fork", 2, True, True), ("spawn", 1, True, True), ("fork", 2, False, False)],
)
def test_workers_change_nothing_and_epochs_differ(harbour, paste, context, workers, persistent, announce):
    expected = two_epochs(TrainingSet(harbour, paste))
    options = {"num_workers": workers, "multiprocessing_context": context, "persistent_workers": persistent}
    assert two_epochs(TrainingSet(harbour, paste), announce, **options).equal(expected)
    assert sum(not a.equal(b) for a, b in zip(*expected, strict=True)) >= 7


def test_ranks_see_what_one_process_would(harbour, paste):
    alone = two_epochs(TrainingSet(harbour, paste, views=CROPS))
    for rank in range(3):
        data = TrainingSet(harbour, paste, views=CROPS)
        sampler = DistributedSampler(data, 3, rank, shuffle=False)
        assert two_epochs(data, sampler=sampler).equal(alone[:, rank::3])


def test_a_full_cache_changes_nothing(harbour, paste, monkeypatch):
    views = CROPS.replace(mosaic=0.5, mixup=0.5, fog=0.3, low_light=0.3, focus=0.5)
    expected = two_epochs(TrainingSet(harbour, paste, views=views))
    monkeypatch.setattr(data_module, "CACHE_BYTES", 500_000)
    data = TrainingSet(harbour, paste, views=views)
    assert two_epochs(data).equal(expected)
    assert len(data._held) == 2


def test_pasting_leaves_the_crops_paired(harbour, paste):
    views = CROPS.replace(focus=0.5, jitter=0)
    plain, pasted = (two_epochs(TrainingSet(harbour, p, views=views)) for p in (None, paste))
    same = (plain == pasted).float().mean(dim=(2, 3, 4))
    assert same.median() > 0.8
    assert same.min() < 1


def test_boxes_follow_the_pixels(harbour, paste):
    data = TrainingSet(harbour, paste, task="detect", views=CROPS.replace(focus=1))
    assert data.classes.names == ["buoy", "ship"]
    for index in range(len(data)):
        sample, target = data.view(Draw(index, 1))[0], data[Draw(index, 1)][1]
        assert len(target["boxes"]) + len(target["ignore"]) > 0
        for (x0, y0, x1, y1), label in zip(target["boxes"].int(), target["labels"], strict=True):
            assert (sample.mask[y0:y1, x0:x1] == harbour.classes[data.classes[int(label)].name].id).any()


def test_ignore_unlabelled_classes_and_donors(harbour, rebuilt):
    first, second, third, fourth = harbour[:4]
    mask = first.mask.copy()
    mask[:10] = 255
    samples = [
        first.replace(mask=mask, source="ships"),
        second.replace(image=second.image[:100, :200], mask=second.mask[:100, :200], objects=()),
        third.replace(split="donors"),
        fourth.replace(labels="none"),
    ]
    dataset = rebuilt(
        harbour, samples, sources=[*harbour.manifest.sources, Source("ships", "coco", ("ship",))]
    )
    data = TrainingSet(dataset)
    images, targets = collate([data[index] for index in range(len(data))])
    assert images.shape == (2, 3, 180, 320)
    assert (targets["mask"][0, :10] == -100).all() and (targets["mask"][1, 100:] == -100).all()
    assert np.array_equal(targets["mask"][0, 10:] % 355, mask[10:])
    assert [np.compress(row, data.classes.names).tolist() for row in targets["maybe"]] == [
        ["buoy", "land", "sky", "water"],
        [],
    ]
    with pytest.raises(UsageError, match="only gives objects"):
        TrainingSet(dataset.select("donors"))


def test_an_epoch_visits_each_sample_once_across_ranks(harbour, tiny):
    order = Order(TrainingSet(harbour), tiny.replace(batch=3, multi_scale=0.5, crops=2))
    draws = [draw for step in range(6) for rank in range(2) for draw in order.batch(step, True, rank, 2)]
    assert sorted(draw[:3] for draw in draws) == list(product(range(9), range(2), range(2)))
    assert len({draw.size for draw in draws}) == 1
    assert len({order.batch(step)[0].size for step in range(0, 100, 10)}) > 1


def test_a_frame_is_pasted_once_for_all_its_crops(harbour, paste, tiny, monkeypatch):
    settings, calls, plan = tiny.replace(crops=3), [], paste.plan
    monkeypatch.setattr(paste, "plan", lambda *arguments: calls.append(1) or plan(*arguments))
    data = TrainingSet(harbour, paste, views=settings)
    order = Order(data, settings)
    crops = {data[draw][0].numpy().tobytes() for step in range(6) for draw in order.batch(step)}
    assert (len(crops), len(calls)) == (24, 8)


def test_oversampling_replaces_some_draws_with_real_objects(harbour, tiny):
    data, settings = TrainingSet(harbour, views=tiny), tiny.replace(batch=60)
    plain, more = (
        Order(data, settings).batch(0),
        Order(data, settings.replace(oversample=0.5), ["buoy"]).batch(0),
    )
    changed = [ours for ours, theirs in zip(more, plain, strict=True) if ours._replace(aim=None) != theirs]
    assert 20 < len(changed) < 40
    assert all((data[draw][1]["mask"] == harbour.classes["buoy"].id).any() for draw in changed)


def test_crops_over_pastes_take_the_place_of_none_over_real_objects(harbour, paste, tiny):
    settings = tiny.replace(batch=60, oversample=0.5)
    plain, pasted = TrainingSet(harbour, views=tiny), TrainingSet(harbour, paste, views=tiny)
    draws = Order(pasted, settings).batch(0)
    assert [d.over for d in draws] == [d.over for d in Order(plain, settings).batch(0)]
    aimed = [draw for draw in draws if draw.aim == "paste"]
    assert len(aimed) > 8 and not any(draw.over for draw in aimed)
    assert all((pasted[d][1]["mask"] != plain[d][1]["mask"]).any() for d in aimed)


@pytest.mark.parametrize("name", preset_names())
def test_presets_name_real_networks(name):
    assert new_network(preset(name, pretrained=False), 3).num_classes == 3


@pytest.mark.parametrize("change", [{"rate": 0}, {"speed": 1}, {"size": (8, 8)}, {"rate": float("nan")}])
def test_wrong_settings_are_named(change):
    with pytest.raises(UsageError, match=next(iter(change))):
        preset("segment", **change)


def test_the_dataloader_example_learns(harbour):
    first, second = torch_dataloader.main(harbour.root, workers=1)
    assert second < first


def test_the_torchvision_example_gives_batches(harbour):
    images, masks = torch_transforms.main(harbour.root)
    assert images.shape[1:] == (3, 128, 128) and 0 <= images.min() < images.max() <= 1
    assert masks.dtype == torch.int64 and set(masks.unique().tolist()) <= {*range(6), 255}


@pytest.mark.parametrize(("task", "zoom"), [("detect", 1), ("segment", 1), ("detect", 0.45)])
def test_a_crop_drawn_alone_is_that_of_the_whole_frame(harbour, paste, tiny, task, zoom):
    settings = tiny.replace(size=(48, 32), zoom=zoom, scales=(0.8, 1.25), oversample=0.6, negatives=0.3)
    alone, whole = (
        TrainingSet(harbour, paste, task=task, views=settings, transform=transform)
        for transform in (None, lambda sample, _: sample)
    )
    order, pasted = Order(alone, settings), 0
    for draw in (draw for step in range(12) for draw in order.batch(step)):
        ours, theirs = alone.view(draw)[0], whole.view(draw)[0]
        assert np.array_equal(ours.image, theirs.image) and np.array_equal(ours.mask, theirs.mask)
        assert ours.objects == theirs.objects
        pasted += any(item.pasted for item in ours.objects)
    assert pasted or task == "segment"
