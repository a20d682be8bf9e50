import cv2
import numpy as np
import pytest
from PIL import Image
from source_files import Converted, blocks, convert, encoded, refusal

MASK = blocks((1, 0, 0, 30, 48), (2, 40, 10, 60, 30))
COLOURS = np.array([[0, 0, 0], [128, 0, 0], [0, 0, 200], [64, 0, 0]], np.uint8)
TABLE = "name,r,g,b\nbackground,0,0,0\nwater,128,0,0\nship,0,0,200\n"
NAMES = ["background", "water", "ship"]


def one_image(folder, mask, table=None, name="masks/a.png", **options):
    return convert(
        folder, {"images/a.jpg": None, name: mask, **({"classes.txt": table} if table else {})}, **options
    )


def test_real_mastr_blends_become_ignore_and_nothing_else_does(shared_data, tmp_path):
    result = Converted(shared_data / "mastr", tmp_path / "out", images="link")
    assert result.summary.splits == {"train": 1154, "val": 38, "test": 63}
    for sample in result.dataset[::60]:
        colours = np.array(Image.open(shared_data / f"mastr/{sample.split}_labels/{sample.id}m.png"))
        expected = np.full(sample.mask.shape, 255)
        for entry in result.classes:
            expected[(colours == entry.colour).all(axis=2)] = entry.id
        assert np.array_equal(sample.mask, expected)


def test_real_camvid_is_recognised(shared_data, tmp_path):
    result = Converted(shared_data / "camvid", tmp_path / "out", images="link")
    assert (result.summary.splits, result.classes[9].name) == (
        {"train": 367, "val": 101, "test": 233},
        "pedestrian",
    )
    for sample in result.dataset[::50]:
        values = np.array(Image.open(shared_data / f"camvid/{sample.split}annot/{sample.id}.png"))
        assert np.array_equal(sample.mask, np.where(values == 11, 255, values))
        assert sample.group == sample.id.split("_")[0]


def test_real_palette_masks_keep_their_indices(shared_data, tmp_path):
    result = Converted(shared_data / "offroad", tmp_path / "out", images="link")
    assert (len(result), result.classes[5].name) == (233, "obstacle")
    for sample in result.dataset[::20]:
        assert np.array_equal(sample.mask, Image.open(shared_data / f"offroad/masks/{sample.id}.png"))


@pytest.mark.parametrize(
    ("image", "mask", "split"),
    [
        ("images/a.jpg", "masks/a.png", "train"),
        ("images/validation/a.jpg", "annotations/validation/a.png", "val"),
        ("img_dir/val/a.png", "ann_dir/val/a.png", "val"),
        ("test/images/a.jpg", "test/labels/a.png", "test"),
        ("val/a.jpg", "valannot/a.png", "val"),
        ("train_images/a.jpg", "train_masks/a_mask.png", "train"),
        ("Images/a.JPG", "GroundTruth/A_gt.png", "train"),
        ("a.jpg", "a_mask.png", "train"),
        ("a.jpg", "a.png", "train"),
        ("图片/a.png", "标注/a.png", "train"),
        ("oil_segmentation/val/a.jpg", "oil_segmentation/valannot/a.png", "val"),
        ("7_sat.jpg", "7_mask.png", "train"),
        ("images/image_7.jpg", "masks/mask_7.png", "train"),
        ("images/a.jpg", "masks/a.jpg.png", "train"),
        ("valid/iid001/rgb.jpg", "valid/iid001/labels.png", "val"),
    ],
)
def test_usual_layouts_pair_by_themselves(tmp_path, image, mask, split):
    (sample,) = convert(tmp_path, {image: None, mask: MASK})
    assert sample.split == split
    assert np.array_equal(sample.mask, MASK)


@pytest.mark.parametrize(
    "data",
    [
        encoded(MASK.astype(np.uint16)),
        encoded(np.dstack([MASK] * 3)),
        encoded(MASK, palette=[[9, 9, 9], [200, 200, 200], [50, 50, 50]]),
        encoded(2 - MASK, palette=COLOURS[2::-1]),
        encoded(COLOURS[MASK]),
        encoded(
            np.dstack([COLOURS[MASK] + 99 * (MASK == 0)[..., None].astype(np.uint8), 255 * MASK.clip(0, 1)])
        ),
        encoded(MASK, "BMP"),
        encoded(MASK.astype(np.float32), "TIFF"),
    ],
    ids=[
        "16-bit",
        "three channels",
        "palette",
        "palette renumbered",
        "colour",
        "transparent",
        "BMP",
        "float",
    ],
)
def test_every_way_to_save_a_mask_gives_the_same(tmp_path, data):
    assert np.array_equal(one_image(tmp_path, data, TABLE)[0].mask, MASK)


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        "\ufeffMy classes\r\n\r\nName; R; G; B\r\nbackground;0;0;0\r\n;;;\r\nwater;128;0;0\r\nship;0;0;200.0",
        'id,class,color\n2,ship,#0000c8\n0,background,000000\n1,water,"(128, 0, 0)"',
        "background:0,0,0::\nwater:128,0,0::\nship:0,0,200::",
        "0 0 0\tbackground\n128 0 0\twater\n0 0 200\tship",
        "hex,category,name\n#000000,a,background\n#800000,a,water\n#0000c8,b,ship",
        "background,0,0,0\nwater,128,0,0\nship,0,0,200",
    ],
)
def test_colour_tables_as_people_keep_them(tmp_path, table):
    result = one_image(tmp_path, COLOURS[MASK], table)
    assert result.classes.names == NAMES
    assert np.array_equal(result[0].mask, MASK)


