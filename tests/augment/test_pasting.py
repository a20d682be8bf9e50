import pickle
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import maritime_data as md
from maritime_data.augment import Corrections, PasteOptions, PasteSettings, redraw, undo
from maritime_data.augment.placement.candidates import w_area, w_over
from maritime_data.dataset import DataError, Horizon, Object, UsageError
from maritime_data.dataset.boxes import window
from maritime_data.dataset.seeds import generator
from maritime_data.decisions.corrections import write_corrections
from maritime_data.synthetic import render_harbour

ONE = md.Runner(1)


def engine(dataset, *arguments, **options):
    return md.CopyPaste(dataset, *arguments, runner=ONE, **options)


def pasted(paste, dataset, epochs=3):
    """(before, after, object) for each pasted object."""
    for sample in dataset.select("train"):
        for epoch in range(epochs):
            result = paste(sample, epoch)
            yield from ((sample, result, item) for item in result.objects if item.pasted)


def beneath(mask, item):
    return mask[item.box[3], (item.box[0] + item.box[2]) // 2]


@pytest.fixture(scope="module")
def paste(sea):
    return engine(sea, count=5)


def test_a_sample_that_is_kept_pastes_like_a_fresh_one_and_is_freed_when_let_go(paste, sea):
    kept = sea[0]
    for epoch in range(3):
        ours, fresh = paste(kept, epoch), paste(sea[0], epoch)
        assert ours.pastes and ours.record() == fresh.record() and np.array_equal(ours.image, fresh.image)
    pixels = weakref.ref(kept.image)
    del kept, ours
    assert pixels() is None


def test_the_papers_weights():
    assert w_area(np.array([0.04, 0.01, 0.002]), mu=5000) == pytest.approx([25, 100, 140])
    assert w_over(0.25, 0.5, overlap=0.4) == pytest.approx(0.6)


def test_without_options_it_learns_what_to_paste_and_on_what(paste):
    assert [(choice.label, choice.on) for choice in paste.chosen] == [("ship", ["water"])]


def test_a_sample_is_decoded_once_for_all_its_epochs(sea, paste, monkeypatch):
    sample = sea.select("train")[0]
    paste(sample, 0)
    monkeypatch.setattr("maritime_data.dataset.sample.read_bytes", pytest.fail)
    assert paste(sample, 1).pastes


def test_pastes_float_at_the_size_that_their_row_demands(sea, paste):
    errors = []
    for before, _, item in pasted(paste, sea):
        assert sea.classes[beneath(before.mask, item)].name == "water"
        horizon = int((before.mask[:, 0] == 0).sum())
        errors.append(abs(item.height - 0.3 * (item.box[3] - horizon)))
    assert len(errors) > 120 and np.percentile(errors, 95) <= 1


@pytest.mark.parametrize("faint", [{1}, {1, 2}])
def test_a_ship_that_looks_like_the_water_is_never_pasted(sketch, store, faint):
    samples = []
    for number in range(8):
        scene = sketch(["sky", "water", "ship"])
        sample = scene.add("ship", (30, 75, 60, 90)).add("ship", (130, 75, 160, 90)).sample(f"sea{number}")
        for id in faint:
            sample.image[window(sample.objects[id - 1].box)] = sample.image[120:135, :30]
        samples.append(sample.replace(image=sample.image))
    dataset = store(samples, scene.classes)
    paste = engine(dataset, count=2)
    used = {record.donor.object for sample in dataset for record in paste(sample).pastes}
    assert used == {1, 2} - faint


def test_a_higher_camera_gets_smaller_pastes(sketch, store):
    samples = []
    for number, camera_height in enumerate([2, 4] * 4):
        scene = sketch(["sky", "road", "person"], below="road", camera_height=camera_height)
        for left, drop in ((30, 30), (110, 50), (190, 70)):
            size = round(1.7 * drop / camera_height)
            scene.add("person", (left, 40 + drop - size, left + size // 3, 40 + drop))
        samples.append(scene.sample(f"street{number}"))
    dataset = store(samples, scene.classes)
    found = pasted(engine(dataset, count=3), dataset)
    metres = [item.height / (item.box[3] - 40) * before.calibration.height for before, _, item in found]
    assert np.percentile(metres, [10, 90]) == pytest.approx([1.7, 1.7], rel=0.1)


@given(st.integers(0, 8), st.integers(0, 1000))
def test_labels_stay_in_step_and_a_paste_can_be_undone_and_redrawn(sea, paste, index, epoch):
    sample = sea[index]
    image, mask = sample.image.copy(), sample.mask.copy()
    result = paste(sample, epoch)
    assert (sample.image == image).all() and (sample.mask == mask).all() and not sample.pastes

    owners, new = np.zeros(mask.shape, int), np.zeros(mask.shape, bool)
    for item in result.objects:
        assert (result.mask[window(item.box)][item.mask] == sea.classes[item.label].id).all()
        assert all(edge.any() for edge in (item.mask[0], item.mask[-1], item.mask[:, 0], item.mask[:, -1]))
        owners[window(item.box)] += item.mask
        new[window(item.box)] |= item.mask & item.pasted
    assert ((owners == 1) == (result.mask == sea.classes["ship"].id)).all()
    assert new[result.mask != mask].all()
    assert len({item.id for item in result.objects}) == len(result.objects)

    back, again = undo(result), redraw(result, result.pastes, sea.classes)
    assert (back.image == image).all() and (back.mask == mask).all() and back.objects == sample.objects
    assert (again.image == result.image).all() and again.objects == result.objects


def test_a_nearer_object_is_never_painted_over(sea):
    crowded, met = engine(sea, count=30, settings=PasteSettings(overlap=0, max_hidden=0.6)), 0
    for sample in sea.select("train"):
        result = crowded(sample)
        feet = {paste.parts[0].object: paste.foot[1] for paste in result.pastes}
        met += sum(bool(paste.hidden_by) for paste in result.pastes)
        for item in filter(lambda item: item.pasted, result.objects):
            frame = np.zeros(sample.mask.shape, bool)
            frame[window(item.box)] = item.mask
            assert not any(
                frame[window(real.box)].any() for real in sample.objects if real.box[3] > feet[item.id]
            )
    assert met > 5


def test_results_depend_on_seed_epoch_and_id_alone(sea, paste):
    copy = pickle.loads(pickle.dumps(paste))
    assert len(pickle.dumps(paste)) < 20_000
    assert copy(sea[2], 4).pastes == paste(sea[2], 4).pastes == engine(sea, count=5)(sea[2], 4).pastes
    assert paste(sea[2], 4).pastes != paste(sea[2], 5).pastes
    assert paste(sea[2], 4).pastes != engine(sea, count=5, seed=1)(sea[2], 4).pastes


def test_val_neither_gives_nor_gets(sea, paste):
    val = sea.select("val")
    assert paste.donor_hashes and paste.donor_hashes <= {sample.hash for sample in sea.select("train")}
    assert not any(paste(sample).pastes for sample in val)
    assert engine(val).donor_hashes == paste.donor_hashes


def test_a_subset_gives_only_its_own_donors(sea):
    some = sea.subset(["sea0", "sea5"])
    assert engine(some).donor_hashes == {sample.hash for sample in some}


def test_a_copy_of_a_val_image_in_another_dataset_gives_no_donor(sea, store):
    other = store([sample.replace(split="train") for sample in sea.select("val")], sea.classes)
    assert not engine(sea, donors=[other]).donor_hashes & {sample.hash for sample in other}


def test_probability_is_of_images_and_count_is_of_pastes(sea):
    sometimes = engine(sea, count=1, probability=0.5)
    counts = [len(sometimes(sea[0], epoch).pastes) for epoch in range(80)]
    assert set(counts) == {0, 1} and 25 < sum(counts) < 55


def test_a_stated_range_holds(sea):
    near = engine(sea, count=2, settings=PasteSettings(ranges={"Ship": (0.2, 0.25)}))
    drops = [item.box[3] - (before.mask[:, 0] == 0).sum() for before, _, item in pasted(near, sea)]
    assert drops and min(drops) >= 0.2 * 240 - 3 and max(drops) <= 0.25 * 240 + 3


def test_random_pasting_ignores_surfaces_unless_they_are_named(sea):
    def surfaces(**options):
        found = pasted(engine(sea, perspective="none", count=4, **options), sea)
        return {sea.classes[beneath(before.mask, item)].name for before, _, item in found}

    assert "sky" in surfaces() and surfaces(on="water") == {"water"}


@pytest.mark.parametrize("detector", ["opencv", "pylsd"])
def test_too_few_lines_fall_back_to_random_pasting_and_say_so(sea, detector):
    result = engine(sea, perspective="lines", settings=PasteSettings(detector=detector))(sea[0])
    assert {paste.perspective for paste in result.pastes} == {"none"} and "too few lines" in result.note


def test_plain_arrays_get_pastes_and_keep_their_type(sea, paste):
    image, mask = sea[0].image[:, ::-1], sea[0].mask[:, ::-1].astype(np.int64)
    result, own = paste.on_arrays(image, mask, key=7, epoch=1), image.copy()
    paste.on_arrays(own, mask, key=7, epoch=1, in_place=True)
    assert np.array_equal(own, result.image) and not np.array_equal(own, image)
    assert len(result.pastes) == 5 and result.mask.dtype == np.int64
    assert sum(not item.pasted for item in result.objects) == 3  # its regions
    with pytest.raises(UsageError, match="class ids"):
        paste.on_arrays(image, mask + 7, key=7)


def test_plain_arrays_of_the_dataset_are_recognised(sea, paste):
    result = paste.on_arrays(sea[4].image, sea[4].mask, key=sea[4].id, epoch=2)
    assert result.pastes == paste(sea[4], 2).pastes


def test_cut_hidden_and_crowd_objects_are_no_donors(sketch, store):
    scene = sketch(["sky", "water", "ship"])
    scene.add("ship", (0, 60, 20, 70)).add("ship", (40, 60, 60, 70), crowd=True)
    scene.add("ship", (100, 60, 120, 70)).add("ship", (108, 62, 132, 74))
    dataset = store([scene.sample("one")], scene.classes)
    assert {paste.donor.object for paste in engine(dataset)(dataset[0]).pastes} == {4}


def test_a_region_that_sits_on_another_brings_it_but_a_walker_leaves_the_bus(sketch, store):
    scene = sketch(["sky", "road", "living thing", "vehicle"], below="road", camera_height=2)
    for label, box in (
        ("living thing", (50, 50, 62, 82)),
        ("vehicle", (52, 72, 60, 90)),
        ("vehicle", (140, 45, 170, 80)),
        ("living thing", (149, 55, 161, 92)),
    ):
        scene.add(label, box, instance=False)
    dataset = store([scene.sample("one")], scene.classes)
    paste = engine(dataset, ["living thing"], count=4)
    pastes = [one for epoch in range(4) for one in paste(dataset[0], epoch).pastes]
    assert {tuple(part.label for part in one.parts) for one in pastes} == {("living thing", "vehicle")}
    assert all(one.donor.box[2] < 100 for one in pastes)


def test_a_rider_brings_the_bicycle_and_a_sign_its_pole(sketch, store):
    scene = sketch(["sky", "road", "rider", "bicycle", "pole", "traffic sign"], below="road", camera_height=2)
    scene.add("rider", (50, 50, 60, 75)).add("bicycle", (45, 75, 65, 90)).add("rider", (90, 50, 100, 90))
    scene.add("pole", (150, 35, 154, 90), instance=False).add(
        "traffic sign", (144, 20, 160, 35), instance=False
    )
    scene.add("traffic sign", (200, 10, 216, 25), instance=False)
    dataset = store([scene.sample("one")], scene.classes)
    results = [engine(dataset, ["rider", "traffic sign"], count=4)(dataset[0], epoch) for epoch in range(4)]
    teams = {tuple(part.label for part in paste.parts) for result in results for paste in result.pastes}
    assert teams == {("rider", "bicycle"), ("traffic sign", "pole")}
    assert sorted(o.label for o in results[0].objects if o.origin == "component" and not o.pasted) == [
        "pole",
        "traffic sign",
        "traffic sign",
    ]


def test_oil_foreshortens_as_the_square(sketch, store):
    scene = sketch(["sky", "water", "oil"], camera_height=10).add("oil", (100, 108, 140, 132))
    sample = scene.sample("one")
    sample.image[108:132, 100:140] = 30, 20, 10  # a film keeps only what is dark, light or brown
    dataset = store([sample], scene.classes)
    flats = [p for epoch in range(5) for p in engine(dataset, count=3)(dataset[0], epoch).pastes]
    assert len(flats) == 5  # one donor, and so one paste an image
    for paste in flats:
        ratio = (paste.foot[1] - 40) / 80
        assert (abs(paste.matrix[0]), paste.matrix[4]) == pytest.approx((ratio, ratio**2), abs=0.04)


def test_classes_without_names_are_told_apart_by_their_shapes(sea, store):
    dataset = store(list(sea), md.ClassTable.from_names(["a", "b", "ship"]))
    assert [(choice.label, choice.on) for choice in engine(dataset).chosen] == [("ship", ["b"])]


def test_transparent_pngs_become_a_class_on_empty_backgrounds(sketch, store, tmp_path):
    rgba = np.zeros((300, 600, 4), np.uint8)
    rgba[50:250, 100:500] = 255, 0, 0, 255
    (tmp_path / "buoy").mkdir()
    Image.fromarray(rgba).save(tmp_path / "buoy/red.png")
    scene = sketch(["sky", "water"])
    dataset = store([scene.sample("empty")], scene.classes)
    paste = engine(dataset, donors=[tmp_path], count=3)
    result = paste(dataset[0])
    assert paste.classes.names == ["sky", "water", "buoy"] and len(result.objects) == 3
    assert all(item.pasted and beneath(scene.mask, item) == 1 for item in result.objects)


def test_bans_and_corrected_horizons_hold(sea, paste, tmp_path):
    banned = paste(sea[0]).pastes[0].donor.key
    write_corrections(tmp_path, Corrections(frozenset([banned]), {sea[0].hash: Horizon(10.0)}))
    results = [engine(sea, corrections=[tmp_path])(sea[0], epoch) for epoch in range(12)]
    assert banned not in {paste.donor.key for result in results for paste in result.pastes}
    assert (results[0].perspective.horizon.y0, results[0].pastes[0].perspective) == (10, "review")


def test_ships_find_unlabelled_water_on_rendered_seas(store):
    scenes = [
        render_harbour(generator("afloat", n), (384, 216), ships_only=True, bow=n % 2) for n in range(10)
    ]
    dataset = store([scene.to_sample(str(n)) for n, scene in enumerate(scenes)], scenes[0].classes)
    found = pasted(engine(dataset, count=4), dataset)
    wet = [beneath(scenes[int(before.id)].region("water"), item) for before, _, item in found]
    assert len(wet) > 60 and np.mean(wet) >= 0.98


def test_what_cannot_be_pasted_is_explained(sea, sketch, store):
    with pytest.raises(DataError, match=r"no class 'whale'.*ship"):
        engine(sea, "whale")
    with pytest.raises(DataError, match="no train split"):
        engine(store(list(sea.select("val")), sea.classes))
    with pytest.raises(UsageError, match="count"):
        engine(sea, count=-1)
    boxes = sketch(["background", "ship"])
    boxes.objects = [Object(1, "ship", (50, 60, 80, 70))]
    with pytest.raises(DataError, match=r"boxes but no masks.*maritime-data masks"):
        engine(store([boxes.sample("one").replace(labels="boxes")], boxes.classes))
    bare = sketch(["background", "person"]).add("person", (50, 60, 60, 90))
    with pytest.raises(DataError, match="background alone"):
        engine(store([bare.sample("one")], bare.classes))


def test_a_build_is_the_same_on_any_workers_and_replays_from_its_own_folder(sea, tmp_path, tree_bytes):
    for workers in (1, 2):
        md.augment_dataset(sea, tmp_path / f"{workers}", PasteOptions(count=3), runner=md.Runner(workers))
    files = tree_bytes(tmp_path / "1")
    assert files == tree_bytes(tmp_path / "2")
    assert all(files[name] == data for name, data in tree_bytes(sea.root).items() if "/val" in name)
    for source, stored in zip(sea.select("train"), md.open_dataset(tmp_path / "1", "train"), strict=True):
        assert len(stored.pastes) == 3 and stored.source_hash == source.hash
        assert (undo(stored).image == source.image).all()
        assert (redraw(stored, stored.pastes, sea.classes).image == stored.image).all()


def test_pasting_twice_can_still_be_undone(sea, tmp_path):
    md.augment_dataset(sea, tmp_path / "once", PasteOptions(count=3), runner=ONE)
    md.augment_dataset(tmp_path / "once", tmp_path / "twice", PasteOptions(count=3), seed=1, runner=ONE)
    for source, stored in zip(sea.select("train"), md.open_dataset(tmp_path / "twice", "train"), strict=True):
        assert len(stored.pastes) > 3 and (undo(stored).image == source.image).all()
        assert undo(stored).objects == source.objects


def test_an_edited_mask_is_surveyed_again(sea, store):
    dataset = store(list(sea.select("train")), sea.classes)
    assert engine(dataset).chosen[0].on == ["water"]
    for path in (dataset.root / "masks/train").iterdir():
        Image.fromarray(np.asarray(Image.open(path)) & 2).save(path)
    with pytest.raises(DataError):
        engine(dataset)


def test_class_names_stay_text_in_the_report(sketch, store, tmp_path):
    name = "<script>alert(1)</script> ship"
    scene = sketch(["sky", "water", name]).add(name, (50, 60, 70, 70))
    md.augment_dataset(store([scene.sample("one")], scene.classes), tmp_path / "out", runner=ONE)
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "&lt;script&gt;" in page and "<script>" not in page and 'src="data:image/jpeg' in page
