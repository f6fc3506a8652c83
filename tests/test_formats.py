"""Reading label files: as people save them, of other formats, and damaged."""

import os
import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from label_files import SEEDED, SHAPE, picture, saved, table
from numpy.testing import assert_allclose, assert_equal

from dam_nbdev import InputError, load_dataset, save_dataset
from dam_nbdev.formats.catalogue import FORMATS
from dam_nbdev.formats.labels import decode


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
        (".json", '{"file_name":' + "[" * 100_000, "not laid out"),
        (".json", "", "is empty"),
        (".json", '// mine\n{"images": [{"file_name": "a.png"}]}', "line 1: it is not valid JSON"),
        (".csv", "me,me,scorer\nnose,nose,bodyparts\nx,y,coords\n1,2,a.png", "must start with their titles"),
        (".csv", "scorer,a,a\nindividuals,b,c\nbodyparts,d,d\ncoords,x,y\na.png,1,2", "of b lack an x or a y"),
        (".txt", "Dear Sir", "not a label file"),
        (".json", '{"name": "x"}', "not a label file"),
        (".csv", "image,x0,y0,x1,y1,x_min,y_min,x_max,y_max\na.png,9,8,7,6,.1,.1,.9,.9", "fractions from 0 to 1"),
        (".csv", "image,x0,y0,x1,y1\na.png,,,,", "holds no landmarks. Unlabelled: a.png"),
        (".tps", "LM=1\n1 2\nIMAGE=a.png\nLM=1\n1 2\nID=a", "line 4: it names no image"),
        (".doc", "Dear Sir", "not a label file"),
    ],
    ids=lambda value: value[:30],
)
def test_errors_name_the_cause(tmp_path, suffix, text, message):
    with pytest.raises(InputError, match=f"(?s)labels{suffix}.*{message}"):
        table(tmp_path, text, suffix)


FOREIGN = [
    ("YOLO", ".txt", "0 0.5 0.5 0.2 0.3" + " 0.41 0.42 2" * 68),
    ("YOLO", ".txt", "0 0.5 0.5 0.2 0.3\n1 0.4 0.5 0.2 0.3\n"),
    ("labelme", ".json", '{"version": "5.4", "flags": {}, "shapes": [{"points": [[1, 2]]}], "imagePath": "a.png"}'),
    ("CVAT XML", ".xml", "<annotations><image name='a.png'><points points='1,2;3,4'/></image></annotations>"),
    ("Pascal VOC", ".xml", "<annotation><filename>a.png</filename></annotation>"),
    ("VIA", ".json", '{"a.png1": {"filename": "a.png", "regions": [{"shape_attributes": {"cx": 1, "cy": 2}}]}}'),
    ("VIA", ".csv", 'filename,region_id,region_shape_attributes\na.png,0,"{""x"":1,""y"":2}"'),
    ("Label Studio", ".json", '[{"annotations": [{"result": [{"from_name": "kp", "value": {"x": 1, "y": 2}}]}]}]'),
    ("COCO results", ".json", '[{"image_id": 1, "keypoints": [1, 2, 2], "score": 0.5}]'),
    ("SLEAP", ".slp", "\x89HDF\r\n\x1a\n"),
    ("Excel", ".xlsx", "PK\x03\x04\x14\x00xl/workbook.xml"),
    ("Excel", ".csv", "\xd0\xcf\x11\xe0\xa1\xb1"),
    ("NTS", ".nts", '" wings\n1 2L 4 0 DIM=2\na b\n1 2 3 4\n5 6 7 8\n'),
    ("Morphologika", ".txt", "[individuals]\n2\n[landmarks]\n3\n[dimensions]\n2\n"),
    ("3D Slicer", ".fcsv", "# Markups fiducial file version = 4.11\n# columns = id,x,y,z,ow\n1,2,3,4,0\n"),
]


@pytest.mark.parametrize("name, suffix, content", FOREIGN, ids=[f"{name}{suffix}" for name, suffix, _ in FOREIGN])
def test_a_foreign_format_is_told_by_name(tmp_path, name, suffix, content):
    file = picture(tmp_path / "a.png").with_suffix(suffix)
    file.write_bytes(content.encode("latin-1"))
    for arguments in ([file], [tmp_path], [file, "wflw"]):
        with pytest.raises(InputError, match=f"a{suffix} cannot be read: it is [^.]*{name}"):
            load_dataset(*arguments)


@pytest.mark.parametrize(
    "titles, cells",
    [
        ("bbox_x,bbox_y,bbox_w,bbox_h", "5,6,60,40"),
        ("Box X,Box Y,Box Width,Box Height", "5,6,60,40"),
        ("x,y,w,h", "5,6,60,40"),
        ("bbox_x1,bbox_y1,bbox_x2,bbox_y2", "5,6,65,46"),
        ("face_xmin,face_ymin,face_xmax,face_ymax", "5,6,65,46"),
        ("left,top,right,bottom", "5,6,65,46"),
    ],
)
def test_a_box_beside_the_points_is_no_point(tmp_path, titles, cells):
    (face,) = table(tmp_path, f"image,{titles},x1,y1,x2,y2,x3,y3\na.png,{cells},10.5,20,30,40.25,50,5")
    assert (face.landmarks.tolist(), face.box) == (SHAPE.tolist(), (5, 6, 65, 46))


