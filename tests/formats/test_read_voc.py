import numpy as np
import pytest
from PIL import Image
from source_files import Converted, blocks, convert, encoded, frame_of, refusal, voc

from maritime_data.dataset.classes import voc_colour

PALETTE = [voc_colour(index) for index in range(256)]


def one_image(folder, xml, files=None, **options):
    return convert(folder, {"JPEGImages/a.jpg": None, "Annotations/a.xml": xml, **(files or {})}, **options)


def test_real_masks_keep_their_indices(shared_data, tmp_path):
    result = Converted(shared_data / "voc", tmp_path / "out")
    sample, instances = (
        result["2007_000063"],
        np.array(Image.open(shared_data / "voc/SegmentationObject/2007_000063.png")),
    )
    assert np.array_equal(sample.mask, Image.open(shared_data / "voc/SegmentationClass/2007_000063.png"))
    assert [(item.label, item.attributes["truncated"]) for item in sample.objects] == [
        ("dog", False),
        ("chair", True),
    ]
    assert all(np.array_equal(frame_of(sample, item), instances == item.id) for item in sample.objects)
    assert [item.label for item in result["2011_003353"].objects] == ["person"]  # and not its parts
    assert (result["2011_003353"].labels, len(result.source.labelled), result.source.name) == (
        "boxes",
        20,
        "voc",
    )


def test_real_boats_keep_their_splits_and_boxes(shared_data, tmp_path):
    result = Converted(shared_data / "boats", tmp_path / "out", images="link")
    assert (result.summary.splits, result.summary.objects) == ({"train": 534, "val": 99}, 738)
    assert result["2019-08-18_13-38-10"].objects[0].box == (17, 188, 40, 197)


@pytest.mark.parametrize(
    ("corners", "box"),
    [
        ((5, 6, 10, 12), (4, 5, 10, 12)),
        (("5.0", " 6 ", 10.5, "11,5"), (4, 5, 11, 12)),
        ((10, 12, 5, 6), (4, 5, 10, 12)),
        ((0, 0, 99, 99), (0, 0, 64, 48)),
        ((5, 5, 5, 5), (4, 4, 5, 5)),
    ],
)
def test_boxes_are_one_based_inclusive_and_ignore(tmp_path, corners, box):
    result = one_image(tmp_path, voc(("ore carrier", *corners), size=(0, 0)))
    assert [(item.label, item.box, item.mask) for item in result[0].objects] == [("ore carrier", box, None)]
    assert np.array_equal(result[0].mask, blocks((255, *box)))


def test_a_set_that_only_shares_a_name_with_voc_does_not_claim_all_its_classes(tmp_path):
    result = one_image(tmp_path, voc(("boat", 1, 1, 5, 5)))
    assert (result.classes["boat"].id, result.source.labelled) == (4, ("boat",))


def test_split_lists_as_people_keep_them(tmp_path):
    files = {f"JPEGImages/{name}.jpg": None for name in "abcd"} | {
        f"Annotations/{n}.xml": voc() for n in "abcd"
    }
    lists = {"train": "\ufeffa\r\n\r\nb\r\n", "val": "b.jpg\n", "trainval": "a\nb\n", "test": "c \n"}
    lists |= {"boat_val": "a -1\n", "train_val": "a 1\n", "train_test": "a 1\n"}
    result = convert(tmp_path, files | {f"ImageSets/Main/{name}.txt": text for name, text in lists.items()})
    assert result.splits == {"a": "train", "b": "val", "c": "test", "d": "train"}
    assert (result.counted("several splits"), result.counted("in no split")) == (1, 1)


def test_two_years_keep_their_own_lists(tmp_path):
    files = {}
    for year, split in (("VOC2007", "val"), ("VOC2012", "train")):
        files |= {f"{year}/JPEGImages/a.jpg": None, f"{year}/Annotations/a.xml": voc()}
        files[f"{year}/ImageSets/Main/{split}.txt"] = "a\n"
    assert convert(tmp_path, files).splits == {"VOC2007_a": "val", "VOC2012_a": "train"}


