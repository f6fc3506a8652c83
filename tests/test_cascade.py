"""The cascade on bad input, damaged files and threads."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data

import dam_nbdev as dam
from dam_nbdev.core.container import SHIPPED, read_model, restore
from dam_nbdev.core.metrics import nme
from dam_nbdev.core.threads import thread_map
from dam_nbdev.stages.training import PLANS

PHOTO, BOX = data.astronaut(), (178, 70, 272, 168)


@pytest.fixture(scope="module")
def model():
    return dam.load()


@pytest.mark.parametrize(
    ("image", "start", "message"),
    [
        ("absent.jpg", {}, "absent.jpg cannot be read"),
        (np.zeros((0, 5)), {}, "empty"),
        (np.full((50, 50), np.nan), {}, "NaN"),
        (PHOTO, {"box": (5, 5, 5, 50)}, "no area"),
        (PHOTO, {"box": (5, 5, np.nan, 50)}, "NaN"),
        (PHOTO, {"shape": np.zeros((68, 2))}, "two distinct points"),
        (PHOTO, {"shape": np.eye(2)}, "2 points, but the model has 68"),
        (PHOTO, {"box": BOX, "stages": 0}, "from 1 to 6"),
        (PHOTO, {"box": BOX, "stages": 2.0}, "whole number"),
    ],
)
def test_bad_input_is_named(model, image, start, message):
    with pytest.raises(dam.InputError, match=message):
        model.align(image, **start)


@pytest.mark.parametrize(
    "box",
    [
        (9000, 9000, 9100, 9100),
        (-1e9, -1e9, 1e9, 1e9),
        (-1e9, 5, -1e9 + 1, 6),
        (200, 100, 200 + 1e-9, 100 + 1e-9),
        (200, 100, 203, 103),
        (0, 100, 1e6, 101),
    ],
)
def test_a_start_with_nothing_to_see_gets_no_confidence(model, box):
    fit = model.align(PHOTO, box=box)
    assert fit.confidence < 0.1 and np.isfinite(fit.landmarks).all() and np.isfinite(fit.point_error).all()


@pytest.mark.parametrize("size", [(1, 1), (1, 300), (3, 2), (200, 200)])
@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_picture_gets_no_confidence(model, size, level):
    assert model.align(np.full(size, level, np.uint8)).confidence < 0.1


def test_random_landmarks_get_no_confidence(model):
    rng = np.random.default_rng(0)
    for spread in 10.0 ** np.arange(-3, 8):
        assert model.assess(PHOTO, rng.normal(200, spread, (68, 2))).confidence < 0.1


@pytest.mark.parametrize("zoom", [0.3, 0.7, 2.5, 9])
def test_the_size_of_a_face_hardly_matters(model, zoom):
    from PIL import Image

    picture = Image.fromarray(PHOTO[:300, 100:400]).resize((round(300 * zoom),) * 2, Image.Resampling.LANCZOS)
    fit = model.align(picture, box=np.subtract(BOX, (100, 0, 100, 0)) * zoom)
    assert nme((fit.landmarks + 0.5) / zoom - 0.5 + (100, 0), model.align(PHOTO, box=BOX).landmarks) < 3.5


def test_a_turned_face_is_found_from_its_landmarks(model):
    upright = model.align(PHOTO, box=BOX).landmarks
    start = (upright + 2) * -1 + 511
    assert nme(511 - model.align(PHOTO[::-1, ::-1], shape=start).landmarks, upright) < 1.5


def test_threads_share_a_model(model):
    boxes = [np.add(BOX, shift) for shift in range(-60, 60, 3)]
    together = thread_map(lambda box: model.align(PHOTO, box=box).landmarks, boxes)
    assert_array_equal(together, [model.align(PHOTO, box=box).landmarks for box in boxes])


def test_the_path_runs_from_the_start_to_the_fit(model):
    fit = model.align(PHOTO, box=BOX, path=True)
    assert_allclose(fit.path[0], model.starts.from_box(BOX)[0])
    assert_allclose(fit.path[-1], model.align(PHOTO, box=BOX).landmarks)
    assert len(fit.path) == model.n_stages + 1


def arrays_in(node):
    for key, item in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(item, np.ndarray):
            yield node, key
        elif isinstance(item, dict | list):
            yield from arrays_in(item)


def test_a_stage_with_any_array_cut_short_or_out_of_range_is_refused():
    content = read_model(SHIPPED / "cascade.dam")[2]
    content["learned"].update({part: content["learned"][part][-2:] for part in ("stages", "judges")})
    tried = 0
    for holder, key in list(arrays_in(content["learned"]["stages"][-1])):
        whole = holder[key]
        damaged = [whole[..., :-1], *([whole + 5000] if whole.dtype in (np.int32, np.uint16) else [])]
        for holder[key] in damaged:
            with pytest.raises(dam.InputError, match="inconsistent"):
                restore(dam.Cascade, content, "model.dam")
            tried += 1
        holder[key] = whole
    assert tried > 20 and restore(dam.Cascade, content, "model.dam").n_stages == 2


def test_training_is_repeatable_and_replaces_the_old_stages(model, tmp_path):
    faces, settings = (
        dam.synthetic_faces(12),
        {"effort": 0.005, "hidden": 8, "plans": PLANS[:2], "bend": 1.0, "progress": False},
    )
    used = copy.copy(model)
    used.align(PHOTO, box=BOX)
    vars(used).update(settings)
    used.fit(faces).save(tmp_path / "used.dam")
    dam.Cascade(**settings).fit(faces).save(tmp_path / "new.dam")
    assert (tmp_path / "used.dam").read_bytes() == (tmp_path / "new.dam").read_bytes()
    assert used.n_stages == 2 and model.n_stages == 6
