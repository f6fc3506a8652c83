"""Every aligner trains on schemes that are nothing like a face."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from specimens import KITE, specimens

import dam_nbdev as dam
from dam_nbdev.apps.models import ALIGNERS, aligner_class
from dam_nbdev.core.metrics import nme
from dam_nbdev.trees.ensembles import Ensemble

QUICK = {
    "cascade": {"effort": 0.03},
    "bam": {"n_learners": 40},
    "ram": {"n_learners": 40},
    "ream": {"ensemble": Ensemble(n_forest=20, n_boosted=0), "n_directions": 20},
    "rapid": {"ensemble": Ensemble(n_forest=20, n_boosted=0), "n_directions": 20, "n_features": 100},
    "diaam": {"n_rounds": 30, "n_features": 200, "n_samples": 1000},
    "clm": {"n_samples": 1500},
}
SCHEMES = {
    "three points on a line, at any rotation": {"mean": [-24, -4, 25], "turn": np.pi},
    "coinciding and missing points, in odd boxes": {
        "mean": KITE[[0, 1, 2, 3, 3, 4, 0]],
        "missing": 0.25,
        "boxes": True,
    },
}


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("method", ALIGNERS)
def test_awkward_schemes_train(method, scheme, tmp_path):
    model = aligner_class(method)(progress=False, **QUICK.get(method, {})).fit(specimens(24, **SCHEMES[scheme]))
    test = specimens(10, seed=1, **SCHEMES[scheme] | {"missing": 0})
    result = dam.evaluate(model, test)
    blind = [nme(model.starts.for_face(face), face.landmarks).min() for face in test]
    assert np.median(result.errors) < 0.7 * np.median(blind)
    assert all(0 <= fit.confidence <= 1 and np.isfinite(fit.point_error).all() for fit in result.fits)
    assert np.isfinite(model.held_out_errors).all()

    model.save(tmp_path / "model.dam")
    assert_array_equal(
        dam.load(tmp_path / "model.dam").align(test[0].image, test[0].box).landmarks, result.fits[0].landmarks
    )
