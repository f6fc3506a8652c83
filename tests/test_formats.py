"""Label files: round trips, files as people save them, other programs' readers, and damaged files."""

import json
import os
import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_equal
from PIL import Image

from dam_nbdev import Face, InputError, load_dataset, save_dataset
from dam_nbdev.apps.datasets import FORMATS
from dam_nbdev.formats.labels import decode

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=15)
SHAPE = np.array([[10.5, 20], [30, 40.25], [50, 5]])


def picture(path, size=(100, 60)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", size).save(path, "PNG")
    return path


def saved(tmp_path, format, name="a.png"):
    """A small dataset in `format`: the path to load, and one of its label files."""
    shape = np.resize(SHAPE, (98 if format == "wflw" else 3, 2))
    faces = [Face(picture(tmp_path / own), shape + at, (1, 2, 70, 50)) for at, own in enumerate([name, "b.png"])]
    kind = FORMATS[format]
    path = tmp_path if kind.per_face else tmp_path / f"labels{kind.suffixes[0]}"
    save_dataset(faces, path, format)
    return path, (tmp_path / name).with_suffix(kind.suffixes[0]) if kind.per_face else path


def table(tmp_path, text, suffix=".csv"):
    picture(tmp_path / "a.png")
    (tmp_path / f"labels{suffix}").write_text(text, encoding="utf-8")
    return load_dataset(tmp_path / f"labels{suffix}")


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


@settings(SEEDED, max_examples=150)
@given(st.text("aZ09 ,._éüñÅçß€", min_size=1, max_size=12), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
def test_accents_survive_every_encoding(name, encoding):
    text = f"image,x0,y0\n{name}.jpg,1,2\n"
    raw = text.encode(encoding)
    if encoding != "cp1252" or "\ufffd" in raw.decode(errors="replace"):  # else it is valid UTF-8 as well
        assert decode(raw) == text


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("encoding, line_end", [("utf-8-sig", "\r\n"), ("utf-16", "\r\n\r\n"), ("cp1252", " \r")])
def test_files_as_people_save_them(tmp_path, format, encoding, line_end):
    path, file = saved(tmp_path, format, "Flügel é 1.JPG")
    clean = load_dataset(path)
    file.write_bytes(("\n" + file.read_text("utf-8-sig") + "\n").replace("\n", line_end).encode(encoding))
    strays = {"notes.txt": "Axes: x, y, z", "._a.pts": "\0\5", "sheet.csv": "id,sex\n1,f", "package.json": "{}"}
    for name, text in strays.items():
        (tmp_path / name).write_text(text)
    again = load_dataset(tmp_path)
    assert_equal(again.landmarks, clean.landmarks)
    assert [(face.path, face.box) for face in again] == [(face.path, face.box) for face in clean]


@pytest.mark.parametrize(
    "text",
    [
        "Name,X1,X2,X3,Y1,Y2,Y3\na,10.5,30,50,20,40.25,5",
        "Wings, x and y, spring\n\nsep=;\nfile;x1;y1;x2;y2;x3;y3\na.png;10,5;20;30;40,25;50;5\n;;;;;;",
        "image\teye_x\teye_y\tfin_x\tfin_y\ttail_x\ttail_y\na.png\t10.5\t20\t30\t40.25\t50\t5",
        '"","specimen","LM1.X","LM1.Y","LM10.X","LM10.Y","LM2.X","LM2.Y"\n"1","A.PNG",10.5,20,50,5,30,40.25',
        "photo, x, y, x, y, x, y, sex\nC:\\old\\a.png, 10.5, 20, 30, 40.25, 50, 5, f",
        ",name,source,x0,y0,x1,y1,x2,y2\n0,Ada,a.png,10.5,20,30,40.25,50,5",
        'id,y_0,x_0,y_1,x_1,y_2,x_2\na.png,20,"10,5","40,25",30,5,50',
        "image,noseX,noseY,lipX,lipY,chinX,chinY,box,INDEX\na.png,10.5,20,30,40.25,50,5,7,1",
    ],
)
def test_tables_of_many_layouts(tmp_path, text):
    assert_equal(table(tmp_path, text)[0].landmarks, SHAPE)


@pytest.mark.parametrize("cell", ["1,234.5", "1.234,5", "1 234,5", "1\xa0234.5", "1'234.5"])
def test_thousands_separators_that_leave_no_doubt(tmp_path, cell):
    assert table(tmp_path, f"image;x0;y0;x1;y1\na.png;1;2;3;{cell}")[0].landmarks[1, 1] == 1234.5


@pytest.mark.parametrize(
    "suffix, text, message",
    [
        (".csv", "a.png,1,2,3,4", "no header"),
        (".csv", "image,x0,y0,x1\na.png,1,2,3", "'x1' has no partner"),
        (".csv", "image,x0,y0,x1,y1\na.png,1,2,3", r"line 2 \(a.png\) has 4 cells"),
        (".csv", "image,x0,y0,x1,y1\na.png,1,5,2,3,4", "has 6 cells"),
        (".csv", "image,x0,y0,x1,y1\na.png,1,2,3,four", "line 2: 'four' is not a number"),
        (".csv", "image;x0;y0;x1;y1\na.png;1.234;2,5;3;4", "decimals or thousands"),
        (".csv", "image,x0,y0,x1,y1\na.png,1,2,3,inf", "a.png must lie within"),
        (".csv", "image,x0,y0,x1,y1\na.png,1,2,3,4\ngone.png,1,2,3,4", "line 3: the image gone.png is not in"),
        (".csv", "image,x0,y0,x1,y1\na.png,.1,.2,.3,.4", "fractions"),
        (".csv", "image,x0,y0,x1,y1\na.png,400,200,300,400", "100% of the landmarks lie outside.*resized"),
        (".csv", "image,x0,y0,x1,y1\na.png,40,-20,30,-40", "sign of y"),
        (".csv", "image,x0,y0,x1,y1\n", "holds no landmarks"),
        (".tps", "LM=1\n1 2\nIMAGE=a.png\n" * 2 + "LM=2\n1 2\n3 4\nIMAGE=a", "a.png has 2 points, and most have 1"),
        (".tps", "LM=2001\n" + "1 2\n" * 2001 + "IMAGE=a.png", "limit of 2,000"),
        (".tps", "LM3=1\n1 2 3\nIMAGE=a.png", "points in space"),
        (".tps", "LM=1\n1 2\n", "names no image"),
        (".xml", "<!DOCTYPE d [<!ENTITY a 'b'>]><dataset><images/>&a;</dataset>", "entities"),
        (".xml", "<dataset><images parts='99999999'/></dataset>", "limit of 2,000"),
        (".json", "[" * 100_000, "not laid out"),
        (".doc", "Dear Sir", "not a label file"),
    ],
    ids=lambda value: value[:30],
)
def test_errors_name_the_cause(tmp_path, suffix, text, message):
    with pytest.raises(InputError, match=f"(?s)labels{suffix}.*{message}"):
        table(tmp_path, text, suffix)


def test_bad_faces_are_named_when_skipped(tmp_path, caplog):
    path, _ = saved(tmp_path, "tps")
    (tmp_path / "a.png").unlink()
    assert [face.name for face in load_dataset(path, skip_bad=True)] == ["b.png"]
    assert "a.png" in caplog.text


@pytest.mark.parametrize("format", FORMATS)
def test_a_face_without_landmarks_never_reads_back_as_points(tmp_path, format, caplog):
    shape = np.resize(SHAPE, (98, 2))
    faces = [Face(picture(tmp_path / "a.png"), shape), Face(picture(tmp_path / "blank.png"), shape * np.nan)]
    save_dataset([face.replace(extras={"confidence": 0.25}) for face in faces], tmp_path / "labels", format)
    caplog.clear()
    (back,) = load_dataset(tmp_path / "labels")
    assert back.name == "a.png" and ("blank" in caplog.text) == FORMATS[format].holds_unlabelled
    if format in ("csv", "tsv", "coco", "tps"):
        assert float(back.extras["confidence"]) == 0.25


def test_no_earlier_face_stays_beside_a_picture(tmp_path):
    faces = [Face(picture(tmp_path / "a.png"), SHAPE + at, (1, 2, 70, 50 + at)) for at in range(2)]
    save_dataset(faces, tmp_path, "pts")
    with pytest.raises(InputError, match="would be replaced"):
        save_dataset(faces[:1], tmp_path, "pts")
    save_dataset(faces[1:], tmp_path, "pts", overwrite=True)
    assert_equal(load_dataset(tmp_path).landmarks, [SHAPE + 1])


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


@pytest.mark.parametrize("format", FORMATS)
def test_damaged_files_are_read_or_refused(tmp_path, format):
    """No mutation gets any other exception out of the reader, or out of the writer of what was read."""
    (path, file), rng = saved(tmp_path, format), random.Random(0)
    original, refused = file.read_bytes(), 0
    splices = [
        b"",
        b"\n",
        b",",
        b" ",
        b'"',
        b"-1",
        b"1e999",
        b"nan",
        b"null",
        b"[]",
        b"{}",
        b"=",
        b"\0",
        b"\xff",
        b"9" * 30,
    ]
    for _ in range(int(os.environ.get("DAM_FUZZ", 120))):
        raw = original
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(raw) + 1)
            splice = rng.choice([*splices, original[rng.randrange(len(original)) :][:20], rng.randbytes(1)])
            raw = raw[:at] + splice + raw[at + rng.choice([0, 1, 1, 2, 5, 40]) :]
        file.write_bytes(raw)
        try:
            save_dataset(load_dataset(path), tmp_path / ".out" / "labels", format, overwrite=True)
        except InputError:
            refused += 1
    assert refused


def test_dlib_agrees_on_imglab(tmp_path):
    datasets = pytest.importorskip("dlib").image_dataset_metadata
    shape = np.arange(24.0).reshape(12, 2)
    shape[3] = np.nan
    faces = [Face(picture(tmp_path / "aile é.png"), shape, (1, 2, 70, 50)), Face(picture(tmp_path / "b.png"), shape)]
    save_dataset(faces, tmp_path / "ours.xml")
    theirs = datasets.load_image_dataset_metadata(str(tmp_path / "ours.xml"))
    (box,) = theirs.images[0].boxes
    assert theirs.images[0].filename == "aile é.png"
    assert (box.rect.left(), box.rect.top(), box.rect.right(), box.rect.bottom()) == (1, 2, 70, 50)
    assert_equal([(point.x, point.y) for _, point in box.parts.items()], np.delete(shape, 3, axis=0))

    datasets.save_image_dataset_metadata(theirs, str(tmp_path / "theirs.xml"))
    back = load_dataset(tmp_path / "theirs.xml")[0]
    assert back.box == (1, 2, 70, 50)
    assert_equal(back.landmarks, np.delete(shape, 3, axis=0))


def test_pycocotools_agrees_on_coco(tmp_path):
    coco, cocoeval = pytest.importorskip("pycocotools.coco"), pytest.importorskip("pycocotools.cocoeval")
    shape = np.vstack([SHAPE, [np.nan, np.nan]])
    save_dataset(
        [Face(picture(tmp_path / "a.png"), shape, (1, 2, 70, 50), extras={"confidence": 0.9})], tmp_path / "a.json"
    )
    truth = coco.COCO(tmp_path / "a.json")
    (annotation,) = truth.loadAnns(truth.getAnnIds())
    assert annotation["keypoints"] == [10.5, 20, 2, 30, 40.25, 2, 50, 5, 2, 0, 0, 0]
    assert annotation["bbox"] == [1, 2, 69, 48] and truth.imgs[annotation["image_id"]]["height"] == 60
    results = truth.loadRes(json.loads((tmp_path / "a.json").read_text())["annotations"])
    scoring = cocoeval.COCOeval(truth, results, "keypoints")
    scoring.params.kpt_oks_sigmas = np.full(4, 0.01)
    scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)


@pytest.mark.skipif("DAM_DATA" not in os.environ, reason="needs the real data")
@pytest.mark.parametrize(
    "name, shape, first_point",
    [
        ("300w/test", (554, 68, 2), (50.23, 95.97)),
        ("imm", (240, 58, 2), (0.35763609 * 640, 0.64077979 * 480)),
        ("muct", (3025, 76, 2), (100.25, 173.75)),
        ("wings", (58, 12, 2), (290, 480 - 108)),
        ("scenes/testing_with_face_landmarks.xml", (25, 68, 2), (277, 194)),
    ],
)
def test_real_files(tmp_path, name, shape, first_point):
    faces = load_dataset(Path(os.environ["DAM_DATA"]) / name)
    assert faces.landmarks.shape == shape
    assert_allclose(faces[0].landmarks[0], first_point)
    for format in ("tps", "coco", "csv"):
        save_dataset(faces, tmp_path / "labels", format)
        assert_allclose(load_dataset(tmp_path / "labels").landmarks, faces.landmarks, atol=1e-8)
