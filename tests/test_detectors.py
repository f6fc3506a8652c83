"""A user's own detector or boxes, with a model that knows nothing of faces."""

import pickle
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import dam_nbdev as dam
from dam_nbdev.apps import photos

SIDE = 112


@pytest.fixture(scope="module")
def specimens():
    """Seven points of each synthetic face, which make another scheme."""
    faces = dam.synthetic_faces(40, size=SIDE)
    return dam.Dataset(dam.Face(face.image, face.landmarks[[0, 8, 16, 30, 36, 45, 57]], face.box) for face in faces)


@pytest.fixture(scope="module")
def model(specimens):
    return dam.AAM(progress=False).fit(specimens)


@pytest.fixture
def scene(specimens, monkeypatch):
    """Two specimens side by side, and their boxes. The shipped files are out of reach."""
    for name in "shipped_model", "load_finder":
        monkeypatch.delattr(photos, name)
    left, right = specimens[:2]
    return np.hstack([left.image, right.image]), np.array([left.box, np.add(right.box, (SIDE, 0, SIDE, 0))])


def test_a_function_or_a_detector_gives_one_fit_for_each_box(model, scene):
    picture, boxes = scene

    class Mine(dam.Detector):
        def __call__(self, pixels):
            assert pixels is picture
            return boxes

    expected = [model.align(picture, box=box).landmarks for box in boxes]
    for detector in Mine(), Mine().__call__, lambda pixels: map(tuple, boxes):
        fits = dam.align(picture, model, detector=detector)
        assert fits[0].confidence >= fits[1].confidence and fits[0].scheme == model.scheme
        assert_array_equal(sorted((fit.landmarks for fit in fits), key=np.mean), expected)
    assert len(dam.align(picture, model, detector=lambda pixels: [boxes[0]] * 3)) == 3


@pytest.mark.parametrize("nothing", [None, (), [], np.empty((0, 4))], ids=repr)
def test_a_detector_may_find_nothing(model, scene, nothing):
    assert dam.align(scene[0], model, detector=lambda pixels: nothing) == []
    assert dam.Tracker(model, detector=lambda pixels: nothing).update(scene[0]) == []


@pytest.mark.parametrize(
    "boxes, message",
    [
        ([(50, 50, 40, 40)], "not a width and height"),
        ([(0.1, 0.1, 0.4, 0.9)], "Give pixels"),
        ([(1, 2, 30, np.nan)], "NaN"),
        ([(1, 2, 30, 40, *range(10), 0.99)], "four numbers"),
        (3, "must be a list"),
    ],
)
def test_boxes_are_checked(model, scene, boxes, message):
    for call in (
        lambda: dam.align(scene[0], model, detector=lambda pixels: boxes),
        lambda: dam.align(scene[0], model, boxes=boxes),
        lambda: dam.Tracker(model).update(scene[0], boxes=boxes),
    ):
        with pytest.raises(dam.InputError, match=message):
            call()


def test_boxes_may_have_scores(model, scene):
    picture, boxes = scene
    scored, plain = np.column_stack([boxes, [0.9, 0.6]]), dam.align(picture, model, boxes=boxes)
    for fits in dam.align(picture, model, boxes=scored), dam.Tracker(model).update(picture, boxes=scored):
        assert [fit.presence for fit in fits] == [0.9, 0.6] and plain[0].presence is None
        assert_array_equal([fit.landmarks for fit in fits], [fit.landmarks for fit in plain])
    assert {fit.presence for fit in dam.align(picture, model, detector=lambda pixels: scored)} == {0.9, 0.6}


def test_boxes_may_be_dlib_s(model, scene):
    dlib, (picture, boxes) = pytest.importorskip("dlib"), scene
    edges = boxes.astype(int).tolist()
    rectangles = dlib.rectangles([dlib.rectangle(*box) for box in edges])
    wrapped = SimpleNamespace(rect=rectangles[1], confidence=1.1)  # dlib's `mmod_rectangle` has no constructor
    expected = [fit.landmarks for fit in dam.align(picture, model, boxes=edges)]
    for given in rectangles, [rectangles[0], wrapped]:
        assert_array_equal([fit.landmarks for fit in dam.align(picture, model, boxes=given)], expected)
    assert_array_equal(model.align(picture, box=rectangles[0]).landmarks, expected[0])


def test_finding_faces_for_one_s_own_model_needs_no_other_model(model, monkeypatch):
    monkeypatch.delattr(photos, "shipped_model")
    (fit,) = dam.align(photos.sample_photo(), model, find_faces=True)
    assert fit.presence > 0.9 and np.abs(fit.landmarks[3] - (225, 127)).max() < 15  # the tip of the nose


def test_a_setting_of_the_shipped_detector_is_not_ignored(scene):
    with pytest.raises(dam.InputError, match="min_face"):
        dam.align(scene[0], detector=lambda pixels: [], min_face=80)


def test_the_tracker_asks_its_detector_only_to_search(model, scene):
    (picture, boxes), asked = scene, []
    tracker = dam.Tracker(model, detector=lambda pixels: asked.append(1) or boxes, search_every=4, lost_below=0)
    numbers = [[fit.track_id for fit in tracker.update(picture)] for _ in range(6)]
    assert numbers == [[0, 1]] * 6 and len(asked) == 2


def test_a_frame_s_boxes_keep_their_order_and_their_tracks(model, scene):
    (picture, boxes), tracker = scene, dam.Tracker(model, lost_below=0)
    given = [boxes, boxes[::-1], None, [], boxes[1:], boxes[[0, 0]]]
    results = [tracker.update(picture, boxes=each) for each in given]
    assert [[fit.track_id for fit in fits] for fits in results] == [[0, 1], [1, 0], [0, 1], [], [1], [0, 2]]
    assert_allclose(results[1][0].landmarks, model.align(picture, box=boxes[1]).landmarks)
    assert all(fit.scheme == model.scheme for fits in results for fit in fits)


def test_a_batch_calls_a_function_here_and_on_one_thread_at_a_time(model, scene, tmp_path):
    (picture, boxes), busy, calls = scene, threading.Lock(), []

    def fragile(pixels):
        assert busy.acquire(blocking=False)
        time.sleep(0.003)
        calls.append(pixels.shape)
        busy.release()
        return boxes[:1]

    Image.fromarray(picture).save(tmp_path / "a.png")
    outcomes = list(dam.align_many([tmp_path / "a.png"] * 30, model, detector=fragile, n_jobs=2))
    assert [len(outcome.fits) for outcome in outcomes] == [1] * 30 and calls == [picture.shape] * 30


def test_the_shipped_detector_is_one_like_any_other():
    detector, photo = dam.face_detector(), np.asarray(Image.open(photos.sample_photo()))
    (expected,) = dam.align(photo)
    assert isinstance(detector, dam.Detector) and np.allclose(detector(photo), [expected.box], atol=12)
    assert_array_equal(dam.align(photo, detector=detector)[0].landmarks, expected.landmarks)
    sent = pickle.loads(pickle.dumps(photos.photo_aligner(detector=detector.__call__)))
    assert_allclose(sent(photo)[0].landmarks, expected.landmarks, atol=3)