@pytest.mark.parametrize(
    "table",
    [
        "__ignore__\n_background_\nwater\nship\n\n",
        "0: background\n2: ship\n1: water",
        "background=0\nwater=1\nship=2",
    ],
)
def test_class_lists_as_people_keep_them(tmp_path, table):
    result = one_image(tmp_path, MASK, table)
    assert result.classes.names == NAMES
    assert np.array_equal(result[0].mask, MASK)


def test_a_blend_is_ignore_even_where_it_has_another_classs_colour(tmp_path):
    picture, expected = COLOURS[MASK], MASK.copy()
    picture[:, 30], picture[:, 31], expected[:, 30:32] = (96, 0, 0), (64, 0, 0), 255
    result = one_image(tmp_path, picture, TABLE + "cat,64,0,0")
    assert np.array_equal(result[0].mask, expected)
    assert result.counted("blended") == 96


@pytest.mark.parametrize("table", [None, "oil", "sea\noil", "name,r,g,b\nsea,0,0,0\noil,255,255,255"])
def test_white_is_the_foreground_of_a_binary_mask(tmp_path, table):
    result = one_image(tmp_path, blocks((255, 10, 10, 40, 40)), table)
    assert np.array_equal(result[0].mask, blocks((1, 10, 10, 40, 40)))
    assert result.classes[1].name == ("oil" if table else "foreground")


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
def test_grey_edges_go_to_the_nearer_side_and_are_counted(tmp_path, format):
    soft = cv2.blur(blocks((255, 10, 10, 40, 40)), (3, 1))
    result = one_image(tmp_path, encoded(soft, format), name=f"masks/a.{format.lower()}")
    assert np.array_equal(result[0].mask, blocks((1, 10, 10, 40, 40)))
    assert result.counted("grey mask pixels") >= 120


def test_255_stays_ignore_beside_a_tiny_class(tmp_path):
    mask = blocks((1, 0, 0, 2, 2), (255, 10, 10, 40, 40))
    assert np.array_equal(one_image(tmp_path, mask, "background\nship")[0].mask, mask)


def test_colours_without_a_table_each_become_a_class(tmp_path):
    result = one_image(tmp_path, COLOURS[blocks((1, 0, 0, 30, 30), (2, 40, 40, 42, 42))])
    assert result.classes.names == ["background", "colour 800000", "colour 0000c8"]


@pytest.mark.parametrize(
    ("image", "mask", "void"),
    [
        ("images/0001.jpg", "masks/0001m.png", 4),
        ("val/images/yt_05_00010.jpg", "val/semantic_masks/yt_05_00010.png", 255),
    ],
)
def test_mastr_and_lars_are_recognised(tmp_path, image, mask, void):
    result = convert(
        tmp_path, {image: None, mask: np.where(MASK == 2, void, MASK).astype(np.uint8), "imus/0001.png": MASK}
    )
    assert (len(result), result.classes.names) == (1, ["obstacle", "water", "sky"])
    assert np.array_equal(result[0].mask, np.where(MASK == 2, 255, MASK))


def test_a_preset_is_not_assumed_for_masks_that_only_share_its_names(tmp_path):
    result = convert(tmp_path, {"images/0001.jpg": None, "masks/0001m.png": blocks((255, 10, 10, 40, 40))})
    assert result.classes.names == ["background", "foreground"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"masks/a.png": MASK * 3, "classes.txt": "\n".join(NAMES)}, "values that no class has: 3, 6"),
        ({"masks/a.png": COLOURS[MASK + 1], "classes.txt": TABLE}, "(64, 0, 0) fills a region"),
        ({"masks/a.png": COLOURS[MASK], "classes.txt": "\n".join(NAMES)}, "name,r,g,b"),
        ({"masks/a.png": COLOURS[MASK], "classes.txt": TABLE + "tug,0,0,200"}, "the same colour"),
        ({"masks/a.jpg": encoded(MASK, "JPEG"), "classes.txt": "\n".join(NAMES)}, "JPEG"),
        ({"masks/a.png": MASK, "labels.csv": "file,scene\na.jpg,sea\nb.jpg,port"}, "columns"),
        ({"masks/a.png": MASK[:20]}, "for a 64×20 image"),
        ({"masks/b.png": MASK}, "no one image named 'b'"),
        ({"masks/a.png": MASK, "labels/a.png": MASK}, "could be its mask"),
    ],
)
def test_masks_that_cannot_be_trusted_are_named(tmp_path, files, cause):
    assert cause in refusal(tmp_path, {"images/a.jpg": None, **files})


def test_lists_do_not_move_images_that_only_share_a_name(tmp_path):
    files = {
        f"{split}/{kind}": content
        for split in ("train", "val")
        for kind, content in (("images/1.jpg", None), ("masks/1.png", MASK))
    }
    result = convert(tmp_path, files | {"train.txt": "1", "val.txt": "1"})
    assert result.splits == {"train_1": "train", "val_1": "val"}
