import math
import pickle

import msgspec
import numpy as np
import pytest

from maritime_data.dataset import Calibration, ClassTable, Horizon, Object, Sample, UsageError
from maritime_data.geometry import Cameras, Evidence, find_stances, fit_cameras, gather
from maritime_data.geometry.cues.cue import WATERLINE, Cue
from maritime_data.synthetic import Camera, render_street

WIDTH, HEIGHT = 320, 240
SIDES = np.array([0, WIDTH])
STREET = ClassTable.from_names(["background", "person"])
SEA = ClassTable.from_names(["sky", "water", "land"])
OIL = ClassTable.from_names(["background", "oil"])


def blank(classes=STREET, objects=(), *, mask=None, shade=100, mode="auto", **more):
    """The evidence of a featureless image, so that only its labels speak."""
    mask = np.zeros((HEIGHT, WIDTH), np.uint8) if mask is None else mask
    sample = Sample.create(
        np.full((HEIGHT, WIDTH, 3), shade, np.uint8), mask, objects, labels="boxes", **more
    )
    return gather(sample, classes, find_stances(sample, classes), mode=mode)


def crowd(rng, row, *, slope=0.0, metres=2.5, count=5):
    """People of about 1.7 m, side by side, seen from `metres` up with the horizon at `row`."""
    people = []
    for number, x in enumerate(np.linspace(20, WIDTH - 20, count).astype(int).tolist(), 1):
        horizon = row + slope * (x - WIDTH / 2)
        foot = int(rng.uniform(max(horizon + 20, 70), HEIGHT - 5))
        tall = round((foot - horizon) * 1.7 / metres * rng.lognormal(0, 0.04))
        people.append(Object(number, "person", (x - 4, foot - tall, x + 4, foot)))
    return people


def sea_mask(row, slope=0.0, land=0):
    depth = np.arange(HEIGHT)[:, None] + 0.5 - row - slope * (np.arange(WIDTH) + 0.5 - WIDTH / 2)
    return np.select([depth > 0, depth > -land], [1, 2], 0).astype(np.uint8)


def middle(perspective):
    return perspective.horizon.y_at(WIDTH / 2)


@pytest.mark.parametrize(("row", "slope", "metres"), [(90, 0, 2.5), (100, 0.05, 2.5), (-60, 0, 8)])
def test_objects_give_horizon_slope_and_camera_height(row, slope, metres):
    rng = np.random.default_rng(0)
    evidence = [blank(objects=crowd(rng, row, slope=slope, metres=metres)) for _ in range(30)]
    found = fit_cameras(evidence).perspective(evidence[0])
    assert middle(found) == pytest.approx(row, abs=0.04 * (HEIGHT - row))
    assert found.horizon.slope == pytest.approx(slope, abs=0.015)
    assert found.unit(160, 200) * 1.7 == pytest.approx((200 - row) * 1.7 / metres, rel=0.05)


@pytest.mark.parametrize("hint", ["id", "look"])
def test_two_cameras_of_one_size_are_told_apart(hint):
    rng = np.random.default_rng(0)

    def frame(which, objects, number):
        marks = {"id": f"drive{'ab'[which]}_{number:04}"} if hint == "id" else {"shade": (60, 180)[which]}
        return blank(objects=objects, **marks)

    rigs = [(70, 2.5), (130, 5.0)]
    evidence = [frame(n % 2, crowd(rng, rigs[n % 2][0], metres=rigs[n % 2][1]), n) for n in range(60)]
    cameras = fit_cameras(evidence)
    first, second = (cameras.perspective(frame(which, (), 999)) for which in (0, 1))
    assert len(cameras.cameras) == 2
    assert first.sources == second.sources == ("camera",)
    assert (middle(first), middle(second)) == pytest.approx((70, 130), abs=4)
    assert second.camera_height / first.camera_height == pytest.approx(2, rel=0.1)


