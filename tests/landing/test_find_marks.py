import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

from maritime_data.dataset import ImageFile, UsageError
from maritime_data.landing import DESIGNS, H_MARK, HEXAGON, Proposal, find_marks
from maritime_data.synthetic import drone_camera, render_harbour, render_landing, render_street

GRASS = np.random.default_rng(0).integers((40, 90, 30), (110, 160, 80), (120, 160, 3), np.uint8)
each_design = pytest.mark.parametrize("design", DESIGNS, ids=lambda design: design.label)


def seen(design, height, seed=0, size=(640, 480)):
    rng = np.random.default_rng([seed, height])
    return render_landing(rng, GRASS, drone_camera(rng, size, height, 30), [design], decoys=2)


def slanted(picture):
    """Warp a square picture with OpenCV alone. Its centre goes to where the diagonals cross: (160, 112)."""
    side = len(picture)
    corners = np.float32([(80, 40), (240, 40), (280, 220), (40, 220)]) * 4 - 0.5
    square = np.float32([(0, 0), (side, 0), (side, side), (0, side)]) - 0.5
    homography = cv2.getPerspectiveTransform(square, corners)
    fine = cv2.warpPerspective(picture, homography, (1280, 1024), borderValue=(255, 255, 255))
    return cv2.resize(fine, (320, 256), interpolation=cv2.INTER_AREA)


def on_paper(design, side=600):
    artwork = design.draw(side)
    return artwork[..., :3] + (255 - artwork[..., 3:])


@each_design
@pytest.mark.parametrize("height", [3, 5, 7, 10])
def test_the_centre_at_each_height(design, height):
    scene = seen(design, height)
    (truth,) = scene.marks
    loose = Proposal(design.label, tuple(np.add(truth.box, (-6, 3, -2, 7))))
    for detect in (None, lambda _: [loose, loose._replace(score=0.5)]):
        (mark,) = find_marks(scene.image, detect)
        assert (mark.label, mark.centre_from) == (design.label, "pattern")
        assert mark.centre == pytest.approx(truth.centre, abs=0.5)


@each_design
def test_the_centre_is_not_the_middle_of_the_box(design):
    (mark,) = find_marks(slanted(on_paper(design)))
    assert mark.centre == pytest.approx((160, 112), abs=0.3)
    assert (mark.box[1] + mark.box[3]) / 2 > 125


@pytest.mark.parametrize(
    ("design", "lines", "radii"), [(HEXAGON, 9, [0.65, 0.53, 0.15]), (H_MARK, 12, [0.88])]
)
def test_every_line_and_circle_is_found_once(design, lines, radii):
    image = np.pad(on_paper(design, 200), ((50, 50), (50, 50), (0, 0)), mode="maximum")
    (mark,) = find_marks(image)
    assert [circle.radius / 100 for circle in mark.circles] == pytest.approx(radii, abs=0.012)
    assert all(circle.centre == pytest.approx((150, 150), abs=0.5) for circle in mark.circles)
    corners = np.concatenate([points for points, _ in design.layers[1:] if len(points) <= 12]) * 100 + 150
    ends = np.array([(line.start, line.end) for line in mark.lines]).reshape(-1, 1, 2)
    assert np.linalg.norm(ends - corners, axis=2).min(1).max() < 8
    assert len(mark.lines) == len(find_marks(slanted(on_paper(design)))[0].lines) == lines


def pad(ink, paint, letter=True):
    picture = Image.new("RGB", (600, 600), (200, 200, 200))
    draw = ImageDraw.Draw(picture)
    draw.regular_polygon((300, 300, 270), 8, fill=ink)
    for bar in [(210, 180, 239, 419), (360, 180, 389, 419), (210, 285, 389, 314)] * letter:
        draw.rectangle(bar, paint)
    return slanted(np.asarray(picture))


@pytest.mark.parametrize(("ink", "paint"), [("darkgreen", "white"), ("white", "black")])
def test_another_maker_s_h(ink, paint):
    (mark,) = find_marks(pad(ink, paint))
    assert (mark.label, mark.centre_from) == ("H mark", "letter")
    assert mark.centre == pytest.approx((160, 112), abs=2)


def test_a_detector_s_box_stands_when_no_pattern_fits():
    image = pad("navy", "white", letter=False)
    assert find_marks(image) == []
    boxes = [
        Proposal("pad", (65, 50, 255, 200)),
        Proposal("pad", (0, 240, 10, 300), 0.5),
        Proposal("pad", (400, 0, 500, 9)),
    ]
    blob, box = find_marks(image, lambda _: boxes)
    assert (blob.label, blob.centre_from, box.centre_from) == ("pad", "blob", "box")
    assert box.centre == pytest.approx((5, 248))


def test_a_large_frame():
    scene = seen(HEXAGON, 5, size=(2400, 1350))
    assert find_marks(scene.image)[0].centre == pytest.approx(scene.marks[0].centre, abs=1)


def test_no_mark_where_there_is_none():
    rng = np.random.default_rng(0)
    images = [render(rng).image for render in (render_street, render_street, render_harbour)]
    images += [render_landing(rng, GRASS, drone_camera(rng, (640, 480)), [], decoys=9).image]
    images += [np.zeros((1, 1, 3), np.uint8), np.full((40, 3000, 3), 255, np.uint8), GRASS[::-1]]
    assert [find_marks(image) for image in images] == [[]] * len(images)


def test_a_grey_array_is_refused():
    with pytest.raises(UsageError, match="RGB"):
        find_marks(GRASS[..., 0])


def test_real_photographs(shared_data):
    hits = []
    for path in sorted((shared_data / "helipad/images").glob("*.jpg"))[::15]:
        image = ImageFile.open(path).decode()
        label = np.loadtxt(shared_data / "helipad/labels" / f"{path.stem}.txt")[1:]
        middle, size = label.reshape(2, 2) * image.shape[1::-1]
        hits.append([(np.abs(mark.centre - middle) < size / 4).all() for mark in find_marks(image)] == [True])
    assert np.mean(hits) > 0.8


def test_a_box_on_part_of_a_mark_yields_to_one_on_all_of_it():
    image = slanted(on_paper(H_MARK))
    boxes = [Proposal("H mark", (150, 100, 170, 120), 0.9), Proposal("H mark", (60, 40, 260, 220), 0.4)]
    (mark,) = find_marks(image, lambda _: boxes)
    assert (mark.centre_from, mark.score) == ("pattern", 0.4)
