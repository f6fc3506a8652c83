"""The definitions that every reported figure rests on, pinned at their edges."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import dam_nbdev as dam
from dam_nbdev.core.scheme import FACE, Scheme
from dam_nbdev.fitting.calibration import Judge, are_right
from dam_nbdev.fitting.protocol import Convergence


@pytest.mark.parametrize(("scheme", "limit"), [(FACE, 8), (Scheme(68), 5)])
def test_a_fit_fails_just_above_the_limit(scheme, limit):
    truth = np.zeros((68, 2))
    truth[[45, 0]] = (100, 0), (100, 100)  # 100 pixels between the eyes' corners, and a square of that side
    fits = truth + np.array([limit - 0.01, limit + 0.01])[:, None, None] * (1, 0)
    assert are_right(fits, truth, scheme).tolist() == [1, 0]


def test_a_trial_converges_under_one_pixel_a_point_or_a_coordinate():
    trials = Convergence((1.0,), np.array([[[0.99, 1.01, 1.41, 1.42]]]))
    assert (trials.afc("strict"), trials.afc("per coordinate")) == (0.25, 0.75)


def test_shrunk_starts_divide_their_modes_by_one_plus_the_squared_level():
    faces = dam.synthetic_faces(20)
    protocol = dam.Protocol(faces, faces[:1], levels=[1.6], n_starts=1)
    plain, shrunk = (protocol.shape_model.project(protocol.starts(0, shrunk)[0, 0]) for shrunk in (False, True))
    assert_allclose(shrunk, np.r_[plain[:4], plain[4:] / 3.56], atol=1e-3)


def test_the_confidence_is_the_probability_of_the_log_odds():
    judge = Judge(odds=np.array([1.0, 0]), error=np.zeros(2))
    assert judge.verdict([np.log(3)])[0] == pytest.approx(0.75)
