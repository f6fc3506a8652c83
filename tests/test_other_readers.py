"""What we write opens in each format's own tool. `DAM_MENPO` names a Python that has menpo."""

import json
import os
import subprocess

import numpy as np
import pytest
from label_files import SHAPE, picture, turned_picture
from numpy.testing import assert_allclose, assert_equal

from dam_nbdev import Face, InputError, Scheme, load_dataset, save_dataset
from dam_nbdev.formats.catalogue import FORMATS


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


def test_dlib_finds_the_pictures_and_the_points_on_them(tmp_path):
    dlib = pytest.importorskip("dlib")
    names, scheme = ["R&D.jpg", "it's.jpg", 'a "b".jpg'], Scheme(3, ["tip", "base", "never seen"])
    faces = []
    for name, orientation in zip(names, (6, 3, 1), strict=True):
        photo = Face(turned_picture(tmp_path / name, orientation), np.full((3, 2), np.nan), scheme=scheme)
        photo.landmarks[:2] = np.unravel_index(photo.image.argmax(), photo.image.shape)[::-1], (5, 5)
        faces.append(photo.replace(extras={"label": "<a> & b", "confidence": 2e-5, "pose": "left", "gender": "?"}))
    save_dataset([*faces, Face(picture(tmp_path / "blank.png"), np.full((3, 2), np.nan))], tmp_path / "ours.xml")
    *images, blank = dlib.image_dataset_metadata.load_image_dataset_metadata(str(tmp_path / "ours.xml")).images
    assert [image.filename for image in images] == names and not len(blank.boxes)
    for image in images:
        (box,), pixels = image.boxes, dlib.load_grayscale_image(str(tmp_path / image.filename))
        _, tip = next(iter(box.parts.items()))
        assert pixels[tip.y, tip.x] > 200 and (box.label, box.detection_score) == ("<a> & b", 2e-5)
    with pytest.raises(InputError, match="dlib cannot read the name 'a<b.png'"):
        save_dataset([Face(picture(tmp_path / "a<b.png"), SHAPE)], tmp_path / "ours.xml")


@pytest.mark.parametrize("suffix, separator", [(".csv", ","), (".tsv", "\t")])
def test_pandas_agrees_on_tables(tmp_path, suffix, separator):
    pandas = pytest.importorskip("pandas")
    extras = {"note": 'a, "b"\nc', "confidence": 0.5, "mask": [[1, 2]]}
    wing = Face(picture(tmp_path / "aile é.png"), SHAPE, extras=extras, scheme=Scheme(3, ["S", "N", "Or"]))
    save_dataset([wing, wing.replace(landmarks=SHAPE * np.nan)], tmp_path / f"ours{suffix}")
    frame = pandas.read_csv(tmp_path / f"ours{suffix}", sep=separator)
    assert frame.loc[0, ["image", "N_y", "note", "confidence"]].tolist() == ["aile é.png", 40.25, extras["note"], 0.5]
    assert frame.filter(regex="_[xy]$").loc[1].isna().all()
    frame.to_csv(tmp_path / f"theirs{suffix}", sep=separator)
    (back,) = load_dataset(tmp_path / f"theirs{suffix}")
    assert (back.landmarks.tolist(), back.scheme, back.extras["mask"]) == (SHAPE.tolist(), wing.scheme, [[1, 2]])


IN_MENPO = """
import json, pathlib, sys
import menpo.io
seen = {}
for photo in pathlib.Path(sys.argv[1]).glob("*/a.png"):
    file = photo.with_suffix("." + photo.parent.name.split()[0])
    (shape,) = menpo.io.import_landmark_file(file, asset=menpo.io.import_image(photo)).values()
    seen[photo.parent.name] = [shape.points.tolist(), getattr(shape, "labels", None), getattr(shape, "n_edges", None)]
    menpo.io.export_landmark_file(shape, photo.with_name("theirs.ljson"))
print(json.dumps(seen))
"""


@pytest.mark.skipif("DAM_MENPO" not in os.environ, reason="needs a Python with menpo")
def test_menpo_agrees_on_pts_asf_and_ljson(tmp_path):
    shape, named = np.vstack([SHAPE, [np.nan, np.nan]]), Scheme(4, ["d", "c", "b", "a"], [[0, 1, 2, 0]])
    cases = {
        f"{format} {bool(scheme)}": (format, scheme) for format in ("pts", "asf", "ljson") for scheme in (None, named)
    }
    for folder, (format, scheme) in cases.items():
        save_dataset([Face(picture(tmp_path / folder / "a.png"), shape, scheme=scheme)], tmp_path / folder, format)
    command = [os.environ["DAM_MENPO"], "-I", "-c", IN_MENPO, tmp_path]
    seen = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    for folder in cases:
        assert_allclose(seen[folder][0], shape[:, ::-1], atol=1e-6)
        theirs = next(FORMATS["ljson"].read((tmp_path / folder / "theirs.ljson").read_text()))
        assert_allclose(theirs.points, shape, atol=1e-6)
    assert seen["ljson True"][1:] == [["d", "c", "b", "a"], 3] and seen["ljson False"][1:] == [["all"], 0]