def test_object_masks_match_their_xml_in_any_order(tmp_path):
    odd_palette = PALETTE[::-1]
    masks = {
        "SegmentationClass/a.png": encoded(
            blocks((15, 0, 0, 9, 9), (4, 20, 20, 30, 30)), palette=odd_palette
        ),
        "SegmentationObject/a.png": encoded(blocks((1, 0, 0, 9, 9), (2, 20, 20, 30, 30)), palette=PALETTE),
    }
    sample = one_image(
        tmp_path, voc(("boat", 21, 21, 30, 30), ("person", 1, 1, 9, 9), ("cat", 41, 1, 50, 5)), masks
    )[0]
    assert [(item.label, item.area, item.origin) for item in sample.objects] == [
        ("boat", 100, "bitmap"),
        ("person", 81, "bitmap"),
        ("cat", 50, None),
    ]
    assert np.array_equal(sample.mask, blocks((15, 0, 0, 9, 9), (4, 20, 20, 30, 30), (255, 40, 0, 50, 5)))


def test_a_class_mask_alone_stays_exact_and_fills_lone_boxes(tmp_path):
    mask = blocks((4, 2, 2, 8, 8), (15, 20, 20, 40, 30))
    xml = voc(("boat", 1, 1, 10, 10), ("person", 19, 19, 32, 32), ("person", 28, 19, 42, 32))
    sample = one_image(tmp_path, xml, {"SegmentationClassAug/a.png": mask})[0]
    assert [item.origin for item in sample.objects] == ["component", None, None]
    assert np.array_equal(sample.mask, mask)


def test_cvat_colour_masks_use_their_labelmap(tmp_path):
    files = {
        "labelmap.txt": "# label:rgb\nbackground:0,0,0::\nbuoy:250,50,83::\nship:128,0,0::\n",
        "JPEGImages/a.jpg": None,
        "SegmentationClass/a.png": blocks(((128, 0, 0), 0, 0, 9, 9), base=(0, 0, 0)),
    }
    result = convert(tmp_path, files)
    assert np.array_equal(result[0].mask, blocks((result.classes["ship"].id, 0, 0, 9, 9)))


def test_black_and_white_masks_in_this_layout_are_not_void(tmp_path):
    result = one_image(
        tmp_path, voc(("oil", 1, 1, 9, 9)), {"SegmentationClass/a.png": blocks((255, 0, 0, 9, 9))}
    )
    assert (result.classes[1].name, result[0].objects[0].area) == ("oil", 81)


@pytest.mark.parametrize("save", [lambda mask: mask, lambda mask: np.array(PALETTE, np.uint8)[mask]])
def test_masks_with_their_own_numbering_are_named_by_their_boxes(tmp_path, save):
    mask = save(blocks((2, 0, 0, 30, 30), (1, 5, 5, 9, 9)))
    xml = voc(("boat", 1, 1, 30, 30), ("person", 6, 6, 9, 9))
    result = one_image(tmp_path, xml, {"SegmentationClass/a.png": mask})
    assert [result.classes[result[0].mask[at, at]].name for at in (0, 6)] == ["boat", "person"]


def test_the_seaships_preset_fixes_the_table(tmp_path):
    result = one_image(tmp_path, voc(("fishing boat", 1, 1, 5, 5)), preset="seaships")
    assert (len(result.classes), result.classes["fishing boat"].id) == (7, 5)


def test_xml_beside_its_image_in_its_declared_encoding(tmp_path):
    xml = '<?xml version="1.0" encoding="GBK"?>' + voc(
        ("船", 1, 1, 5, 5), extra="<filename>old.jpg</filename>"
    )
    assert convert(tmp_path, {"a.png": None, "a.xml": xml.encode("gbk")})[0].objects[0].label == "船"


@pytest.mark.parametrize(
    ("xml", "cause"),
    [
        (voc(("ship", 1, 1, "nan", 5)), "object 1, <xmax>"),
        (voc(("ship", 1, 1, "1,234", 5)), "'1,234' is not a plain number"),
        (voc(("", 1, 1, 5, 5)), "no <name>"),
        (voc(size=(100, 100)), "for a 100×100 image"),
        (voc()[:-3], "not valid XML"),
        ('<!DOCTYPE a [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]>' + voc(("&b;", 1, 1, 5, 5)), "entities"),
    ],
)
def test_bad_xml_is_named(tmp_path, xml, cause):
    assert cause in refusal(tmp_path, {"JPEGImages/a.jpg": None, "Annotations/a.xml": xml})
