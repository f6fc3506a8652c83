"""Boxes that were drawn around the landmarks flatter no figure, and the model works without them."""

import re

import numpy as np
import pytest
from specimens import specimens

import dam_nbdev as dam
from dam_nbdev.core.geometry import bounding_box
from dam_nbdev.core.metrics import nme


def roaming(count, seed):
    """Specimens anywhere in a large picture, each with the box around its points."""
    rng, faces = np.random.default_rng(seed), []
    for face in specimens(count, seed=seed):
        left, top = rng.integers(0, 200, 2)
        pixels = rng.normal(120, 2, (296, 296)).astype(np.uint8)
        pixels[top : top + 96, left : left + 96] = face.image
        points = face.landmarks + (left, top)
        faces.append(dam.Face(pixels, points, bounding_box(points), face.name))
    return dam.Dataset(faces)


def error_of(model, faces, boxes):
    return np.mean(
        [nme(model.align(face.image, face.box if boxes else None).landmarks, face.landmarks) for face in faces]
    )


def test_the_model_works_with_and_without_the_boxes(run, tmp_path):
    dam.save_dataset(roaming(30, seed=0), tmp_path / "proposed.csv")
    status, out, _ = run("train", tmp_path / "proposed.csv", "-o", tmp_path / "a.dam", "--set", "effort=0.05", "-q")
    model, new = dam.load(tmp_path / "a.dam"), roaming(10, seed=1)
    assert status == 0 and float(re.search(r"NME ([\d.]+)", out)[1]) < 3
    assert error_of(model, new, boxes=False) < 3 and error_of(model, new, boxes=True) < 3
    assert dam.evaluate(model, new).nme == pytest.approx(error_of(model, new, boxes=False))


def test_a_model_that_needs_the_boxes_is_not_flattered():
    faces = roaming(24, seed=0)
    model = dam.AAM(progress=False).fit(faces)
    assert error_of(model, faces, boxes=True) < 10
    assert model.held_out_errors.mean() > 50 and dam.evaluate(model, faces).nme > 50
    assert dam.cross_validate(dam.AAM(progress=False), faces, folds=2).nme > 50
