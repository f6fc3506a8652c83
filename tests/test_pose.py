"""Head pose, crops and the recogniser, as a user meets them: odd pictures, bad input and files."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import dam_nbdev as dam
from dam_nbdev.augment.corruptions import OCCLUDERS, occlude
from dam_nbdev.core.container import read_model, write_model
from dam_nbdev.pose.crops import TEMPLATE, turn_face
from dam_nbdev.pose.head import Pose, shipped_head

FACE = dam.synthetic_faces(1, size=160)[0]
PICTURES = [dam.aligned_crop, dam.frontalize]


@pytest.fixture(scope="module")
def people():
    """Eight people from the front, twice, and from both sides."""
    faces = dam.synthetic_faces(8)
    poses = [Pose(), Pose(3, 5), Pose(35), Pose(-35)]
    return dam.Dataset(turn_face(face.image, face.landmarks, pose, 64) for face in faces for pose in poses)


NAMES = np.repeat(list("abcdefgh"), 4)


def test_moving_scaling_and_rolling_a_photo_changes_only_the_roll():
    before = dam.head_pose(FACE.landmarks)
    cos, sin = np.cos(0.5), np.sin(0.5)
    after = dam.head_pose(7 * FACE.landmarks @ [[cos, sin], [-sin, cos]] + 900)
    assert_allclose(np.subtract(after, before), (0, 0, np.degrees(0.5)), atol=1e-6)


def test_a_mirror_image_has_the_opposite_yaw_and_roll():
    yaw, pitch, roll = dam.head_pose(FACE.landmarks)
    assert_allclose(dam.head_pose(FACE.landmarks[shipped_head().partners] * (-1, 1)), (-yaw, pitch, -roll), atol=1e-6)


@pytest.mark.parametrize(
    "call", [dam.head_pose, *(lambda shape, make=make: make(FACE.image, shape) for make in PICTURES)]
)
@pytest.mark.parametrize("shape", [np.zeros((68, 2)), np.full((68, 2), np.nan), np.ones((12, 2)), "eyes", np.ones(136)])
def test_unusable_landmarks_are_refused(call, shape):
    with pytest.raises(dam.InputError):
        call(shape)


@pytest.mark.parametrize("make", PICTURES)
def test_every_form_of_a_picture_gives_the_same_crop(make):
    grey, expected = FACE.image, make(FACE.image, FACE.landmarks, 48)
    assert expected.shape == (48, 48, 3) and expected.dtype == np.uint8
    rgba = np.dstack([grey] * 4)
    for same in (
        grey / 255,
        grey * np.uint16(257),
        rgba,
        np.asfortranarray(rgba),
        Image.fromarray(grey),
        grey[..., None],
    ):
        assert_array_equal(make(same, FACE.landmarks, 48), expected)


@pytest.mark.parametrize("make", PICTURES)
def test_a_huge_face_gives_the_crop_of_the_small_one(make):
    huge = Image.fromarray(FACE.image).resize((3200, 3200), Image.Resampling.BILINEAR)
    difference = make(huge, (FACE.landmarks + 0.5) * 20 - 0.5, 112) - make(FACE.image, FACE.landmarks, 112).astype(int)
    assert np.abs(difference).mean() < 1.5


@pytest.mark.parametrize("make", PICTURES)
def test_faces_outside_the_picture_and_bad_sizes(make):
    assert make(FACE.image[:1, :1], FACE.landmarks - 5000, (40, 60)).shape == (60, 40, 3)
    for size in (0, -3, 10**6, 11.5, (1, 2, 3), "big"):
        with pytest.raises(dam.InputError, match="size"):
            make(FACE.image, FACE.landmarks, size)


def test_landmarks_on_the_template_leave_the_picture_as_it_is():
    assert_array_equal(dam.aligned_crop(FACE.image, TEMPLATE)[..., 0], FACE.image[:112, :112])
    own = dam.aligned_crop(FACE.image, FACE.landmarks[:9], template=FACE.landmarks[:9])
    assert_array_equal(own[..., 0], FACE.image[:112, :112])


@pytest.mark.parametrize("kind", OCCLUDERS)
def test_an_occluder_outside_the_picture_hides_nothing(kind):
    spoiled = occlude(FACE.image, FACE.landmarks + 2000, 0.3, np.random.default_rng(0), kind)
    assert not spoiled.hidden.any()


@pytest.mark.parametrize("settings", [{"occlusion": "weigh"}, {"whiten": False, "pls_features": "blocks"}])
def test_a_recogniser_survives_its_file(people, settings, tmp_path):
    recognizer = dam.CrossPoseRecognizer(**settings).fit(people, NAMES)
    recognizer.save(tmp_path / "empty.dam")
    with pytest.raises(dam.InputError, match="gallery is empty"):
        dam.load(tmp_path / "empty.dam").predict(people[:1])

    recognizer.enroll(people[::4], NAMES[::4]).save(tmp_path / "full.dam")
    loaded = dam.load(tmp_path / "full.dam")
    assert_array_equal(loaded.distances(people), recognizer.distances(people))
    assert loaded.predict(people) == list(NAMES)
    assert loaded.predict([]) == []

    kind, _, content = read_model(tmp_path / "full.dam")
    write_model(tmp_path / "damaged.dam", kind, content | {"names": ["a"]})
    with pytest.raises(dam.InputError, match="inconsistent"):
        dam.load(tmp_path / "damaged.dam")


def test_another_scheme_learns_its_own_head_and_may_have_missing_points(people):
    keep = np.r_[0:17:2, 27:48, 48, 51, 54, 57]
    shapes = people.landmarks[:, keep]
    shapes[2::4, 8] = np.nan
    faces = dam.Dataset(face.replace(landmarks=shape) for face, shape in zip(people, shapes, strict=True))
    recognizer = dam.CrossPoseRecognizer(occlusion="fill").fit(faces, NAMES).enroll(faces[::4], range(8))
    assert recognizer.predict(faces[2::4]) == list(range(8))
    with pytest.raises(dam.InputError, match="68 points, but the recogniser learned a scheme of 34"):
        recognizer.predict(people)


def test_a_recogniser_says_what_is_wrong(people):
    with pytest.raises(dam.InputError, match="not trained"):
        dam.CrossPoseRecognizer().enroll(people, NAMES)
    for names, message in [(NAMES[:5], "32 faces and 5 names"), (range(32), "several faces"), ([None] * 32, "string")]:
        with pytest.raises(dam.InputError, match=message):
            dam.CrossPoseRecognizer().fit(people, names)
    with pytest.raises(dam.InputError, match="several faces"):
        dam.CrossPoseRecognizer().fit([], [])
    with pytest.raises(dam.InputError, match="occlusion"):
        dam.CrossPoseRecognizer(occlusion="blur").fit(people, NAMES)
    with pytest.raises(dam.InputError, match="gallery is empty"):
        dam.CrossPoseRecognizer().fit(people[:8], NAMES[:8]).enroll([], [])
