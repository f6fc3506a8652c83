"""REAM, RAPID and their baselines as a user meets them: odd schemes, files, and bad settings."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from specimens import KITE, specimens

import dam_nbdev as dam
from dam_nbdev.baselines.clm import CLM
from dam_nbdev.baselines.di_aam import DIAAM
from dam_nbdev.core.container import SHIPPED
from dam_nbdev.trees.ensembles import Ensemble
from dam_nbdev.trees.growing import Growth
from dam_nbdev.trees.stages import ScoreStage

STAGE = ScoreStage(20, 0.15, 6.0, n_parts=3, part_size=0.2, evaluations=120, step=1.5)
QUICK = {"ensemble": Ensemble(12, 6, Growth(8, n_tried=15)), "n_directions": 10, "stages": [STAGE], "box_stage": None}
MAKERS = {
    "ream": lambda **changes: dam.REAM(**QUICK | changes),
    "pct": lambda: dam.REAM(features="pct", **QUICK),
    "rapid": lambda **changes: dam.RAPID(**QUICK | {"n_judged": 300, "max_distance": 4} | changes),
    "di-aam": lambda: DIAAM(n_iterations=2, n_rounds=30, n_features=200, n_samples=600),
    "clm": lambda: CLM(patch_size=7, n_samples=400, windows=(9, 5), n_steps=2),
}
SCHEMES = {
    "in a line": {"mean": [-20, 3, 20]},
    "coinciding": {"mean": [*KITE[:3], KITE[0]]},
    "missing": {"missing": 0.3},
    "any rotation": {"turn": np.pi},
}


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("method", MAKERS)
def test_any_scheme_trains_and_improves_a_start(method, scheme):
    model, errors = MAKERS[method]().fit(specimens(10, **SCHEMES[scheme])), []
    for face in specimens(5, **SCHEMES[scheme], seed=1):
        fit = model.align(face.image, shape=face.landmarks + (1.5, -1.5))
        assert np.isfinite(fit.landmarks).all() and 0 <= fit.confidence <= 1
        errors.append(np.nanmean(np.linalg.norm(fit.landmarks - face.landmarks, axis=1)))
    assert np.median(errors) < 0.8 * np.hypot(1.5, 1.5)


@pytest.mark.parametrize("method", MAKERS)
def test_training_repeats_and_survives_a_file(method, tmp_path):
    faces = specimens(10)
    model = MAKERS[method]().fit(faces)
    model.save(tmp_path / "first.dam")
    MAKERS[method]().fit(faces).save(tmp_path / "second.dam")
    assert (tmp_path / "first.dam").read_bytes() == (tmp_path / "second.dam").read_bytes()
    loaded = dam.load(tmp_path / "first.dam")
    assert_array_equal(loaded.align(faces[0].image).landmarks, model.align(faces[0].image).landmarks)


def test_the_weights_are_estimated_and_used():
    faces = specimens(10)
    model = MAKERS["ream"](prior=None, edge_weight=None, stages=[replace(STAGE, evaluations=24)]).fit(faces)

    def fitted(**changes):
        return replace(model, **changes).align(faces[0].image, shape=faces[0].landmarks + 1).landmarks

    prior, edge_weight = model.learned.score.estimates
    assert_array_equal(fitted(), fitted(prior=prior, edge_weight=edge_weight))
    for estimates in (prior, 5.0), (5.0, edge_weight):
        other = replace(model.learned, score=model.learned.score._replace(estimates=estimates))
        assert not np.array_equal(fitted(), fitted(learned=other))


@pytest.mark.parametrize("name", ["roots", "children", "pairs"])
def test_a_file_whose_trees_point_outside_is_refused(name, tmp_path):
    model = MAKERS["rapid"]().fit(specimens(10))
    indices = getattr(model.learned.score.stages[0].trees, name)
    indices.flat[-1] = np.iinfo(indices.dtype).max
    model.save(tmp_path / "damaged.dam")
    with pytest.raises(dam.InputError, match="points outside"):
        dam.load(tmp_path / "damaged.dam")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: dam.RAPID(search="newton"), "not one of"),
        (lambda: dam.RAPID(stages=[]), "one dam.ScoreStage or more"),
        (lambda: dam.RAPID(max_likeness=1.5), "between 0 and 1"),
        (lambda: dam.REAM(prior=float("nan")), "0 or more"),
        (lambda: ScoreStage(frame_size=2), "from 8 to 128"),
        (lambda: Ensemble(0, 0), "at least one tree"),
        (lambda: MAKERS["rapid"](min_correlation=0.999).fit(specimens(10)), "No feature's correlation"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(dam.InputError, match=message):
        make()


@pytest.mark.parametrize("method", ["ream", "rapid"])
def test_the_shipped_model_is_small_and_doubts_nonsense(method):
    assert (SHIPPED / f"{method}.dam").stat().st_size <= 4e6
    model, noise = dam.load(method), np.random.default_rng(0).integers(256, size=(60, 60), dtype=np.uint8)
    for image, box in ((noise, (10, 10, 50, 50)), (noise, (-1e6, 500, -1e5, 1e6)), (noise[:1, :1], (0, 0, 1e-3, 1e-3))):
        fit = model.align(image, box=box)
        assert np.isfinite(fit.landmarks).all() and fit.confidence < 0.5
