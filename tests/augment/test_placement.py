"""The right size or no paste, what hides what, and how many pastes there are."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

import maritime_data as md
from maritime_data.augment import PasteOptions, PasteSettings, Pasting, undo
from maritime_data.augment.placement.occlusion import _free_regions
from maritime_data.dataset import Calibration, DataError, Sample
from maritime_data.dataset.boxes import window
from maritime_data.dataset.seeds import generator

ONE = md.Runner(1)


def engine(dataset, *arguments, count=4, classes=None, donors=(), **settings):
    more = {"classes": classes, "donors": donors, "settings": PasteSettings(**settings)}
    return md.CopyPaste(dataset, *arguments, count=count, runner=ONE, **more)


def pasted(paste, samples, epochs=4):
    return [
        o for sample in samples for epoch in range(epochs) for o in paste(sample, epoch).objects if o.pasted
    ]


@pytest.fixture(scope="module")
def lake(sketch, store):
    scene = sketch(["sky", "water"])
    return store([scene.sample(f"lake{number}") for number in range(2)], scene.classes)


@pytest.fixture(scope="module")
def horizonless(sketch, store):
    """Water from edge to edge in frames of unlike sizes. Only the first two have a ship."""
    samples = []
    for number, box in enumerate([(40, 50, 60, 60), (90, 90, 130, 110), None]):
        scene = sketch(["background", "water", "ship"], 0)
        sample = (scene.add("ship", box) if box else scene).sample(f"photo{number}")
        width = 200 + 10 * number
        samples.append(
            Sample.create(sample.image[:, :width], sample.mask[:, :width], sample.objects, id=sample.id)
        )
    return store(samples, scene.classes)


@pytest.mark.parametrize(("metres", "camera"), [(2, 5), (1.2, 1.5), (1, 0.4)])
def test_stated_sizes_and_camera_heights_give_true_sizes(lake, sea, metres, camera):
    ships = pasted(engine(lake, "ship", donors=[sea], sizes={"ship": metres}, camera_height=camera), lake)
    assert len(ships) > 16
    assert np.median([o.height / (o.box[3] - 40) * camera for o in ships]) == pytest.approx(metres, rel=0.12)


@pytest.mark.parametrize("settings", [{"camera_height": 0.5}, {"camera_height": 40}, {"sizes": {"ship": 25}}])
def test_one_statement_alone_never_spoils_measured_sizes(sea, settings):
    ships = pasted(engine(sea, **settings), sea[:1])
    assert len(ships) == 16 and max(abs(o.height - 0.3 * (o.box[3] - 30)) for o in ships) <= 1.5


def test_a_size_that_is_only_guessed_causes_no_refusal(sketch, store, tmp_path):
    scene = sketch(["sky", "water", "ship"]).add("ship", (30, 130, 50, 140)).add("ship", (150, 84, 162, 90))
    (tmp_path / "kayak").mkdir()
    Image.fromarray(np.pad(np.full((40, 120, 4), 255, np.uint8), ((1, 1), (1, 1), (0, 0)))).save(
        tmp_path / "kayak/a.png"
    )
    dataset = store([scene.sample("high")], scene.classes)
    paste = engine(dataset, "kayak", "water", donors=[tmp_path])
    assert len(paste(dataset[0]).pastes) == 4 and "taken as" in paste.model.facts.notes[0]


def test_donors_that_are_too_small_are_refused_with_that_cause(lake, sea, tmp_path):
    options = PasteOptions(paste=("ship",), settings=PasteSettings(sizes={"ship": 30}, camera_height=0.3))
    with pytest.raises(DataError, match=r"donors so small.*max_scale"):
        md.augment_dataset(lake, tmp_path / "out", options, donors=[sea.root], runner=ONE)


def test_without_a_horizon_only_a_real_object_gives_a_size(horizonless):
    paste = engine(horizonless, count=1)
    ships = pasted(paste, horizonless[:1])
    assert len(ships) == 4 and all(abs(o.height - 10) <= 1 and abs(o.box[3] - 60) <= 2 for o in ships)
    assert not paste(horizonless[2]).pastes and "no horizon" in paste(horizonless[2]).note


def test_a_range_holds_in_every_frame(horizonless):
    result = engine(horizonless, ranges={"ship": (0.1, 0.2)})(horizonless[0])
    assert not result.pastes and "--range" in result.note


@pytest.mark.parametrize("name", ["sea", "horizonless"])
def test_a_size_in_pixels_holds_in_every_frame(request, name):
    dataset = request.getfixturevalue(name)
    paste = engine(dataset, count=1, pixels={"ship": (8, 11)}, max_hidden=0)
    sizes = [np.sqrt(o.width * o.height) for o in pasted(paste, dataset[:3])]
    assert len(sizes) == 12 and min(sizes) >= 7.5 and max(sizes) <= 11.5


def test_a_stated_role_makes_unnamed_classes_usable(sketch, store):
    scene = sketch(["background", "c1"]).add("c1", (50, 60, 80, 70))
    paste = engine(store([scene.sample("one")], scene.classes), roles={"c1": "buoy"})
    assert paste.classes["c1"].role == "buoy" and paste.model.priors[0].afloat


def test_no_object_loses_more_than_the_limit_of_its_pixels_however_often_it_is_pasted_over(sketch, store):
    samples = []
    for number in range(8):
        scene = sketch(["sky", "water", "ship"])
        for left, foot in ((15, 70), (60, 80), (110, 90), (160, 100), (30, 120)):
            size = round(0.3 * (foot - 40))
            hull = np.tri(size, 2 * size, size // 2, bool)[:, :: 1 - number % 2 * 2]  # boxes misjudge it
            scene.objects.append(item := md.Object.from_mask(left, "ship", hull, left, foot - size))
            scene.mask[window(item.box)][item.mask] = 2
        samples.append(scene.sample(f"sea{number}"))
    paste, shares = (
        engine(store(samples, scene.classes), count=14, overlap=0, max_hidden=0.15, own_size=0),
        [],
    )
    for sample in samples:
        twice = paste(paste(sample), 1)
        left = {item.id: item.area for item in twice.objects}
        shares += [1 - left[item.id] / item.area for item in sample.objects]
        assert len({p.donor.key for p in twice.pastes}) == len(twice.pastes) > 14
        assert undo(twice).objects == tuple(sorted(sample.objects, key=lambda item: item.id))
    assert 0.1 < max(shares) <= 0.15


@pytest.mark.parametrize("tree", ["tree", "background"])
def test_a_paste_hides_behind_a_nearer_tree_and_covers_a_farther_one(sketch, store, tree):
    samples = []
    for number in range(6):
        scene = sketch([tree, "sky", "road", "person"], below="road", camera_height=2)
        for left in (10, 30 + 12 * number, 220 - 12 * number):
            scene.add("person", (left, 48, left + 10, 90))
        scene.add(tree, (110, 45, 126, 62), instance=False).add(tree, (117, 62, 119, 91), instance=False)
        samples.append(scene.sample(f"street{number}"))
    paste, hidden, covered = engine(store(samples, scene.classes), count=8, own_size=0), 0, 0
    for sample, epoch in zip(samples * 5, range(30), strict=True):
        result = paste(sample, epoch)
        for record in result.pastes:
            item = next(item for item in result.objects if item.id == record.parts[0].object)
            over = (sample.mask[window(item.box)][item.mask] == 0).any()
            assert not (over and record.foot[1] < 88)
            hidden, covered = hidden + bool(record.occluders), covered + over
    assert hidden > 2 and covered > 2


def test_slicks_from_above_are_as_large_as_real_ones(sketch, store):
    samples = []
    for number, side in enumerate([30, 40, 50, 60, 70, 45]):
        scene = sketch(["water", "oil"], 0).add("oil", (4, 10, 4 + side, 10 + side))
        sample = scene.sample(f"slick{number}")
        sample.image[window(sample.objects[0].box)] = generator(number).integers(150, 250, (side, side, 1))
        samples.append(sample.replace(image=sample.image))
    slicks = pasted(engine(store(samples, scene.classes), count=1), samples, 5)
    assert np.median([item.area for item in slicks]) == pytest.approx(48**2, rel=0.35)


def test_from_above_an_images_own_objects_show_its_altitude(sketch):
    samples = []
    for number, side in enumerate([6, 8, 20, 24] * 2):
        scene = sketch(["water", "boat"], 0)
        for left in (20, 90, 160):
            scene.add("boat", (left + number, 15 * number + 5, left + number + side, 15 * number + 5 + side))
        samples.append(scene.sample(f"drone{number}").replace(calibration=Calibration(pitch=1.5)))
    paste = engine(samples, classes=scene.classes, count=2, random_scale=(1, 1))
    for sample in samples[:4]:
        sides = [item.width for item in pasted(paste, [sample])]
        assert sides == pytest.approx([sample.objects[0].width] * 8, abs=1)


def test_the_default_count_follows_the_real_rate_and_can_be_aimed(sea):
    def mean(sample, **settings):
        paste = engine(sea, count=None, **settings)
        return np.mean([len(paste.plan(sample, epoch)[1]) for epoch in range(30)])

    assert mean(sea[0]) == 2 and mean(sea[0], rate=1.5) == pytest.approx(4.5, abs=0.25)
    assert mean(sea[0], focus={"sea0": 2}) == 4 and mean(sea[1], focus={"sea1": 0}) == 0


def test_a_build_records_why_each_class_was_pasted_or_not(sea, tmp_path):
    md.augment_dataset(sea, tmp_path / "out", runner=ONE)
    reasons = Pasting.of(md.open_dataset(tmp_path / "out")).reasons
    assert list(reasons) == sea.classes.names and "stuff" in reasons["sky"] and "covers" in reasons["ship"]


@given(st.integers(0, 10_000), st.integers(1, 12), st.integers(1, 30))
def test_a_free_region_reaches_the_lowest_row_and_neither_side(seed, height, width):
    pixels = np.random.default_rng(seed).random((height, width)) < 0.35
    labels, _ = ndimage.label(pixels, np.ones((3, 3)))
    free = set(labels[-1]) - {0, *labels[:, 0], *labels[:, -1]}
    assert np.array_equal(_free_regions(pixels, np.s_[:, :]), np.isin(labels, list(free)))
