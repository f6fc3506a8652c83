"""Writing label files: what a format can hold comes back, the rest is named, and nothing is overwritten."""

import csv
import io
import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from label_files import SEEDED, SHAPE, picture, saved, table
from numpy.testing import assert_allclose, assert_equal

from dam_nbdev import Face, InputError, Scheme, load_dataset, save_dataset, synthetic_faces
from dam_nbdev.formats.catalogue import FORMATS
from dam_nbdev.formats.labels import Label


@pytest.mark.parametrize("format", FORMATS)
@SEEDED
@given(
    names=st.lists(st.text("aB2_ é翼,;'\"&<=#-.", min_size=1, max_size=5), min_size=1, max_size=4),
    n_points=st.integers(1, 12),
    seed=st.integers(0, 2**16),
)
def test_what_is_written_reads_back(tmp_path_factory, format, names, n_points, seed):
    root, rng, faces = tmp_path_factory.mktemp(format), np.random.default_rng(seed), []
    for name in names:
        name = name.replace("<", "(").replace('"', "(") if format == "imglab" else name  # dlib cannot read these
        image = root / rng.choice(["one", "two"]) / (name.replace(".", "x.") + rng.choice([".png", ".JPG"]))
        for _ in range(rng.integers(1, 3)):
            shape = rng.uniform(0, 59, (98 if format == "wflw" else n_points, 2))
            shape[1:][rng.random(len(shape) - 1) < 0.2] = np.nan
            box = np.r_[rng.uniform(-5, 20, 2), rng.uniform(25, 70, 2)]
            if format == "imglab":
                shape, box = shape.round(), box.round()
            keep_box = format == "wflw" or (format != "tps" and rng.random() < 0.7)
            faces.append(Face(picture(image), shape, box if keep_box else None))
    save_dataset(faces, root / "out" / "labels", format)

    def contents(faces):
        rows = [(face.name, *np.nan_to_num(face.landmarks, nan=-99).ravel(), *(face.box or [0] * 4)) for face in faces]
        return sorted((name, *np.round(numbers, 5)) for name, *numbers in rows)

    back = load_dataset(root / "out" / "labels")
    for got, expected in zip(contents(back), contents(faces), strict=True):
        assert got[0] == expected[0]
        assert_allclose(got[1:], expected[1:], atol=2e-5)
    assert len({face.path for face in back}) == len({face.path for face in faces})


SCHEME = Scheme(98, ["tip", *(f"p{at}" for at in range(97))], [[0, 1, 2, 0]], [[95, 96, 97]])
EXTRAS = {
    "id": "spec A",
    "scale": 0.0125,
    "comment": "male",
    "confidence": 0.25,
    "outlines": [[[10, 10], [20, 20]]],
    "hidden": [1],
    "label": "wing",
    "attributes": {"sex": "f"},
    "segmentation": [[1, 2, 3, 4, 5, 6]],
    "occlusion": 1,
}
NAMES, LINES, CURVES = "the names of the points", "the lines between points", "which points lie on curves"
FRACTIONS, UNLABELLED = "fractions of a pixel", "blank.png"
EVERYTHING = {*EXTRAS, NAMES, LINES, CURVES, FRACTIONS, UNLABELLED, "boxes"}
HOLDS = {
    "pts": {FRACTIONS, "boxes"},
    "asf": {FRACTIONS, "boxes", LINES},
    "ljson": {FRACTIONS, "boxes", NAMES, LINES, UNLABELLED},
    "imglab": {"boxes", NAMES, UNLABELLED, "label", "confidence"},
    "tps": {FRACTIONS, CURVES, UNLABELLED, "id", "scale", "comment", "confidence", "outlines"},
    "wflw": {FRACTIONS, "boxes", "occlusion"},
    "coco": EVERYTHING,
    "csv": EVERYTHING - {LINES},
    "tsv": EVERYTHING - {LINES},
}