@pytest.mark.parametrize("path", ["labeled-data,day,a.png", "labeled-data/day/a.png", r"labeled-data\day\a.png"])
@pytest.mark.parametrize(
    "pictures, labels", [("labeled-data/day", "labeled-data/day"), ("labeled-data/day", ""), ("", "")]
)
def test_deeplabcut_animals_are_separate_objects(tmp_path, path, pictures, labels):
    frame, gap = picture(tmp_path / pictures / "a.png"), "," * path.count(",")
    (tmp_path / labels / "CollectedData.csv").write_text(
        f"scorer{gap}{',me' * 12}\nindividuals{gap}{',one' * 4}{',two' * 4}{',absent' * 4}\n"
        f"bodyparts{gap}{',nose,nose,tail,tail' * 3}\ncoords{gap}{',x,y' * 6}\n{path},1,2,3,4,5,6,7,8,,,,\n"
    )
    animals = load_dataset(tmp_path)
    assert animals.landmarks.tolist() == [[[1, 2], [3, 4]], [[5, 6], [7, 8]]] and animals.scheme.names == (
        "nose",
        "tail",
    )
    assert [(animal.path.resolve(), animal.extras["individual"]) for animal in animals] == [
        (frame, "one"),
        (frame, "two"),
    ]


@pytest.mark.parametrize(
    "suffix, text",
    [
        (".tps", "LM=0\nIMAGE=b.png\nLM=2\n10 50\n50 10\nIMAGE=a.png\nLM=0\nIMAGE=gone.png"),
        (".tps", "LM=2\n0 0\n0 0\nSCALE=0\nID=b.png\nLM=2\n10 50\n50 10\nID=a.png\nLM=2\nNA NA\nNA NA\nID=gone.png"),
        (".csv", "image,x0,y0,x1,y1\nb.png,0,0,0,0\na.png,10,10,50,50\ngone.png"),
    ],
)
def test_unlabelled_specimens_are_named_and_keep_their_places(tmp_path, caplog, suffix, text):
    picture(tmp_path / "b.png")
    faces = table(tmp_path, text, suffix)
    assert faces.landmarks.tolist() == [[[10, 10], [50, 50]]] and "Unlabelled" in caplog.text
    assert "b.png, gone.png" in caplog.text and "a.png" not in caplog.text
    save_dataset(faces, tmp_path / "again.tps")
    lines = (tmp_path / "again.tps").read_text().splitlines()
    assert [line for line in lines if "IMAGE" in line] == ["IMAGE=b.png", "IMAGE=a.png", "IMAGE=gone.png"]
    assert lines[:3] == ["LM=2", "-1 -1", "-1 -1"] and "SCALE=0.0" not in lines


def test_points_of_other_names_or_curves_are_not_mixed(tmp_path):
    split = "LM=0\nCURVES=2\nPOINTS={}\n{}POINTS={}\n{}IMAGE=a.png\n".format
    with pytest.raises(InputError, match=r"has curves of \[2, 1\] points, and most have curves of \[1, 2\]"):
        table(tmp_path, split(1, "1 2\n", 2, "3 4\n" * 2) * 2 + split(2, "1 2\n" * 2, 1, "3 4\n"), ".tps")
    for name, titles in (("a", "eye_x,eye_y,fin_x,fin_y"), ("b", "tip_x,tip_y,base_x,base_y")):
        picture(tmp_path / f"{name}.png").with_suffix(".csv").write_text(f"image,{titles}\n{name}.png,1,2,3,4")
    with pytest.raises(InputError, match="b.png has the points tip, base, and most have the points eye, fin"):
        load_dataset(tmp_path, "csv")


def test_bad_faces_are_named_when_skipped(tmp_path, caplog):
    path, _ = saved(tmp_path, "tps")
    (tmp_path / "a.png").unlink()
    assert [face.name for face in load_dataset(path, skip_bad=True)] == ["b.png"]
    assert "a.png" in caplog.text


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


@pytest.mark.skipif("DAM_DATA" not in os.environ, reason="needs the real data")
@pytest.mark.parametrize(
    "name, shape, first_point",
    [
        ("300w/test", (554, 68, 2), (50.23, 95.97)),
        ("imm", (240, 58, 2), (0.35763609 * 640, 0.64077979 * 480)),
        ("muct", (3025, 76, 2), (100.25, 173.75)),
        ("wings", (58, 12, 2), (290, 480 - 108)),
        ("scenes/testing_with_face_landmarks.xml", (25, 68, 2), (277, 194)),
        ("mouse", (116, 4, 2), (21.521, 265.428)),
    ],
)
def test_real_files(tmp_path, name, shape, first_point):
    faces = load_dataset(Path(os.environ["DAM_DATA"]) / name)
    assert faces.landmarks.shape == shape
    assert_allclose(faces[0].landmarks[0], first_point)
    for format in ("tps", "coco", "csv"):
        save_dataset(faces, tmp_path / "labels", format)
        assert_allclose(load_dataset(tmp_path / "labels").landmarks, faces.landmarks, atol=1e-8)
