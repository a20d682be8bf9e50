import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maritime_data.dataset import UsageError
from maritime_data.dataset.boxes import window
from maritime_data.synthetic import WEATHERS, Camera, render_harbour, render_street
from maritime_data.synthetic.raster import faces, nearness, rasterise

SIZE = (384, 216)
RENDERERS = [render_harbour, render_street]
angles = st.floats(-0.6, 0.6)


def rng(seed=0):
    return np.random.default_rng(seed)


@given(angles, angles)
def test_projection_agrees_with_opencv(pitch, roll):
    camera = Camera(SIZE, 400, 6, pitch, roll)
    points = rng().uniform((-9, 30, 0), (9, 90, 8), (10, 3))
    looking_ahead = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
    rotation = (
        cv2.Rodrigues(np.array([0, 0, roll]))[0] @ cv2.Rodrigues(np.array([pitch, 0, 0]))[0] @ looking_ahead
    )
    intrinsics = np.array([[400.0, 0, 192], [0, 400, 108], [0, 0, 1]])
    expected = cv2.projectPoints(points, cv2.Rodrigues(rotation)[0], -rotation @ (0, 0, 6), intrinsics, None)[
        0
    ]
    np.testing.assert_allclose(camera.project(points), expected[:, 0], atol=1e-2)
    np.testing.assert_allclose(
        camera.ground(camera.project(points * (1, 1, 0))), points * (1, 1, 0), atol=1e-6
    )


def test_signs_are_those_of_calibration():
    assert Camera(SIZE, 400, 6, pitch=0.1).horizon.y_at(0) == pytest.approx(108 - 400 * np.tan(0.1))
    assert Camera(SIZE, 400, 6, roll=0.1).horizon.slope == pytest.approx(np.tan(0.1))


@pytest.mark.parametrize("seed", range(5))
def test_rasteriser_agrees_with_ray_casting_even_behind_the_camera(seed):
    camera = Camera((64, 48), 50, 2, 0.1, 0.2)
    corner = rng(seed).uniform((-4, 0, 0), (4, 9, 4), (12, 3))
    u, v = rng(seed + 9).normal(0, 3, (2, 12, 3))
    rays = np.moveaxis(camera.rays(), 0, -1)
    depths = np.full((13, 48, 64), np.inf)
    depths[0] = 1e9
    for index in range(12):
        system = np.stack(np.broadcast_arrays(rays, -u[index], -v[index]), -1)
        depth, a, b = np.moveaxis(np.linalg.solve(system, corner[index] - camera.position), -1, 0)
        hit = (depth > 0.1) & (abs(a - 0.5) < 0.5) & (abs(b - 0.5) < 0.5)
        depths[index + 1][hit] = depth[hit]
    buffer = rasterise(
        camera.homogeneous(np.stack([corner, corner + u, corner + u + v, corner + v], 1)), camera.size
    )
    np.testing.assert_array_equal(faces(buffer), depths.argmin(0))
    np.testing.assert_allclose(nearness(buffer), 1 / depths.min(0), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("render", RENDERERS)
def test_a_seed_repeats_and_seeds_differ(render):
    first, again, other = (render(rng(seed), SIZE).image for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("render", RENDERERS)
@pytest.mark.parametrize("size", [(192, 128), (2048, 1024), (101, 333), (3, 2)])
def test_objects_and_mask_agree_at_any_size(render, size):
    scene = render(rng(3), size)
    assert scene.image.shape == (size[1], size[0], 3)
    covered = np.zeros(scene.mask.shape, int)
    for item in scene.objects:
        covered[window(item.box)] += item.mask
        assert (scene.mask[window(item.box)][item.mask] == scene.classes[item.label].id).all()
    things = [scene.classes[label].id for label in {item.label for item in scene.objects}]
    np.testing.assert_array_equal(covered, np.isin(scene.mask, things))
    assert [item.box for item in scene.to_sample("a").objects] == [item.box for item in scene.objects]


@pytest.mark.parametrize("weather", WEATHERS)
def test_open_sea_meets_the_sky_at_the_horizon(weather):
    scene = render_harbour(rng(len(weather)), SIZE, shore=False, ships=0, buoys=0, weather=weather)
    truth = scene.camera.horizon.y_at(np.arange(SIZE[0]) + 0.5)
    assert np.abs(scene.region("sky").sum(0) - truth).max() <= 0.501
    shifts, columns = np.arange(-40, 41), np.arange(SIZE[0])
    brightness = scene.image[truth.round().astype(int) + shifts[:, None], columns].mean((1, 2))
    assert shifts[1:][np.diff(brightness).argmin()] == 0


def test_a_buoy_is_as_tall_as_its_height_and_place_say():
    for seed in range(4):
        scene = render_harbour(rng(seed), (768, 432), shore=False, ships=0, buoys=1)
        (buoy,) = scene.objects
        top = scene.camera.project(np.add(buoy.position, (0, 0, buoy.height)))
        assert buoy.box[1] == pytest.approx(top[1], abs=2)
        assert buoy.box[0] < buoy.foot[0] < buoy.box[2]
        assert 2.7 < buoy.height < 3.7


def test_people_have_human_heights_and_stand_on_the_ground():
    scenes = [render_street(rng(seed), SIZE) for seed in range(3)]
    people = [item for scene in scenes for item in scene.objects if item.label == "person"]
    assert len(people) >= 6
    assert all(1.45 < item.height < 2 and item.position[2] <= 0.1 for item in people)


def test_ships_only_hides_labels_but_not_the_truth():
    full, sparse = (render_harbour(rng(), SIZE, bow=True, ships_only=only) for only in (False, True))
    assert np.array_equal(full.image, sparse.image)
    assert np.array_equal(sparse.mask == 1, full.region("ship"))
    assert np.array_equal(sparse.region("water"), full.mask == full.classes["water"].id)
    assert {item.label for item in sparse.objects} == {"ship"}
    assert (full.mask[full.region("bow")] == 255).all()
    assert full.region("bow")[-1, SIZE[0] // 2]


@pytest.mark.parametrize(("pitch", "height"), [(0.6, 40), (np.pi / 2, 120), (-0.6, 5)])
@pytest.mark.parametrize("render", RENDERERS)
def test_a_fixed_camera_may_lose_the_horizon(render, pitch, height):
    camera = Camera(SIZE, 380, height, pitch)
    scene = render(rng(), camera=camera)
    assert scene.camera is camera
    assert scene.region("sky").any() == (pitch < 0)
    assert bool(scene.objects) == (pitch > 0)


@pytest.mark.parametrize(
    "options", [{"kinds": ["raft"]}, {"kinds": []}, {"weather": "snow"}, {"size": (0, 9)}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(UsageError):
        render_harbour(rng(), **options)