def held(faces, shape):
    """Which of the things that were first written `faces` still has."""
    (face,), scheme = faces, faces.scheme
    assert_allclose(face.landmarks, shape, atol=0.5)
    kept = {key: face.extras.get(key) in (value, str(value)) for key, value in EXTRAS.items()}
    kept |= {NAMES: scheme.names == SCHEME.names, LINES: scheme.lines == SCHEME.lines}
    kept |= {CURVES: scheme.curves == SCHEME.curves, "boxes": face.box == (1, 2, 70, 50)}
    kept[FRACTIONS] = np.allclose(face.landmarks, shape, equal_nan=True)
    kept[UNLABELLED] = [own.name for own in faces.unlabelled.values()] == [UNLABELLED]
    return {what for what, is_kept in kept.items() if is_kept}


@pytest.mark.parametrize("first", FORMATS)
def test_every_pair_of_formats_keeps_a_thing_or_names_it(tmp_path, caplog, first):
    shape = np.random.default_rng(0).uniform(0, 59, (98, 2))
    shape[5] = np.nan
    wing = Face(picture(tmp_path / "a.png"), shape, (1, 2, 70, 50), extras=EXTRAS, scheme=SCHEME)

    def convert(faces, format, folder, present):
        caplog.clear()
        save_dataset(faces, tmp_path / folder / "labels", format)
        assert len(caplog.messages) <= 1
        message = "".join(caplog.messages).partition("cannot hold them: ")[2]
        named = {what for what in present if re.search(rf"\b{what}\b(?! of the unlabelled)", message)}
        back = load_dataset(tmp_path / folder / "labels")
        assert held(back, shape) == present & HOLDS[format] == present - named, format
        return back

    start = convert([wing, Face(picture(tmp_path / UNLABELLED), shape * np.nan)], first, "start", EVERYTHING)
    for boxes in tmp_path.rglob("boxes.csv"):  # beside the picture, it would give any format its boxes
        boxes.unlink()
    for second in FORMATS:
        convert(start, second, second, HOLDS[first])


@pytest.mark.parametrize("format", sorted(FORMATS.keys() - {"wflw"}))
def test_plain_faces_lose_nothing(tmp_path, caplog, format):
    faces = [Face(face.image, face.landmarks.round()) for face in synthetic_faces(2)]
    save_dataset(faces, tmp_path / "labels", format)
    assert not caplog.text and load_dataset(tmp_path / "labels").scheme.noun == "face"


def test_tps_comes_back_through_a_table(tmp_path):
    text = "LM=1\n29 10\nCURVES=1\nPOINTS=2\n15 32\n-1 -1\nOUTLINES=1\nPOINTS=2\n10 10\n20 20\n"
    text += "IMAGE=a.png\nID=007\nSCALE=0.0125\nCOMMENT=male; confidence 2e-05\nVARIABLES=Sex=m\n"
    save_dataset(table(tmp_path, text, ".tps"), tmp_path / "between.csv")
    save_dataset(load_dataset(tmp_path / "between.csv"), tmp_path / "again.tps")
    assert (tmp_path / "again.tps").read_text() == text


def test_a_tables_id_and_scale_reach_tps(tmp_path):
    save_dataset(table(tmp_path, "image;a_x;a_y;b_x;b_y;ID;Scale\na.png;1;2;3;4;A1;0,0125"), tmp_path / "out.tps")
    assert (tmp_path / "out.tps").read_text().endswith("ID=A1\nSCALE=0.0125\n")


def test_geomorph_finds_the_id_before_a_name_that_holds_its_letters(tmp_path):
    save_dataset([Face(picture(tmp_path / "VID_7.png"), SHAPE, extras={"id": "A1"})], tmp_path / "out.tps")
    assert (tmp_path / "out.tps").read_text().endswith("ID=A1\nIMAGE=VID_7.png\n")


