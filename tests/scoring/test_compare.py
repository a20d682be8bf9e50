import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from maritime_data_cli.main import main

import maritime_data as md
from maritime_data.scoring import FOUND, OBJECT_AP, PIXEL_AP, compare

ALONE = md.Runner(1)
WIDTH, HEIGHT, NAMES = 128, 64, ["ship", "<b>buoy"]


@pytest.fixture(scope="module")
def boats(tmp_path_factory):
    """Four train and twelve val frames, each with a ship and a buoy as boxes."""
    folder, rng = tmp_path_factory.mktemp("boats"), np.random.default_rng(0)
    for number in range(16):
        split = "train" if number < 4 else "val"
        for part in ("images", "labels"):
            (folder / "source" / part / split).mkdir(parents=True, exist_ok=True)
        image = rng.integers(60, 120, (HEIGHT, WIDTH, 3), np.uint8)
        cv2.imwrite(str(folder / f"source/images/{split}/frame.{number}.png"), image)
        rows = f"0 {(20 + number) / WIDTH} 0.5 0.125 0.25\n1 0.75 0.75 0.0625 0.125\n"
        (folder / f"source/labels/{split}/frame.{number}.txt").write_text(rows)
    (folder / "source/classes.txt").write_text("\n".join(NAMES))
    md.convert(folder / "source", folder / "boats", runner=ALONE)
    return md.open_dataset(folder / "boats")


def guesses(sample, good):
    """(class, box, score). A poor model misses the buoys and sees two ships that are not there."""
    right = [(NAMES.index(item.label), item.box, 0.6) for item in sample.objects]
    return right if good else [right[0], (0, (60, 2, 70, 12), 0.9), (0, (100, 2, 110, 12), 0.8)]


def as_yolo(dataset, folder, good):
    (folder / "labels").mkdir(parents=True)
    for sample in dataset.select("val"):
        rows = [
            f"{k} {(x0 + x1) / 2 / WIDTH} {(y0 + y1) / 2 / HEIGHT} "
            f"{(x1 - x0) / WIDTH} {(y1 - y0) / HEIGHT} {score}"
            for k, (x0, y0, x1, y1), score in guesses(sample, good)
        ]
        (folder / f"labels/{sample.id}.txt").write_bytes(("\ufeff" + "\r\n".join(rows)).encode())
    return folder


def as_coco(dataset, path, good, image_id=lambda sample: sample.id, category=lambda k: k + 1):
    results = [
        {
            "image_id": image_id(s),
            "category_id": category(k),
            "bbox": [x0, y0, x1 - x0, y1 - y0],
            "score": score,
        }
        for s in dataset.select("val")
        for k, (x0, y0, x1, y1), score in guesses(s, good)
    ]
    path.write_text(json.dumps(results))
    return path


def figures(dataset, path, **options):
    return compare(dataset, {"model": path}, runner=ALONE, **options).arms["model"].figures


