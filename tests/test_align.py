"""`dam.align` and `dam align`, as a user meets them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import dam_nbdev as dam
from dam_nbdev.apps.photos import sample_photo
from dam_nbdev.augment.corruptions import occlude

PORTRAIT = Image.open(sample_photo()).crop((100, 0, 356, 256))
PIXELS = np.array(PORTRAIT)
GREY = np.array(PORTRAIT.convert("L"))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def records(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture
def album(tmp_path, monkeypatch):
    """The working folder, with two photos of one name, a blank one and a stray file in `album`."""
    monkeypatch.chdir(tmp_path)
    Path("album/été").mkdir(parents=True)
    PORTRAIT.save("album/a.jpg")
    Image.fromarray(np.hstack([PIXELS, PIXELS[:, ::-1]])).save("album/été/a.jpg")
    Image.new("L", (80, 60)).save("album/blank.PNG")
    Path("album/notes.txt").write_text("stray")
    return Path("album")


@pytest.mark.parametrize(
    "image",
    [
        GREY,
        GREY[..., None],
        GREY.astype(np.uint16) * 16,
        GREY.astype(np.uint16) * 257,
        PIXELS / 255,
        PIXELS.astype(np.float32),
        np.asfortranarray(PIXELS),
        PIXELS.repeat(2, axis=1)[:, ::2],
        PORTRAIT.convert("RGBA"),
        PORTRAIT.convert("LA"),
        PORTRAIT.convert("CMYK"),
    ],
    ids=range(11),
)
def test_the_same_picture_gives_the_same_landmarks(image):
    (fit,) = dam.align(image)
    assert_allclose(fit.landmarks, dam.align(PIXELS)[0].landmarks, atol=0.5)


def test_rotated_jpeg_and_heic_are_read_upright(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    PORTRAIT.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.jpg", exif=exif, quality=95)
    pillow_heif.from_pillow(PORTRAIT).save(tmp_path / "b.HEIC", quality=80, enc_params={"preset": "ultrafast"})
    for outcome in dam.align_many(tmp_path):
        assert_allclose(outcome.fits[0].landmarks, dam.align(PIXELS)[0].landmarks, atol=1.5)
    assert outcome.image.name == "b.HEIC"


@pytest.mark.parametrize("side", [68, 160, 4000])
def test_faces_of_any_size_are_found(side):
    (fit,) = dam.align(PORTRAIT.convert("L").resize((side, side), Image.Resampling.BILINEAR))
    assert np.abs((fit.landmarks + 0.5) * 256 / side - 0.5 - dam.align(PIXELS)[0].landmarks).mean() < 2


@pytest.mark.parametrize("box", [(78, 75, 172, 180), (100, 0, 256, 256), (0, 0, 256, 160)])
def test_a_face_may_fill_the_picture_or_leave_it(box):
    assert len(dam.align(PORTRAIT.crop(box))) == 1


def test_the_smallest_faces_are_found_on_request():
    tiny = np.pad(np.array(PORTRAIT.convert("L").resize((36, 36), Image.Resampling.LANCZOS)), 60, mode="edge")
    assert len(dam.align(tiny, min_face=12)) == 1 and dam.align(tiny, min_face=48) == []


@pytest.mark.parametrize("quarters", [0, 1, 2, 3])
def test_a_photo_may_lie_any_way_up(run, tmp_path, quarters):
    Image.fromarray(np.rot90(PIXELS, quarters)).save(tmp_path / "a.png")
    (record,) = records(run("align", tmp_path / "a.png", "--any-way-up")[1])
    upright = (np.array(record["landmarks"]) @ [1, 1j] - 127.5 - 127.5j) * 1j**quarters + 127.5 + 127.5j
    assert np.abs(upright - dam.align(PIXELS)[0].landmarks @ [1, 1j]).mean() < 1.5


@pytest.mark.parametrize("period", [1, 2, 3, 5, 8])
def test_fine_patterns_hold_no_face(period):
    rows, columns = np.indices((480, 640)) // period
    noise = np.random.default_rng(0).integers(0, 2, (480, 640))[rows, columns]
    for pattern in (rows + columns) % 2, rows % 2, rows % 2 * (columns % 2), noise:
        assert dam.align((255 * pattern).astype(np.uint8)) == []


def test_a_dithered_portrait_is_one_face():
    assert len(dam.align(Image.open(sample_photo()).convert("1"))) == 1


def test_a_masked_face_is_found():
    shape, rng = dam.align(PIXELS)[0].landmarks, np.random.default_rng(0)
    for _ in range(5):
        (fit,) = dam.align(occlude(PIXELS, shape, 0.6, rng, "mask").pixels)
        assert fit.presence > 0.5 and np.abs(fit.landmarks - shape)[36:48].mean() < 4


def test_a_face_at_the_far_end_of_a_panorama():
    (fit,) = dam.align(np.hstack([np.zeros((256, 40_000), np.uint8), GREY]), min_face=40)
    assert np.abs(fit.landmarks - (40_000, 0) - dam.align(GREY)[0].landmarks).mean() < 1.5


def test_align_does_not_depend_on_earlier_calls():
    first = dam.align(PIXELS)[0].landmarks
    dam.Tracker().update(PIXELS[:, ::-1])
    assert_array_equal(dam.align(PIXELS)[0].landmarks, first)


@pytest.mark.parametrize(
    ("image", "settings", "message"),
    [
        (np.full((60, 60), np.nan), {}, "NaN"),
        (np.zeros((0, 5)), {}, "empty"),
        ("absent.jpg", {}, "absent.jpg cannot be read"),
        (PIXELS, {"boxes": [(5, 5, 5, 9)]}, "no area"),
        (PIXELS, {"boxes": (5, 5, 50, 90)}, "four numbers"),
        (PIXELS, {"min_face": np.nan}, "min_face"),
        (PIXELS, {"max_faces": 0}, "max_faces"),
    ],
    ids=range(7),
)
def test_bad_input_is_explained(image, settings, message):
    with pytest.raises(dam.InputError, match=message):
        dam.align(image, **settings)


def test_the_bundled_photo_with_an_overlay(run, album):
    status, out, err = run("align", "--overlay", "face.png")
    (record,) = records(out)
    assert status == 0 and "Eileen Collins" in err
    assert list(record) == ["image", "landmarks", "confidence", "presence", "point_error", "box", "visible", "pose"]
    assert_allclose(record["landmarks"], dam.align(sample_photo())[0].landmarks, atol=1e-3)
    x, y = np.rint(record["landmarks"][30]).astype(int).tolist()
    assert Image.open("face.png").getpixel((x, y))[0] < 120 < Image.open(sample_photo()).getpixel((x, y))[0]


def test_one_bad_file_costs_one_message(run, album):
    Path("album/cut.jpg").write_bytes(Path("album/a.jpg").read_bytes()[:900])
    status, out, err = run("align", album, "absent.jpg", "album/a.jpg", "--quiet")
    assert status == 1 and [record["image"] for record in records(out)] == ["album/a.jpg"] + ["album/été/a.jpg"] * 2
    assert [line.split()[1] for line in err.splitlines()] == ["album/cut.jpg", "absent.jpg"]


def test_pictures_of_one_name_do_not_collide_or_come_back_as_photos(run, album):
    for _ in range(2):
        assert len(records(run("align", album, "--overlay", album, "--crops", "out", "--frontal", "out")[1])) == 3
    assert len(list(album.rglob("*.overlay.jpg"))) == 3
    assert len(list(Path("out").rglob("*.png"))) == 6 and Image.open("out/été/a.jpg.crop2.png").size == (112, 112)


def test_crops_are_those_of_the_last_run(run, album):
    job = ["align", album, "--crops", "out", "-o", "faces.jsonl"]
    assert run(*job)[0] == 0
    first = contents(Path("out"))
    Path("out/a.jpg.crop1.png").unlink()
    assert run(*job)[0] == 0 and contents(Path("out")) == first
    assert "left from another run" in run(*job[:4], "--max-faces", 1)[2] and contents(Path("out")) == first
    PORTRAIT.rotate(5).save("album/été/a.jpg")
    assert run(*job)[0] == 0 and [path.name for path in Path("out/été").iterdir()] == ["a.jpg.crop1.png"]


def test_a_photo_under_two_spellings_is_done_once(run, album):
    Path("link").symlink_to(album)
    assert len(records(run("align", album, "link", "link/a.jpg", "album/été/../a.jpg")[1])) == 3


def test_a_name_is_no_formula(run, album):
    PORTRAIT.save("=1+1.jpg")
    assert run("align", "=1+1.jpg", "-o", "faces.csv")[0] == 0
    assert Path("faces.csv").read_text().splitlines()[1].startswith("./=1+1.jpg,")


@pytest.mark.parametrize("output", [["labels.xml"], ["labels.tps"], ["labels.json"], ["labels", "--format", "pts"]])
def test_label_files(run, album, output):
    printed = records(run("align", album)[1])
    assert run("align", album, "-o", *output)[0] == 0
    assert_allclose(dam.load_dataset(output[0]).landmarks, [record["landmarks"] for record in printed], atol=0.51)


def test_given_boxes_keep_their_order(run, album):
    Path("boxes.csv").write_text("image,x_min,y_min,x_max,y_max\nalbum/a.jpg,0,0,40,40\nalbum/a.jpg,75,70,175,175\n")
    from_table = run("align", "album/a.jpg", "--boxes", "boxes.csv")[1]
    assert from_table == run("align", "album/a.jpg", "--box", "0,0,40,40", "--box", "75,70,175,175")[1]
    assert [record["confidence"] > 0.5 for record in records(from_table)] == [False, True]
    run("align", "album/a.jpg", "--boxes", "boxes.csv", "--min-confidence", 0.5, "-o", "faces.csv")
    assert [face.box for face in dam.load_dataset("faces.csv")] == [(75, 70, 175, 175)]


def test_another_scheme_starts_from_the_picture_or_the_faces(run, album):
    faces = [face.replace(landmarks=face.landmarks[[36, 45, 30, 48, 54]], box=None) for face in dam.synthetic_faces(30)]
    model = dam.Cascade(effort=0.03, progress=False).fit(faces)
    model.save("five.dam")
    found = records(run("align", album, "--model", "five.dam")[1])
    assert len(found) == 3 and "pose" not in found[0]
    assert_allclose(found[0]["landmarks"], model.align("album/a.jpg").landmarks, atol=1e-3)
    found = records(run("align", album, "--model", "five.dam", "--find-faces")[1])
    assert [record["image"] for record in found] == ["album/a.jpg"] + ["album/été/a.jpg"] * 2
    assert "68-point" in run("align", album, "--model", "five.dam", "--crops", "out")[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("album -o mine.jsonl", "exists"),
        ("album -o mine.xml", "exists"),
        ("album --format pts", "needs --output"),
        ("album -o out.doc", "no format"),
        ("album --overlay one.jpg", "takes a folder"),
        ("album/a.jpg --overlay album/a.jpg", "also an input"),
        ("album/a.jpg -o album/../album/a.jpg --format jsonl --overwrite", "also an input"),
        ("album -o link.jsonl --overwrite", "also an input"),
        ("album/a.jpg --overlay link.jpg --overwrite", "also an input"),
        ("album/a.jpg -o new.jpg --format jsonl --overlay new.jpg", "two outputs"),
        ("album --boxes others.csv -o others.csv --overwrite", "also an input"),
        ("album/a.jpg --overlay album/été/a.jpg", "exists"),
        ("absent -o mine.jsonl --overwrite", "absent cannot be read"),
        ("absent -o mine.xml --overwrite", "absent cannot be read"),
        ("album --boxes others.csv", "names none of the photos"),
        ("album --boxes fractions.csv", "fractions"),
        ("album --box 0.1,0.1,0.9,0.9", "fractions"),
        ("album --box 1,2,3", "four numbers"),
        ("album --boxes mine.xml", "mine.xml"),
        ("album --model mine.xml", "not a dam_nbdev model"),
        ("album --jobs 0", "at least 1"),
        ("empty", "no photo"),
    ],
)
def test_refusals(run, album, arguments, message):
    Path("empty").mkdir()
    for name in "mine.jsonl", "mine.xml":
        Path(name).write_text("my labels")
    Path("link.jsonl").symlink_to("album/a.jpg")
    Path("link.jpg").hardlink_to("album/a.jpg")
    Path("others.csv").write_text("image,x_min,y_min,x_max,y_max\nb.jpg,10,10,90,90\n")
    Path("fractions.csv").write_text("image,x_min,y_min,x_max,y_max\nalbum/a.jpg,0.1,0.1,0.9,0.9\n")
    before = contents(Path())
    status, out, err = run("align", *arguments.split())
    assert (status, out) == (1, "") and message in err
    assert contents(Path()) == before


def test_one_photo_loads_no_heavy_library(album):
    script = "import sys\nfrom dam_nbdev.apps.cli import main\ntry: main(['align'])\nfinally: print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "numba" in loaded and not {"matplotlib", "sklearn", "skimage", "tqdm", "av", "dask"} & set(loaded)


def test_the_first_run_says_so_and_needs_no_writable_package(tmp_path):
    package = shutil.copytree(dam.__path__[0], tmp_path / "dam_nbdev", ignore=shutil.ignore_patterns("__pycache__"))
    for marker in package.rglob("__init__.py"):
        (marker.parent / "__pycache__").touch()  # a file in the cache's place stops even the superuser
    env = os.environ | {"PYTHONPATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache"), "NUMBA_CACHE_DIR": ""}
    command = [sys.executable, "-c", "from dam_nbdev.apps.cli import main; main(['align'])"]
    first, second = (subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True) for _ in range(2))
    assert "Compiling" in first.stderr and "Compiling" not in second.stderr
    assert len(records(first.stdout)) == len(records(second.stdout)) == 1
