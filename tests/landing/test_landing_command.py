import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from maritime_data_cli.commands.landing import landing_mark
from PIL import Image

from maritime_data.dataset.video import read_frames
from maritime_data.landing import HEXAGON, load_detector
from maritime_data.synthetic import MARK_CLASSES, drone_camera, render_landing

FLOOR = np.full((240, 320, 3), 140, np.uint8)


@pytest.fixture(scope="module")
def scene():
    rng = np.random.default_rng(0)
    return render_landing(rng, FLOOR, drone_camera(rng, (320, 240), 3), [HEXAGON])


def run(*arguments):
    return CliRunner().invoke(landing_mark, list(map(str, arguments)), catch_exceptions=False)


def test_an_image_turned_by_exif(scene, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(scene.image)).save(tmp_path / "a.jpg", exif=exif, quality=95)
    result = run(tmp_path / "a.jpg", "--out", tmp_path / "out", "--json")
    report = json.loads(result.stdout)
    assert report == json.loads((tmp_path / "out/marks.json").read_text())
    (mark,) = report["frames"][0]["marks"]
    assert (mark["class"], len(mark["lines"]), len(mark["circles"])) == ("hexagon mark", 9, 3)
    assert mark["centre"] == pytest.approx(scene.marks[0].centre, abs=0.5)
    with Image.open(tmp_path / "out/overlay.png") as overlay:
        assert overlay.getpixel(tuple(map(int, mark["centre"]))) == (0, 0, 0)
    assert run(tmp_path / "a.jpg").stdout.startswith("hexagon mark")


def test_it_says_when_there_is_no_mark(tmp_path):
    Image.fromarray(FLOOR).save(tmp_path / "floor.png")
    result = run(tmp_path / "floor.png")
    assert (result.exit_code, result.stdout) == (0, "No landing mark in floor.png.\n")
    assert json.loads(run(tmp_path / "floor.png", "--json").stdout)["found"] is False


def test_a_video(scene, tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "a.AVI"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (320, 240))
    for image in (FLOOR, scene.image, scene.image):
        video.write(image[..., ::-1].copy())
    video.release()
    assert "2 of 3 frames" in run(tmp_path / "a.AVI", "--out", tmp_path / "out").stdout
    frames = json.loads((tmp_path / "out/marks.json").read_text())["frames"]
    assert [(frame["frame"], len(frame["marks"])) for frame in frames] == [(0, 0), (1, 1), (2, 1)]
    assert [frame.fps for frame in read_frames(tmp_path / "out/overlay.mp4")] == [10] * 3


@pytest.mark.parametrize("name", ["bad.jpg", "bad.mp4"])
def test_a_bad_file_is_named_and_leaves_nothing(tmp_path, name):
    (tmp_path / name).write_text("not a picture")
    result = run(tmp_path / name, "--out", tmp_path / "out")
    assert result.exit_code == 1
    assert name in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_torch_is_not_imported():
    code = "import sys, maritime_data.landing, maritime_data.synthetic; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_checkpoint(scene, tmp_path):
    models = pytest.importorskip("maritime_data.models", exc_type=ImportError)
    models.save_checkpoint(models.create_model("yolov3-tiny", 2), tmp_path / "a.safetensors", MARK_CLASSES)
    proposals = load_detector(tmp_path / "a.safetensors", threshold=0)(scene.image)
    assert proposals
    assert {proposal.label for proposal in proposals} <= {"hexagon mark", "H mark"}

    Image.fromarray(scene.image).save(tmp_path / "a.png")
    untrained = run(tmp_path / "a.png", "--checkpoint", tmp_path / "a.safetensors", "--threshold", 1)
    assert untrained.stdout.startswith("No landing mark")
    result = run(tmp_path / "a.png", "--checkpoint", tmp_path / "a.png")
    assert result.exit_code == 1
    assert "checkpoint" in result.stderr
