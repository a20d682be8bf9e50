"""Which donors are drawn: bans, copies of held-out images, and many frames of one object."""

import cv2
import numpy as np
import pytest
from PIL import Image

import maritime_data as md
from maritime_data.augment import Corrections, PasteOptions, PasteSettings
from maritime_data.augment.donors.lottery import Lottery
from maritime_data.dataset import DataError, RotatedBox
from maritime_data.dataset.boxes import window
from maritime_data.dataset.images import ImageFile, encode_preview
from maritime_data.dataset.seeds import generator
from maritime_data.decisions import write_corrections
from maritime_data.synthetic import render_harbour

ONE = md.Runner(1)


def places(sample):
    return {(paste.donor.key, paste.matrix) for paste in sample.pastes}


def test_the_lottery_follows_weights_and_a_newcomer_changes_few_draws():
    identities, weights = generator("ids").integers(1 << 63, size=300, dtype=np.uint64), np.arange(300) % 3
    drawn = Lottery(identities).draw(weights, 6000, generator("draws"))
    assert np.bincount(weights[drawn]) / 6000 == pytest.approx([0, 1 / 3, 2 / 3], abs=0.02)
    before = Lottery(identities[:-6]).draw(weights[:-6], 6000, generator("draws"))
    assert np.mean(drawn != before) < 2.5 * weights[-6:].sum() / weights.sum()


def test_a_ban_changes_only_the_images_that_used_the_donor(sea):
    train, paste = sea.select("train"), md.CopyPaste(sea, count=3, runner=ONE)
    before = [places(paste(sample, epoch)) for sample in train for epoch in range(3)]
    for banned in sorted({key for image in before for key, _ in image})[:3]:
        stricter = md.CopyPaste(sea, count=3, corrections=[Corrections(frozenset([banned]))], runner=ONE)
        after = [places(stricter(sample, epoch)) for sample in train for epoch in range(3)]
        for old, new in zip(before, after, strict=True):
            assert (old == new) == (banned not in dict(old)) and banned not in dict(new)
        assert sum(len(old - new) for old, new in zip(before, after, strict=True)) < 2 * sum(
            banned in dict(old) for old in before
        )


def test_banning_every_donor_says_so(sea):
    everyone = frozenset(crop.donor.key for crop in md.CopyPaste(sea, runner=ONE).model.donors.crops)
    with pytest.raises(DataError, match="every donor of ship is banned"):
        md.CopyPaste(sea, corrections=[Corrections(everyone)], runner=ONE)


def test_a_rebuild_with_more_frames_and_a_ban_keeps_all_other_pastes(sea, store, tmp_path):
    train, options = list(sea.select("train")), PasteOptions(count=3)
    md.augment_dataset(store(train[:6], sea.classes), tmp_path / "old", options, runner=ONE)
    before = [places(sample) for sample in md.open_dataset(tmp_path / "old")]
    banned = min(before[0])[0]
    write_corrections(tmp_path / "old", Corrections(frozenset([banned])))
    md.augment_dataset(
        store(train, sea.classes), tmp_path / "new", options, corrections=[tmp_path / "old"], runner=ONE
    )
    after = [places(sample) for sample in md.open_dataset(tmp_path / "new")]
    assert [len(image) for image in after] == [3] * 9
    for old, new in zip(before, after, strict=False):
        assert old & new == {place for place in old if place[0] != banned}


def test_a_saved_again_copy_of_a_held_out_image_gives_no_donor(store):
    scenes = [render_harbour(generator("copy", n), (384, 216)) for n in range(4)]
    *train, val = (scene.to_sample(f"s{n}") for n, scene in enumerate(scenes))
    copy = md.Sample.create(
        ImageFile.from_bytes(encode_preview(val.image), ""), val.mask, val.objects, id="copy"
    )
    dataset = store([*train, val.replace(split="val")], scenes[0].classes)
    paste = md.CopyPaste(dataset, "ship", donors=[[copy]], runner=ONE)
    assert copy.hash not in paste.donor_hashes and paste.model.facts.sources[1].held_out_copies == 1
    assert (
        copy.hash
        in md.CopyPaste(train, "ship", classes=dataset.classes, donors=[[copy]], runner=ONE).donor_hashes
    )