def test_the_command_judges_writes_a_page_and_needs_no_torch(boats, tmp_path):
    poor, good = as_yolo(boats, tmp_path / "poor", False), as_coco(boats, tmp_path / "good.json", True)
    arguments = ["compare", *map(str, (boats.root, poor, good, "--out", tmp_path / "out")), "--workers", "1"]
    program = (
        f"import sys; sys.modules['torch'] = None; from maritime_data_cli.main import main; main({arguments})"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "Verdict: helps. good against poor: object AP +83.3" in done.stdout, done.stderr
    report = json.loads((tmp_path / "out/report.json").read_text())
    assert report["arms"]["good"]["figures"][FOUND] == [100] and report["arms"]["poor"]["figures"][FOUND] == [
        0
    ]
    assert report["arms"]["poor"]["figures"][f"{OBJECT_AP}, 16 to 32 px"] == [100]
    assert report["objects"][OBJECT_AP] == 2 * report["objects"][f"{OBJECT_AP}, 16 to 32 px"] == 24
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "<b>buoy" not in page and "&lt;b&gt;buoy" in page and page.count("data:image/jpeg") >= 12


def test_every_way_to_number_images_and_classes_scores_alike(boats, tmp_path):
    expected = figures(boats, as_yolo(boats, tmp_path / "yolo", False))
    md.export(boats, tmp_path / "export", "coco", runner=ALONE)
    index = json.loads((tmp_path / "export/annotations/instances_val.json").read_text())
    exported = {image["file_name"].removesuffix(".png"): image["id"] for image in index["images"]}
    own = {
        "images": [{"id": 7 * number, "file_name": f"C:\\val\\{id}.png"} for id, number in exported.items()],
        "categories": [{"id": 9, "name": "Ship"}, {"id": 3, "name": NAMES[1]}],
    }
    (tmp_path / "own.json").write_text(json.dumps(own))
    named = as_coco(boats, tmp_path / "c.json", False, lambda s: 7 * exported[s.id], [9, 3].__getitem__)
    assert figures(boats, named, annotations=tmp_path / "own.json") == expected
    assert figures(boats, as_coco(boats, tmp_path / "a.json", False, lambda s: exported[s.id])) == expected
    assert figures(boats, as_coco(boats, tmp_path / "b.json", False, category=int)) == expected
    with pytest.raises(md.DataError, match="--annotations"):
        figures(boats, named)


def test_masks_are_held_against_boxes_and_give_no_pixel_figures(boats, tmp_path):
    (tmp_path / "masks").mkdir()
    for sample in boats.select("val"):
        mask = np.zeros((HEIGHT, WIDTH), np.uint8)
        x0, y0, x1, y1 = sample.objects[0].box
        mask[y0:y1, x0:x1] = boats.classes["ship"].id
        cv2.imwrite(str(tmp_path / f"masks/{sample.id}.png"), mask)
    findings = compare(boats, {"model": tmp_path / "masks"}, runner=ALONE)
    assert findings.arms["model"].figures[FOUND] == [50] and "PA" not in findings.arms["model"].figures
    assert any("no confidences" in note for note in findings.notes)
    (tmp_path / f"masks/{sample.id}.png").unlink()
    with pytest.raises(md.DataError, match="1 scoring images have no mask"):
        figures(boats, tmp_path / "masks")


def test_a_repeated_name_gives_seeds(boats, tmp_path):
    poor, good = as_yolo(boats, tmp_path / "poor", False), as_yolo(boats, tmp_path / "good", True)
    arguments = [f"old={poor}", f"old={poor}", f"new={good}", f"new={poor}", "--json", "--workers", "1"]
    report = json.loads(CliRunner().invoke(main, ["compare", str(boats.root), *arguments]).stdout)
    assert report["verdict"] == "cannot tell"
    assert report["comparisons"][0]["figures"][FOUND]["seeds"] == [100, 0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("frame.5.txt", "0 40 30 16 16 0.9", "shares of the image"),
        ("frame.5.txt", "5 .5 .5 .1 .1 .9", "no class 5"),
        ("frame.5.txt", "0 .5 .5 .1 .1 nan", "not a plain number"),
        ("other.txt", "0 .5 .5 .1 .1 .9", "named after a scoring image"),
        ("results.json", '{"info": 1}', "neither a list"),
        (
            "results.json",
            '[{"image_id": "frame.1", "category_id": 1, "bbox": [0, 0, 5, 5]}]',
            "no scoring image",
        ),
        ("results.json", '[{"image_id": "frame.5", "category_id": 1}]', "neither a bbox"),
    ],
)
def test_bad_predictions_are_named(boats, tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(md.DataError, match=message):
        figures(boats, tmp_path)


@pytest.mark.parametrize(("oil", "unsure"), [(1, 255), (255, 0), (200, 60)])
def test_a_two_class_mask_may_hold_ids_or_white_or_confidences(tmp_path, oil, unsure):
    for part in ("source/images", "source/labels", "masks"):
        (tmp_path / part).mkdir(parents=True)
    cv2.imwrite(str(tmp_path / "source/images/slick.png"), np.zeros((HEIGHT, WIDTH, 3), np.uint8))
    (tmp_path / "source/labels/slick.txt").write_text("0 .1 .1 .6 .2 .3 .7")
    (tmp_path / "source/classes.txt").write_text("oil")
    dataset = md.open_dataset(tmp_path / "source", runner=ALONE)
    mask = dataset[0].mask * np.uint8(oil)
    mask[40:60, 100:120] = unsure
    cv2.imwrite(str(tmp_path / "masks/slick.png"), mask)
    found = figures(dataset, tmp_path / "masks")
    assert found["mIoU"] == found[OBJECT_AP] == found[PIXEL_AP] == [100]
