"""BAM, RAM and the AAM as users meet them: odd schemes, bad input, saving and loading."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dam_nbdev as dam
from dam_nbdev.boosting.ascent import Ascent
from dam_nbdev.boosting.model import Stage
from dam_nbdev.core.container import SHIPPED, write_model
from dam_nbdev.core.metrics import nme
from dam_nbdev.fitting.search import Search

FACES, (FACE,) = dam.synthetic_faces(12), dam.synthetic_faces(1, random_state=1)
SMALL = {"stages": (Stage(3, 14, Ascent(0.5, 0.1, max_steps=5)),), "placing": None, "n_learners": 4, "n_candidates": 8}
MODELS = {
    "bam": lambda **changes: dam.BAM(**SMALL | {"n_negatives": 6} | changes),
    "ram": lambda **changes: dam.RAM(**SMALL | {"n_directions": 2} | changes),
    "aam": lambda **changes: dam.AAM(**{"frame_sizes": (14,), "max_steps": 2} | changes),
}
SCHEMES = {
    "three points": lambda shape, at: shape[[36, 45, 8]],
    "a level line": lambda shape, at: np.c_[shape[[0, 30, 16], 0], np.full(3, 50.0)],
    "an upright line": lambda shape, at: np.c_[np.full(3, 50.0), shape[[27, 30, 8], 1]],
    "coinciding points": lambda shape, at: shape[[36, 36, 45, 8, 8]],
    "missing points": lambda shape, at: np.where((np.arange(68) % 12 == at)[:, None], np.nan, shape),
    "one shape for all": lambda shape, at: FACE.landmarks[::9],
}


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("method", MODELS)
def test_any_scheme_trains_and_survives_saving(method, scheme, tmp_path):
    faces = [face.replace(landmarks=SCHEMES[scheme](face.landmarks, at)) for at, face in enumerate(FACES)]
    model = MODELS[method](**{"margin": 0.0} if method == "ram" else {}).fit(faces)
    model.save(tmp_path / "model.dam")
    fit, again = (each.align(FACE.image, box=FACE.box) for each in (model, dam.load(tmp_path / "model.dam")))
    assert np.isfinite(fit.landmarks).all() and np.isfinite(fit.point_error).all() and 0 <= fit.confidence <= 1
    assert_array_equal(again.landmarks, fit.landmarks)
    assert again.confidence == fit.confidence


@pytest.mark.parametrize(
    "changes",
    [
        {"weak": "lda"},
        {"weak": "svm", "penalty": None},
        {"oversampling": "synthesize"},
        {"features": "haar", "n_haar": 50},
    ],
    ids=str,
)
def test_training_repeats_and_heeds_its_settings(changes):
    models = [MODELS["bam"](**own).fit(FACES) for own in (changes, changes, {})]
    first, second, plain = (model.learned.score[0].ensemble for model in models)
    assert_array_equal(first.weights, second.weights)
    assert not np.array_equal(first.weights, plain.weights)


@pytest.mark.parametrize("method", MODELS)
def test_bad_faces_and_starts_are_named(method):
    with pytest.raises(dam.InputError, match="at least 5 faces"):
        MODELS[method]().fit(FACES[:3])
    with pytest.raises(dam.InputError, match="has 10 points"):
        MODELS[method]().fit([*FACES, FACE.replace(landmarks=FACE.landmarks[:10])])
    model = MODELS[method]().fit(FACES[:5])
    for call in (lambda shape: model.align(FACE.image, shape=shape), lambda shape: model.score(FACE.image, shape)):
        with pytest.raises(dam.InputError, match="10 points, but the model has 68"):
            call(FACE.landmarks[:10])


@pytest.mark.parametrize(
    ("method", "changes", "message"),
    [
        ("bam", {"weak": "tree"}, "weak is one of"),
        ("bam", {"n_learners": 0}, "at least 1"),
        ("bam", {"n_candidates": 0}, "at least 1"),
        ("bam", {"stages": ()}, "tuple of dam.Stage"),
        ("bam", {"stages": (Stage(3, 2, Ascent()),)}, "from 8 to 200"),
        ("ram", {"stages": (Stage(3, 20, Ascent(momentum=1)),)}, "momentum below 1"),
        ("ram", {"n_pairs": 99}, "from 1 to 6 pairs"),
        ("ram", {"face_width": 0}, "face_width"),
        ("aam", {"frame_sizes": ()}, "8 to 200"),
    ],
)
def test_bad_settings_are_named(method, changes, message):
    with pytest.raises(dam.InputError, match=message):
        MODELS[method](**changes).fit(FACES)


@pytest.mark.parametrize("method", MODELS)
def test_wild_input_gives_a_finite_answer(method):
    model = MODELS[method]().fit(FACES)
    for image in (FACE.image, np.zeros((1, 1), np.uint8), np.full((60, 3), 255, np.uint8)):
        for shape in (FACE.landmarks * 1e6, FACE.landmarks * 1e-5, FACE.landmarks - 1e8, FACE.landmarks[::-1]):
            fit = model.align(image, shape=shape)
            assert np.isfinite(fit.landmarks).all() and 0 <= fit.confidence <= 1


@pytest.mark.parametrize("name", ["bam", "ram"])
def test_shipped_models_align_and_know_when_they_do_not(name):
    model, faces = dam.load(name), dam.synthetic_faces(20, random_state=2)
    assert (SHIPPED / f"{name}.dam").stat().st_size < 2e6
    assert np.median(dam.evaluate(model, faces).errors) < 6
    right, wrong = ([model.assess(f.image, f.landmarks + shift).confidence for f in faces] for shift in (0, 8))
    assert np.median(right) > 0.7 and np.median(wrong) < 0.3
    assert model.align(np.full((100, 100), 128, np.uint8), box=(20, 20, 80, 80)).confidence < 0.5

    start = FACE.landmarks + 1.5
    fit = model.align(FACE.image, shape=start, path=True)
    assert_allclose(fit.path[[0, -1]], [start, fit.landmarks])
    searched = replace(model, search=Search(evaluations=120, step=0.5)).align(FACE.image, shape=start)
    assert nme(searched.landmarks, FACE.landmarks) < nme(start, FACE.landmarks)


def test_a_file_whose_parts_do_not_fit_is_refused(tmp_path):
    model = dam.load("ram")
    first, *rest = model.learned.score
    outside = first._replace(
        ensemble=first.ensemble._replace(taps=first.ensemble.taps + np.int32(first.frame.inside.size))
    )
    for changes in (
        {"score": (outside, *rest)},
        {"score": tuple(rest)},
        {"placements": model.learned.placements[:, :5]},
    ):
        write_model(tmp_path / "bad.dam", "ram", model.knowing(replace(model.learned, **changes)))
        with pytest.raises(dam.InputError, match="inconsistent"):
            dam.load(tmp_path / "bad.dam")