def test_coco_comes_back_whole(tmp_path, caplog):
    images = [{"id": 100 + at, "file_name": f"{at}.png", "width": 100, "height": 60, "license": 3} for at in range(4)]
    wing = {"category_id": 7, "bbox": [1, 2, 60, 50], "area": 77, "iscrowd": 0}
    annotations = [
        wing | {"id": 11, "image_id": 100, "keypoints": [1, 2, 2, 3, 4, 1], "num_keypoints": 2, "attributes": {"a": 1}},
        wing | {"id": 9, "image_id": 100, "keypoints": [1, 2, 0.9, 3, 4, 0], "num_keypoints": 1, "segmentation": [[1]]},
        wing | {"id": 12, "image_id": 101, "keypoints": [], "num_keypoints": 0},
        wing | {"id": 13, "image_id": 101, "iscrowd": 1},
        wing | {"id": 14, "image_id": 102, "category_id": 2},
    ]
    categories = [{"id": 2, "name": "ruler"}, {"id": 7, "name": "wing", "keypoints": ["p", "q"], "skeleton": [[1, 2]]}]
    whole = {"info": {"year": 1}, "licenses": [{"id": 3}], "categories": categories, "images": images}
    whole["annotations"] = annotations
    for image in images[:3]:
        picture(tmp_path / image["file_name"])
    wings = table(tmp_path, json.dumps(whole), ".json")
    assert len(wings) == 2 and wings.scheme == Scheme(2, ["p", "q"], [[0, 1]], noun="wing")
    save_dataset(wings, tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == whole and "Left out" not in caplog.text

    save_dataset(wings + [wings[0].replace(image=tmp_path / "a.png")], tmp_path / "joined.json")
    joined = json.loads((tmp_path / "joined.json").read_text())
    assert [(own["id"], own["image_id"]) for own in joined["annotations"]] == [(11, 100), (9, 100), (1, 1)]
    save_dataset(wings, tmp_path / "wings.csv")
    assert "coco's own fields" in caplog.text


def test_two_categories_keep_their_own_skeletons(tmp_path):
    categories = [
        {"id": at, "name": name, "keypoints": ["p", "q", "r"], "skeleton": [[1, at]]}
        for at, name in ((2, "cat"), (3, "dog"))
    ]
    annotations = [{"image_id": 1, "category_id": at, "keypoints": [5, 6, 2] * 3} for at in (2, 3)]
    whole = {"images": [{"id": 1, "file_name": "a.png"}], "categories": categories, "annotations": annotations}
    pets = table(tmp_path, json.dumps(whole), ".json")
    save_dataset(pets, tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text())["categories"] == categories
    assert pets.scheme.noun == "object"


def test_imglab_keeps_ignored_boxes_and_attributes(tmp_path):
    sides = 'top="1" left="1" width="9" height="9"'
    kept = ["<name>Pets</name>", f'<box {sides} difficult="1" pose="2">', f'<box {sides} ignore="1">']
    text = f"<dataset>{kept[0]}<images><image file='a.png'>{kept[1]}<part name='1' x='5' y='6'/></box>"
    text += f"{kept[2]}<part name='1' x='7' y='8'/></box></image></images></dataset>"
    save_dataset(table(tmp_path, text, ".xml"), tmp_path / "again.xml")
    assert all(part in (tmp_path / "again.xml").read_text() for part in [*kept, '<part name="01" x="7" y="8"/>'])


def test_ljson_reads_the_main_group_and_keeps_the_others(tmp_path):
    pupils = {"labels": [], "landmarks": {"points": [[7, 8], [9, 9]]}}
    sets = [{"label": "eyes", "mask": [0, 1]}, {"label": "nose", "mask": [2]}]
    main = {"labels": sets, "landmarks": {"points": [[1, 2], [3, 4], [5, 6]], "connectivity": [[0, 1]]}}
    whole = {"version": 3, "groups": {"pupils": pupils, "main": main}}
    picture(tmp_path / "a.png").with_suffix(".ljson").write_text(json.dumps(whole))
    faces = load_dataset(tmp_path)
    assert faces.landmarks.tolist() == [[[2, 1], [4, 3], [6, 5]]] and faces.scheme.lines == ((0, 1),)
    save_dataset(faces, tmp_path / "out", "ljson")
    assert json.loads((tmp_path / "out" / "a.ljson").read_text()) == whole


@pytest.mark.parametrize("format", ["csv", "imglab", "ljson", "coco"])
@pytest.mark.parametrize("names", [["1", "2", "3"], ["S", "N", "n"], ["=tip", "a, b", "R&D"], ["LM1", "LM2", "LM10"]])
def test_names_of_points_come_back(tmp_path, format, names):
    shape = SHAPE.round()
    shape[1] = np.nan
    save_dataset([Face(picture(tmp_path / "a.png"), shape, scheme=Scheme(3, names))], tmp_path / "labels", format)
    back = load_dataset(tmp_path / "labels")
    assert list(back.scheme.names) == names and np.array_equal(back.landmarks[0], shape, equal_nan=True)


@settings(SEEDED, max_examples=100)
@given(st.text("a1 =+-@'\",;\t\n[]#é", max_size=6))
def test_text_in_a_table_comes_back(text):
    written = FORMATS["csv"].write([Label("a.png", SHAPE, extras={"note": text})])
    assert str(next(FORMATS["csv"].read(written)).extras["note"]) == text
    assert text.startswith("-1") or not [*csv.reader(io.StringIO(written))][1][-1].startswith(tuple("=+-@\t"))


def test_no_earlier_face_stays_beside_a_picture(tmp_path):
    faces = [Face(picture(tmp_path / "a.png"), SHAPE + at, (1, 2, 70, 50 + at)) for at in range(2)]
    save_dataset(faces, tmp_path, "pts")
    with pytest.raises(InputError, match="would be replaced"):
        save_dataset(faces[:1], tmp_path, "pts")
    save_dataset(faces[1:], tmp_path, "pts", overwrite=True)
    assert_equal(load_dataset(tmp_path).landmarks, [SHAPE + 1])


def test_labels_in_the_way_stop_everything(tmp_path):
    faces = load_dataset(saved(tmp_path, "pts")[0])
    (tmp_path / "a.pts").unlink()
    moved = [face.replace(landmarks=face.landmarks + 1) for face in faces]
    with pytest.raises(InputError, match="b.pts would be replaced"):
        save_dataset(moved, tmp_path, "pts")
    assert not (tmp_path / "a.pts").exists()
    save_dataset(moved, tmp_path, "pts", overwrite=True)
    assert_equal(load_dataset(tmp_path).landmarks, faces.landmarks + 1)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path, _ = saved(tmp_path, "csv")
    before = path.read_bytes()
    with pytest.raises(InputError, match="holds 98 points"):
        save_dataset(load_dataset(path), path, "wflw")
    assert path.read_bytes() == before


def test_no_cell_is_a_formula(tmp_path):
    face = Face(picture(tmp_path / "=1+1.png"), SHAPE, extras={"@note": "=A1", "offset": -3})
    save_dataset([face], tmp_path / "labels.csv")
    header, row = (tmp_path / "labels.csv").read_text().splitlines()
    assert header.endswith(",'@note,offset") and row == "./=1+1.png,10.5,20,30,40.25,50,5,'=A1,-3"
    assert load_dataset(tmp_path)[0].extras == {"@note": "=A1", "offset": "-3"}


@pytest.mark.parametrize(
    "arguments",
    [
        "labels.csv labels.csv",
        "labels.csv link.csv",
        "labels.csv a.png --to csv",
        "labels.csv boxes.csv",
        ". . --to pts",
    ],
)
def test_no_input_is_an_output_of_convert(tmp_path, monkeypatch, run, arguments):
    saved(tmp_path, "csv"), saved(tmp_path, "pts")
    (tmp_path / "link.csv").symlink_to("labels.csv")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    monkeypatch.chdir(tmp_path)
    status, _, message = run("convert", *arguments.split(), "--overwrite")
    assert status == 1 and " input" in message
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