def heights_at_sea(scenes, variety):
    """The camera height found for each scene, given as (height of its ships, height of its camera)."""
    rng, classes, evidence = np.random.default_rng(0), ClassTable.from_names(["sky", "water", "ship"]), []
    for number, (ship, metres) in enumerate(scenes):
        for _ in range(30):
            ships = []
            for id, x in enumerate((40, 160, 280), 1):
                foot = 120 + round(min(100, 25 * metres / ship) * rng.uniform(0.7, 1))
                tall = min(foot - 2, round((foot - 120) * ship / metres * rng.lognormal(0, variety)))
                ships.append(Object(id, "ship", (x - 4, foot - tall, x + 4, foot)))
            evidence.append(blank(classes, ships, mask=sea_mask(120), group=f"scene{number}"))
    cameras = fit_cameras(evidence)
    return np.array([cameras.perspective(item).camera_height for item in evidence[::30]])


def test_a_scene_of_large_ships_does_not_lower_the_camera():
    heights = heights_at_sea([(1, 2), (2, 2), (4, 2), (8, 2)], variety=0.6)
    assert heights.max() / heights.min() < 1.2


@pytest.mark.parametrize(("variety", "ratio"), [(0.6, 12), (0.05, 2.5)])
def test_ships_show_a_higher_camera_if_it_is_far_higher_or_they_are_alike(variety, ratio):
    low, high = heights_at_sea([(5, 1.5), (5, 1.5 * ratio)], variety)
    assert high / low == pytest.approx(ratio, rel=0.25)


def test_unrelated_photographs_share_no_camera():
    rng = np.random.default_rng(0)
    evidence = [blank(objects=crowd(rng, rng.uniform(0, 170), metres=rng.uniform(3, 7))) for _ in range(40)]
    cameras = fit_cameras(evidence)
    assert cameras.perspective(evidence[0]).camera == ""
    assert cameras.perspective(blank()).view == "unknown"


def test_sigma_is_honest_when_the_horizon_moves():
    rng = np.random.default_rng(0)
    rows = rng.normal(90, 8, 150)
    evidence = [blank(objects=crowd(rng, row, count=n % 3 + 1)) for n, row in enumerate(rows)]
    found = list(map(fit_cameras(evidence).perspective, evidence))
    scores = np.array([(middle(p) - row) / p.horizon.sigma for p, row in zip(found, rows, strict=True)])
    assert 0.5 < scores.std() < 1.3


def test_a_wrong_label_is_outvoted():
    rng = np.random.default_rng(0)
    cameras = fit_cameras([blank(objects=crowd(rng, rng.normal(90, 8))) for _ in range(30)])
    on_a_balcony = Object(9, "person", (120, 10, 130, 60))
    assert middle(cameras.perspective(blank(objects=[*crowd(rng, 95), on_a_balcony]))) == pytest.approx(
        95, abs=4
    )


def test_class_heights_and_spreads_are_learnt():
    rng = np.random.default_rng(0)
    classes = ClassTable.from_names(["background", "person", "shrub"])
    evidence = []
    for _ in range(60):
        shrub = Object(9, "shrub", (50, 200 - round(110 * 0.6 / 2.5 * rng.lognormal(0, 0.4)), 60, 200))
        evidence.append(blank(classes, [*crowd(rng, 90), shrub]))
    sizes = fit_cameras(evidence).sizes
    assert sizes["shrub"].height / sizes["person"].height == pytest.approx(0.6 / 1.7, rel=0.15)
    assert sizes["person"].spread < 0.07 < 0.3 < sizes["shrub"].spread < 0.5


def test_water_meeting_sky_gives_the_horizon():
    found = Cameras().perspective(blank(SEA, mask=sea_mask(100, -0.08)))
    assert found.sources == ("water",)
    assert found.horizon.y_at(SIDES) == pytest.approx(100 - 0.08 * (SIDES - WIDTH / 2), abs=0.3)


