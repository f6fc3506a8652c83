"""Each label finds its own picture, and lies on it the right way up."""

import json

import pytest
from label_files import SHAPE, picture, saved, table, turned_picture
from PIL import Image

from dam_nbdev import Face, InputError, load_dataset, save_dataset


def test_pictures_in_another_folder(tmp_path):
    path, _ = saved(tmp_path / "photos", "coco")
    moved = path.rename(tmp_path / "labels.json")
    with pytest.raises(InputError, match="--images"):
        load_dataset(moved)
    assert len(load_dataset(moved, images=tmp_path / "photos")) == 2


def test_two_label_files_of_the_same_pictures_are_ambiguous(tmp_path):
    saved(tmp_path, "tps"), saved(tmp_path, "csv")
    with pytest.raises(InputError, match="Both .*labels.csv and .*labels.tps"):
        load_dataset(tmp_path)
    assert len(load_dataset(tmp_path, "tps")) == 2


def test_pixels_load_on_demand(tmp_path):
    faces = load_dataset(saved(tmp_path, "pts")[0])
    Image.new("L", (100, 60), 7).save(tmp_path / "a.png")
    assert faces[0].image.max() == 7


def test_tps_measures_from_the_bottom_of_the_upright_picture(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (100, 60)).save(tmp_path / "turned.jpg", exif=exif)
    (face,) = table(tmp_path, "LM=1\n5 10\nIMAGE=turned.jpg\nSCALE=\n", ".tps")
    assert face.landmarks.tolist() == [[5, 90]] and face.extras == {}


@pytest.mark.parametrize(
    "names",
    [
        ["day2/img.png"],
        ["day1/img.png", "day2/img.png"],
        ["C:/lab/day1/img.png", "C:/lab/day2/img.png"],
        ["C:/lab/day3/img.png", "C:/lab/day2/img.png"],
        ["{home}/day2/img.png"],
        ["labeled-data/day1/img.png", "labeled-data/day2/img.png"],
    ],
)
def test_labels_of_a_missing_folder_go_to_no_other_picture(tmp_path, names):
    picture(tmp_path / "img.png"), picture(tmp_path / "day1" / "img.png")
    rows = [f"{name.format(home=tmp_path)},1,2,3,4" for name in names]
    with pytest.raises(InputError, match="the image .*day2/img.png"):
        table(tmp_path, "\n".join(["image,x0,y0,x1,y1", *rows]))


@pytest.mark.parametrize(
    "written, labels, pictures, images",
    [
        ("a.png", "annotations/person_keypoints_default.json", "images/default", None),
        ("a.png", "annotations/person_keypoints_val2017.json", "val2017", None),
        ("images/a.png", "annotations/all.json", "images", None),
        ("data/photos/a.png", "data/all.json", "data/photos", None),
        ("D:\\old\\photos\\a.png", "all.json", "photos", None),
        ("renamed/a.png", "all.json", "photos", "photos"),
    ],
)
def test_usual_layouts(tmp_path, written, labels, pictures, images):
    wanted, file = picture(tmp_path / pictures / "a.png"), tmp_path / labels
    picture(tmp_path / "images" / "other" / "a.png")
    file.parent.mkdir(exist_ok=True)
    annotation = {"image_id": 0, "keypoints": [1, 2, 2, 3, 4, 2]}
    file.write_text(json.dumps({"images": [{"id": 0, "file_name": written}], "annotations": [annotation]}))
    assert load_dataset(tmp_path, images=images and tmp_path / images)[0].path.resolve() == wanted


@pytest.mark.parametrize("format, names", [("pts", ["shot_2", "shot_1", "shot"]), ("asf", ["copy", "first"])])
def test_a_file_whose_picture_is_gone_takes_no_other(tmp_path, format, names):
    save_dataset([Face(picture(tmp_path / f"{name}.png"), SHAPE) for name in names[1:]], tmp_path, format)
    (tmp_path / f"{names[0]}.{format}").write_bytes((tmp_path / f"{names[1]}.{format}").read_bytes())
    with pytest.raises(InputError, match=f"the image {names[0]} is not in"):
        load_dataset(tmp_path)


def test_two_folders_of_files_do_not_share_a_picture(tmp_path):
    picture(tmp_path / "images" / "a.png")
    for day in ("day1", "day2"):
        save_dataset([Face(tmp_path / "images" / "a.png", SHAPE)], tmp_path / day, "pts", copy_images=False)
    with pytest.raises(InputError, match="Both .*day1.* and .*day2"):
        load_dataset(tmp_path)


@pytest.mark.parametrize("format", ["coco", "imglab"])
def test_a_declared_size_must_be_the_pictures(tmp_path, format):
    path, _ = saved(tmp_path, format)
    picture(tmp_path / "b.png", (200, 120))
    with pytest.raises(InputError, match="b.png is declared as 100 × 60 pixels, and is 200 × 120"):
        load_dataset(path)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_dlibs_labels_turn_with_the_picture(tmp_path, orientation):
    turned_picture(tmp_path / "turned.jpg", orientation)
    box = 'top="2" left="1" width="30" height="40"'
    image = '<image file="turned.jpg" width="100" height="60">'
    faces = table(
        tmp_path,
        f'<dataset><images>{image}<box {box}><part name="0" x="10" y="20"/></box></image></images></dataset>',
        ".xml",
    )
    x, y = faces[0].landmarks[0].astype(int)
    assert (
        faces[0].image[y, x] > 200 and faces[0].box[0] < x < faces[0].box[2] and faces[0].box[1] < y < faces[0].box[3]
    )
    save_dataset(faces, tmp_path / "again.xml")
    assert all(part in (tmp_path / "again.xml").read_text() for part in (image, box, 'x="10" y="20"'))
