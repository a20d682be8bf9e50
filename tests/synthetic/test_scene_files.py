import json

import numpy as np
import pytest
from PIL import Image, ImageDraw
from pycocotools.coco import COCO

from maritime_data.dataset import open_dataset
from maritime_data.dataset.seeds import generator
from maritime_data.formats import convert
from maritime_data.jobs import Runner
from maritime_data.synthetic import render_harbour, render_street, write_harbour, write_street

SIZE = (384, 216)


@pytest.mark.parametrize("bow", [False, True])
def test_labelme_polygons_draw_the_true_mask(tmp_path, bow):
    cameras = write_harbour(tmp_path, 4, 5, SIZE, bow=bow)
    files = sorted(tmp_path.glob("*/*.json"))
    assert [path.parent.name for path in files] == ["train"] * 3 + ["val"]
    for number, path in enumerate(files):
        scene = render_harbour(generator(5, "harbour", number), SIZE, bow=bow)
        canvas = Image.new("L", SIZE)
        for shape in json.loads(path.read_text())["shapes"]:
            value = 255 if shape["label"] == "__ignore__" else scene.classes[shape["label"]].id
            ImageDraw.Draw(canvas).polygon([tuple(point) for point in shape["points"]], value, value)
        assert (np.asarray(canvas) == scene.mask).mean() > 0.998
        assert cameras[path.stem] == scene.camera


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_pycocotools_reads_the_ships(tmp_path):
    write_harbour(tmp_path, 4, 5, SIZE, ships_only=True)
    coco = COCO(tmp_path / "annotations/instances_val.json")
    scene = render_harbour(generator(5, "harbour", 3), SIZE, ships_only=True)
    np.testing.assert_array_equal(sum(map(coco.annToMask, coco.anns.values())), scene.mask)
    assert (tmp_path / "val" / coco.imgs[1]["file_name"]).is_file()


def test_streets_use_the_official_ids(tmp_path):
    (name,) = write_street(tmp_path, 1, 2, SIZE)
    scene = render_street(generator(2, "street", 0), SIZE)
    labels, instances = (
        np.asarray(Image.open(tmp_path / f"gtFine/train/rendered/{name}_gtFine_{kind}Ids.png"))
        for kind in ("label", "instance")
    )
    for label, official in {"road": 7, "sky": 23, "person": 24, "car": 26}.items():
        np.testing.assert_array_equal(labels == official, scene.region(label))
    np.testing.assert_array_equal(np.where(instances < 1000, instances, instances // 1000), labels)
    cars = sum(item.label == "car" for item in scene.objects)
    assert np.unique(instances[labels == 26]).tolist() == list(range(26000, 26000 + cars))
    camera = json.loads((tmp_path / f"camera/train/rendered/{name}_camera.json").read_text())
    assert camera["extrinsic"]["z"] == scene.camera.height


@pytest.mark.parametrize("write", [write_harbour, write_street])
def test_workers_change_no_byte(tmp_path, write):
    contents = []
    for workers in (1, 2):
        write(tmp_path / str(workers), 3, 0, (192, 128), runner=Runner(workers))
        contents.append([path.read_bytes() for path in sorted((tmp_path / str(workers)).rglob("*.*"))])
    assert contents[0] == contents[1] != []


@pytest.mark.parametrize(
    ("write", "render", "key", "options", "agreement"),
    [
        (write_harbour, render_harbour, "harbour", {"bow": True}, 0.998),
        (write_harbour, render_harbour, "harbour", {"ships_only": True}, 1),
        (write_street, render_street, "street", {}, 1),
    ],
)
def test_converting_gives_the_scenes_back(tmp_path, write, render, key, options, agreement):
    write(tmp_path / "source", 4, 0, SIZE, **options)
    assert convert(tmp_path / "source", tmp_path / "out", runner=Runner(1)).splits == {"train": 3, "val": 1}
    dataset = open_dataset(tmp_path / "out")
    for number, sample in enumerate(dataset):
        scene = render(generator(0, key, number), SIZE, **options)
        assert dataset.classes.names == scene.classes.names
        assert (sample.mask == scene.mask).mean() >= agreement
        assert sample.calibration == (scene.camera.calibration if key == "street" else None)