@pytest.mark.parametrize("split", ["train", "val"])
def test_all_of_a_splits_bad_images_are_named_at_once(store, split):
    scenes = [render_harbour(generator("copy", n), (192, 108)) for n in range(4)]
    samples = [one.to_sample(f"s{n}").replace(split=("train", "val")[n % 2]) for n, one in enumerate(scenes)]
    dataset = store(samples, scenes[0].classes)
    for sample in dataset.select(split):
        sample.image_from.write_bytes(b"spoilt")
    with pytest.raises(md.DataError) as caught:
        md.CopyPaste(dataset, "ship", runner=ONE)
    assert len(caught.value.problems) == 2


def test_many_frames_of_one_buoy_are_one_donor_and_never_twice_in_an_image(sketch, store):
    looks = [
        cv2.resize(generator("look", n).integers(0, 256, (4, 4, 3), np.uint8), (14, 14)) for n in range(4)
    ]
    samples = []
    for number in range(24):
        scene = sketch(["sky", "water", "buoy"]).add("buoy", (20 + 7 * number, 76, 34 + 7 * number, 90))
        sample = scene.sample(f"{max(number - 20, 0)}-{number}")
        sample.image[window(sample.objects[0].box)] = looks[max(number - 20, 0)] // 8 * 7 + number
        samples.append(sample.replace(image=sample.image))
    paste = md.CopyPaste(store(samples, scene.classes), count=8, runner=ONE)
    assert (paste.chosen[0].donors, paste.chosen[0].distinct) == (24, 4)
    assert sorted(p.donor.sample[0] for p in paste(samples[0]).pastes) == ["1", "2", "3"]
    single, empty = (
        md.CopyPaste(samples, classes=scene.classes, count=1),
        sketch(scene.classes.names).sample("x"),
    )
    drawn = [p.donor.sample[0] for epoch in range(80) for p in single(empty, epoch).pastes]
    assert 8 < drawn.count("0") < 34


def test_a_standing_person_swims_and_a_buoy_sits_in_the_water(sketch, store, tmp_path):
    street = sketch(["sky", "road", "person"], below="road").add("person", (50, 45, 80, 145))
    street.add("person", (120, 100, 170, 140))  # sitting, so there is no telling where the shoulders are
    (tmp_path / "buoy").mkdir()
    Image.fromarray(np.pad(np.full((50, 20, 4), 255, np.uint8), ((1, 1), (1, 1), (0, 0)))).save(
        tmp_path / "buoy/a.png"
    )
    lake = sketch(["sky", "water"], camera_height=1.0)
    dataset, donors = (
        store([lake.sample("lake")], lake.classes),
        [store([street.sample("a")], street.classes), tmp_path],
    )
    paste = md.CopyPaste(dataset, ["person", "buoy"], "water", donors=donors, runner=ONE)
    assert [crop.packed.unpack().parts.shape for crop in paste.model.donors.crops] == [(24, 30), (40, 20)]
    swimmers = [o for n in range(20) for o in paste(dataset[0], n).objects if o.label == "person"]
    assert np.median([o.height / (o.box[3] - 40) for o in swimmers]) == pytest.approx(0.24 * 1.7, rel=0.25)


def test_a_pasted_object_keeps_its_rotated_box(sea, store):
    def turned(item):
        return item.replace(rotated=RotatedBox.turned(item.box, 10))

    dataset = store([s.replace(objects=tuple(map(turned, s.objects))) for s in sea], sea.classes)
    result = md.CopyPaste(dataset, count=4, settings=PasteSettings(max_hidden=0), runner=ONE)(dataset[0])
    for paste in result.pastes:
        item = next(item for item in result.objects if item.id == paste.parts[0].object)
        expected = RotatedBox.turned(item.box, 10 * np.sign(paste.matrix[0]))
        assert np.sort(item.rotated.points, axis=0) == pytest.approx(
            np.sort(expected.points, axis=0), abs=0.6
        )
    assert len(result.pastes) == 4


def test_a_class_that_only_donors_bring_is_not_labelled_by_the_source(sea, sketch, store, tmp_path):
    lake = sketch(["sky", "water"])
    dataset = store([lake.sample("lake")], lake.classes)
    md.augment_dataset(
        dataset, tmp_path / "out", PasteOptions(paste=("ship",)), donors=[sea.root], runner=ONE
    )
    out = md.open_dataset(tmp_path / "out")
    assert out[0].pastes and "ship" in out.classes and "ship" not in out.sources[out[0].source].labelled
