"""From a folder of labelled pictures to a model, a report, a review and other formats, on the command line."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from specimens import specimens

import dam_nbdev as dam
from dam_nbdev.apps.video import VideoFrame, writing_video

QUICK = ["--set", "effort=0.03", "--quiet"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab é")
    dam.save_dataset(specimens(30), folder / "train" / "wings.tps")
    dam.save_dataset(specimens(8, seed=1), folder / "test" / "wings.tps")
    return folder


def test_train_evaluate_and_align(run, folder, tmp_path):
    status, out, _ = run("train", folder / "train", "-o", tmp_path / "wings.dam", *QUICK)
    assert status == 0 and float(re.fullmatch(r"Held-out error: NME ([\d.]+).*\n", out)[1]) < 3

    report = tmp_path / "report.html"
    status, out, _ = run("evaluate", folder / "test", "--model", tmp_path / "wings.dam", "--report", report)
    expected = dam.evaluate(dam.load(tmp_path / "wings.dam"), dam.load_dataset(folder / "test"))
    assert status == 0 and json.loads(out) == pytest.approx(expected.summary, abs=1e-4) and expected.nme < 3
    assert re.search(r"<figcaption><b>(.*?)</b>", report.read_text())[1] == expected.faces[expected.worst(1)[0]].name

    new = tmp_path / "new.tps"
    assert run("align", folder / "test" / "wings_images", "--model", tmp_path / "wings.dam", "-o", new)[0] == 0
    assert_allclose(dam.load_dataset(new).landmarks, [fit.landmarks for fit in expected.fits], atol=0.02)


def test_the_scheme_reaches_every_output_and_a_blank_is_no_specimen(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["S", "N", "=A", "B", "<i>", "Go"]
    dam.save_dataset(dam.Dataset(specimens(30), dam.Scheme(6, names=names)), "named.csv")
    assert "unseen kites" in run("train", "named.csv", "-o", "named.dam", "--noun", "kite", *QUICK)[1]
    trained = Path("named.dam").read_bytes()
    assert run("train", "named.csv", "-o", "named.dam", *QUICK)[0] == 1 and Path("named.dam").read_bytes() == trained
    Path("new").mkdir()
    Image.fromarray(picture := specimens(1, seed=1)[0].image).save("new/a.png")
    Image.new("L", (96, 96), 120).save("new/blank.png")
    with writing_video("clip.mkv", 20) as write:
        write(VideoFrame(0, np.dstack([picture] * 3)))

    for output in "new.csv", "new.tps", "new.json", "new.xml", "new.pts":
        status, _, err = run("align", "new", "-m", "named.dam", "-o", output)
        assert status == 0 and "blank.png: no kite is seen" in err and "a.png:" not in err
        assert [(face.name, face.box) for face in dam.load_dataset(output)] == [("a.png", None)]
    assert run("track", "clip.mkv", "-m", "named.dam", "-o", "track.csv")[0] == 0
    given, aligned, tracked = (Path(f"{stem}.csv").read_text().split("\n")[0] for stem in ("named", "new", "track"))
    assert given.startswith("image,S_x,S_y,") and aligned.startswith(given) and given.removeprefix("image") in tracked
    assert "30 kites" in run("evaluate", "named.csv", "-m", "named.dam", "--report", "report.html")[2]
    page = Path("report.html").read_text()
    assert "<td>Go</td>" in page and "Every kite" in page and "<i>" not in page


def test_a_curve_stays_a_curve(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dam.save_dataset(dam.Dataset(specimens(20), dam.Scheme(6, curves=[[3, 4, 5]])), "wings.tps")
    assert run("train", "wings.tps", "-o", "wings.dam", *QUICK)[0] == 0
    assert run("align", "wings_images", "-m", "wings.dam", "-o", "new.tps")[0] == 0
    assert re.findall(r"(?:LM|CURVES|POINTS)=\d+", Path("new.tps").read_text()) == ["LM=3", "CURVES=1", "POINTS=3"] * 20


def test_cross_validation_of_another_method(run, folder):
    status, out, _ = run("evaluate", folder / "train", "--folds", 2, "--method", "aam", "--mirror", "none", "-q")
    assert status == 0 and json.loads(out)["faces"] == 30 and json.loads(out)["median_nme"] < 5


def test_review(run, tmp_path, monkeypatch):
    faces = specimens(41)
    faces[7].landmarks[2] += (0, 8)
    faces[20].landmarks[:] = np.nan
    dam.save_dataset(faces, tmp_path / "review.csv")
    monkeypatch.chdir(tmp_path)
    status, _, err = run("review", "review.csv", *QUICK)
    assert status == 1 and "review.csv is also an input" in err

    status, out, err = run("review", "review.csv", "-o", "found", "--top", 4, *QUICK)
    with (tmp_path / "found" / "review.csv").open() as table:
        rows = list(csv.DictReader(table))
    assert status == 0 and out.startswith("specimen_07.png") and "specimen_20.png" in err
    assert len(rows) == 40 and (rows[0]["face"], rows[0]["finding"]) == ("7", "check point 2")
    assert (tmp_path / "found" / "review.html").read_text().count("<figure>") == 4


def test_convert_through_every_format(run, folder, tmp_path):
    path = folder / "test"
    for name, *format in ["a.csv"], ["b.json"], ["c", "--to", "pts"], ["d.tsv"], ["e.asf"], ["f.ljson"], ["g.tps"]:
        assert run("convert", path, path := tmp_path / name, *format)[0] == 0
    assert_allclose(dam.load_dataset(path).landmarks, dam.load_dataset(folder / "test").landmarks, atol=1e-6)
    assert "rounded" in run("convert", path, tmp_path / "h.xml")[2]
    assert run("convert", path, tmp_path / "h.xml")[0] == 1
    assert run("convert", path, tmp_path / "h.xml", "--overwrite")[0] == 0


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("train nowhere -o a.dam", "nowhere does not exist"),
        ("train train -o train/wings.tps --overwrite", "also an input"),
        ("train train -o test/wings.tps", "add --overwrite"),
        ("evaluate test --report test/wings_images/specimen_00.png --overwrite", "also an input"),
        ("evaluate test --model a.dam --report a.dam --overwrite", "also an input"),
        ("train train -o train", "is a folder"),
        ("train train -o a.dam --method magic", "Choose from cascade"),
        ("train train -o a.dam --mirror 0:9", "points are 0 to 5"),
        ("train train -o a.dam --mirror yes", "give 'auto'"),
        ("train train -o a.dam --set colour=red", "with a name from"),
        ("train train -o a.dam --set effort=much", "effort takes"),
        ("evaluate test", "have 6 points, the model 68"),
        ("evaluate test --model train/wings.tps", "wings.tps"),
        ("evaluate test --folds 2", "would train on 4 objects"),
        ("evaluate test --method bam", "apply to --folds"),
        ("review test -o a.tps", "ends in .html"),
        ("convert test out.docx", "no format '.docx'"),
        ("convert test out", "no suffix"),
        ("convert test/wings_images out.csv", "holds no label files"),
    ],
)
def test_mistakes_get_one_clear_message(run, folder, monkeypatch, arguments, message):
    monkeypatch.chdir(folder)
    status, out, err = run(*arguments.split())
    assert (status, out) == (1, "") and message in err.splitlines()[-1]