def test_a_shore_only_bounds_the_horizon():
    low, high = (Cameras().perspective(blank(SEA, mask=sea_mask(120, land=land))) for land in (8, 60))
    assert middle(high) < middle(low) < 120
    assert high.horizon.sigma > low.horizon.sigma > 1


def test_a_coast_seen_from_the_air_is_no_horizon():
    coast = 100 + 60 * np.sin(np.arange(WIDTH) / 25)
    mask = np.where(np.arange(HEIGHT)[:, None] > coast, 1, 2).astype(np.uint8)
    assert Cameras().perspective(blank(SEA, mask=mask)).view == "unknown"


def test_calibration_matches_the_pinhole_camera():
    camera = Camera((WIDTH, HEIGHT), 400, 7.0, pitch=0.4, roll=-0.1)
    found = Cameras().perspective(blank(calibration=camera.calibration))
    assert found.sources == ("calibration",)
    assert found.horizon.y_at(SIDES) == pytest.approx(camera.horizon.y_at(SIDES), abs=2.5)
    assert found.camera_height == pytest.approx(7.0, rel=0.01)


def test_an_imu_is_aligned_by_the_frames_that_show_their_horizon():
    def frame(pitch, roll, *, fog=False):
        mask = np.full((HEIGHT, WIDTH), 255, np.uint8) if fog else sea_mask(105 - 520 * math.tan(pitch), roll)
        return blank(SEA, mask=mask, calibration=Calibration(pitch=pitch, roll=roll - 0.02))

    rng = np.random.default_rng(0)
    cameras = fit_cameras([frame(*rng.uniform(-0.1, 0.1, 2)) for _ in range(20)])
    found = cameras.perspective(frame(0.08, 0.05, fog=True))
    assert found.source == "imu"
    assert middle(found) == pytest.approx(105 - 520 * math.tan(0.08), abs=1)
    assert found.horizon.slope == pytest.approx(0.05, abs=0.003)


def test_flat_things_without_a_horizon_are_seen_from_above():
    assert Cameras().perspective(blank(OIL, [Object(1, "oil", (40, 40, 90, 90))])).view == "overhead"


def test_altitude_scales_a_view_from_above():
    low, high = (
        Cameras().perspective(blank(calibration=Calibration(fx=400, pitch=1.5, height=metres)))
        for metres in (20, 60)
    )
    assert low.view == "overhead"
    assert low.unit(0, 0) / high.unit(99, 99) == pytest.approx(3)


def test_things_of_one_size_all_over_the_frame_are_seen_from_above():
    rng = np.random.default_rng(0)
    evidence = [
        blank(objects=[Object(x, "person", (x, y, x + 9, y + int(rng.integers(9, 12)))) for x, y in places])
        for places in ([(x, int(rng.integers(5, 220))) for x in range(20, 300, 50)] for _ in range(12))
    ]
    assert fit_cameras(evidence).perspective(evidence[0]).view == "overhead"


@pytest.mark.parametrize("mode", ["auto", "lines", "none"])
def test_no_evidence_gives_no_perspective(mode):
    evidence = [blank(mode=mode)] * 10
    assert fit_cameras(evidence).perspective(evidence[0]).view == "unknown"


def test_one_object_alone_gives_no_perspective():
    assert Cameras().perspective(blank(objects=[Object(1, "person", (50, 100, 54, 108))])).view == "unknown"


def test_an_unknown_mode_is_named():
    with pytest.raises(UsageError, match="guess"):
        blank(mode="guess")


@pytest.mark.parametrize(("mode", "pixels"), [("auto", 6), ("lines", 20)])
def test_a_rendered_street(mode, pixels):
    scene = render_street(np.random.default_rng(0), camera=Camera((640, 400), 768, 1.6, 0.03, 0.01))
    sample = scene.to_sample()
    evidence = gather(sample, scene.classes, find_stances(sample, scene.classes), mode=mode)
    found = fit_cameras([evidence]).perspective(evidence)
    assert found.horizon.y_at(320) == pytest.approx(scene.camera.horizon.y_at(320), abs=pixels)
    assert len(found.vanishing_points) == (3 if mode == "lines" else 0)


