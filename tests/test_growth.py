"""Ten times the faces take about ten times the work."""

import cProfile
import pstats

import numpy as np
import pytest
from PIL import Image

import dam_nbdev as dam
from dam_nbdev.apps.overlays import draw_fits
from dam_nbdev.apps.photos import sample_photo

PORTRAIT = np.asarray(Image.open(sample_photo()).convert("L").crop((150, 30, 300, 210)).resize((60, 72)))


def calls_for(rows, columns):
    """The number of function calls that it takes to find, follow, find again and draw a grid of faces."""
    photo, tracker = np.tile(PORTRAIT, (rows, columns)), dam.Tracker(min_face=30, search_every=1)
    with cProfile.Profile() as profile:
        results = [tracker.update(frame) for frame in (photo, photo, photo[:1], photo)]
        draw_fits(photo, results[-1])
    assert [fit.track_id for fit in results[-1]] == list(range(rows * columns))
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize("rows, columns", [(20, 15), (300, 1), (1, 300)])
def test_a_crowd_costs_in_proportion(rows, columns):
    calls_for(1, 1)  # loads the kernels
    assert calls_for(rows, columns) < 13 * calls_for(5, 6)
