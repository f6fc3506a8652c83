"""The public names: every type that they show can be imported, no name means two things, and they can be extended."""

import ast
import dataclasses
import inspect
import re
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dam_nbdev as dam
from dam_nbdev.core.base import Floats
from dam_nbdev.core.container import UNTRAINED
from dam_nbdev.fitting.scoring import LearnedScore
from dam_nbdev.pixels.sampling import sample_at


def own_classes(annotation):
    if inspect.isclass(annotation) and annotation.__module__.startswith("dam_nbdev"):
        yield annotation
    for part in annotation if isinstance(annotation, list) else get_args(annotation):
        yield from own_classes(part)


def annotations_of(thing):
    """Those of a function, or of a class's arguments, public methods and properties. What a model learns is its own."""
    functions = [thing]
    if inspect.isclass(thing):
        members = [member for name, member in inspect.getmembers(thing) if re.match("(?!_|knowing)", name)]
        functions += [getattr(own, "fget", getattr(own, "func", own)) for own in members]
        functions = [own for own in functions if not isinstance(own, cached_property)]
    for function in filter(callable, functions):
        if getattr(function, "__module__", "").startswith("dam_nbdev") and function is not dam.InputError:
            signature = inspect.signature(function)
            yield signature.return_annotation
            yield from (own.annotation for own in signature.parameters.values() if own.name != "learned")


def test_every_type_in_a_public_signature_is_public():
    public = [getattr(dam, name) for name in dam.__all__]
    shown = {
        (kind, thing)
        for thing in public
        if thing.__name__ not in dam._PARTS
        for own in annotations_of(thing)
        for kind in own_classes(own)
    }
    assert len(shown) > 30
    assert sorted(f"{kind.__name__} in {thing.__name__}" for kind, thing in shown if kind not in public) == []


def test_no_two_classes_or_functions_share_a_name():
    modules = [ast.parse(file.read_bytes()) for file in Path(dam.__file__).parent.rglob("*.py")]
    names = [own.name for module in modules for own in module.body if isinstance(own, ast.ClassDef | ast.FunctionDef)]
    assert [name for name, count in Counter(names).items() if count > 1 and re.match("(?!_|main$)", name)] == []


class Greys(NamedTuple):
    average: Floats


@dataclasses.dataclass(kw_only=True, eq=False)
class Returning(dam.ScoreModel):
    learned: LearnedScore[Greys] = dataclasses.field(default=UNTRAINED, repr=False)

    def average_of(self, examples):
        return np.mean([sample_at(pixels, self.shape_model.shape(truth)) for pixels, truth in examples], axis=0)

    def _learn(self, examples, rng):
        return Greys(self.average_of(examples))

    def _scores(self, pixels, shapes, stage):
        return -abs(sample_at(pixels, shapes) - self.average).mean(axis=1)

    def _climb(self, pixels, start):
        return start[None]

    average = property(lambda self: self.learned.score.average)


@dataclasses.dataclass(kw_only=True, eq=False)
class InFields(Returning):
    learned: LearnedScore[None] = dataclasses.field(default=UNTRAINED, repr=False)
    average: Floats | None = dataclasses.field(default=None, repr=False)

    def _learn(self, examples, rng):
        self.average = self.average_of(examples)


@pytest.mark.parametrize("kind", [Returning, InFields])
def test_a_users_own_class_is_saved_and_loaded(kind, tmp_path):
    faces = dam.synthetic_faces(10)
    model = kind().fit(faces)
    model.save(tmp_path / "own.dam")
    loaded = dam.load(tmp_path / "own.dam")
    assert type(loaded) is kind
    assert_array_equal(*(own.align(faces[0].image, box=faces[0].box).point_error for own in (model, loaded)))
    model.memo = 1
    with pytest.raises(dam.InputError, match="Declare memo"):
        model.save(tmp_path / "own.dam")


def test_a_users_own_class_that_the_release_saved_opens_whole():
    saved = Path(__file__).parent / "saved"
    (probe,) = dam.load_dataset(saved / "probe.pts")
    model = dam.load(saved / "own_class_v1.dam")
    assert type(model) is InFields
    assert model.assess(probe.image, probe.landmarks).confidence == pytest.approx(0.5976, abs=0.01)


def test_a_ring_of_68_points_is_measured_as_one_of_67():
    def error(n_points):
        ring = 30 * np.exp(2j * np.pi * np.arange(n_points) / n_points) + 50 + 50j
        faces = dam.Dataset([dam.Face(np.zeros((100, 100)), np.c_[ring.real, ring.imag])])
        result = dam.Evaluation(faces, [dam.Alignment(faces[0].landmarks + (3, 0), 1.0, np.ones(n_points))])
        assert "face" not in repr(result) + repr(faces)
        return result.nme

    assert error(68) == pytest.approx(error(67), rel=0.01) == pytest.approx(5, rel=0.01)