def test_records_are_small_and_survive_storage():
    rng = np.random.default_rng(0)
    evidence = [blank(objects=crowd(rng, 90)) for _ in range(8)]
    cameras = fit_cameras(evidence)
    stored = msgspec.json.encode(evidence[0])
    expected = cameras.perspective(evidence[0])
    for copy in (
        pickle.loads(pickle.dumps(cameras)),
        msgspec.json.decode(msgspec.json.encode(cameras), type=Cameras),
    ):
        assert copy.perspective(msgspec.json.decode(stored, type=Evidence)) == expected
    assert len(stored) < 1300


@pytest.mark.parametrize("size", [(1, 1), (2, 50), (50, 2)])
def test_tiny_images_are_unknown(size):
    sample = Sample.create(np.zeros((*size, 3), np.uint8), np.ones(size, np.uint8))
    assert Cameras().perspective(gather(sample, SEA, [])).view == "unknown"


def test_a_stated_size_puts_the_camera_in_metres():
    rng, classes = np.random.default_rng(0), STREET.with_meanings(sizes={"person": 0.85})
    evidence = [blank(classes, crowd(rng, 90)) for _ in range(12)]
    cameras = fit_cameras(evidence)
    assert cameras.sizes["person"].height == 0.85
    assert cameras.perspective(evidence[0]).camera_height == pytest.approx(1.25, rel=0.06)


def test_a_camera_that_is_known_to_be_low_has_its_horizon_at_the_bank():
    mask = sea_mask(120, land=200)
    guessed, known = (
        Cameras().perspective(blank(SEA, mask=mask, calibration=Calibration(height=height)))
        for height in (None, 0.3)
    )
    assert known.camera_height == pytest.approx(0.3, rel=0.01)
    assert middle(guessed) < middle(known) == pytest.approx(119, abs=1)
    assert known.horizon.sigma < guessed.horizon.sigma / 2


def test_an_imus_line_serves_in_fog_and_yields_to_a_visible_horizon():
    stated = Calibration(horizon=Horizon(104))
    fog = Cameras().perspective(blank(SEA, mask=np.full((HEIGHT, WIDTH), 255, np.uint8), calibration=stated))
    assert (fog.source, middle(fog)) == ("imu", pytest.approx(104, abs=0.5))
    assert middle(Cameras().perspective(blank(SEA, mask=sea_mask(100), calibration=stated))) == pytest.approx(
        100, abs=0.3
    )


def test_a_lone_slanted_line_is_no_horizon_for_a_level_camera():
    def frame(slope):
        return msgspec.structs.replace(blank(), cues=(Cue(WATERLINE, 100, slope, 1, 0.003, 0.9),))

    rng = np.random.default_rng(0)
    for roll, believed in ((0.005, False), (0.1, True)):
        evidence = [*map(frame, rng.normal(0, roll, 20).tolist()), frame(0.2)]
        horizon = fit_cameras(evidence).perspective(evidence[-1]).horizon
        assert horizon.slope == pytest.approx(0.2 * believed, abs=0.02)


def test_frames_that_are_named_by_their_time_have_their_camera_as_series():
    ids = "pier_2022-07-16_10-23_0", "pier_2022-07-17_18-05_0", "lock_2022-07-16_10-23_0"
    first, second, other = (blank(id=id).series for id in ids)
    assert first == second != other


@pytest.mark.parametrize(("label", "cues"), [("stone", ["ground"]), ("person", [])])
def test_a_trail_gives_the_horizon_unless_an_object_tells_more(label, cues):
    classes, mask = ClassTable.from_names(["sky", "trail", label]), sea_mask(100)
    evidence = blank(classes, [Object(1, label, (150, 150, 170, 180))], mask=mask)
    assert evidence.labels == (label,) and [cue.source.name for cue in evidence.cues] == cues
