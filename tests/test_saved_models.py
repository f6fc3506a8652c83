"""Model files that earlier releases wrote still open, and still give the same answers.

`saved/v1/` has a small model of each kind in format version 1, trained on synthetic faces, and what each answered about
`saved/probe.png`. Running this file adds the models that are missing for the current version. It replaces none.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import dam_nbdev as dam
from dam_nbdev.apps.models import ALIGNERS, OTHER_MODELS, aligner_class
from dam_nbdev.core.container import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved"
CURRENT = SAVED / f"v{FORMAT_VERSION}"
POINTS = [0, 4, 8, 12, 16, 19, 24, 30, 36, 39, 42, 45, 48, 54, 57]  # of the 68: few, to keep the aligners small


def answers(model):
    """What `model` says about the probe, by name, with how closely another processor must reproduce it."""
    (face,) = dam.load_dataset(SAVED / "probe.pts")
    if isinstance(model, dam.HeadModel):
        return {"pose": (model.pose(face.landmarks), 0.01)}
    if isinstance(model, dam.CrossPoseRecognizer):
        distances = model.distances([face])
        return {"distances": (distances, 0.01 * abs(distances).max())}
    truth = face.landmarks[POINTS]
    graded = model.assess(face.image, truth + 1)
    found = {"confidence": (graded.confidence, 0.05), "point_error": (graded.point_error, 0.2)}
    if hasattr(model, "score"):
        scores = np.array([model.score(face.image, truth + shift) for shift in (0, 1, 2, 5)])
        found["scores"] = (scores, 0.03 * np.ptp(scores))
    # A search may take another way on another processor, so only the fit's centre is compared.
    return found | {"centre": (model.align(face.image, shape=truth + 2).landmarks.mean(axis=0), 0.7)}


@pytest.mark.parametrize("file", sorted(SAVED.glob("v*/*.dam")), ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_a_saved_model_gives_its_old_answers(file):
    found = answers(dam.load(file))
    for name, expected in json.loads(file.with_suffix(".json").read_text()).items():
        assert_allclose(found[name][0], expected, rtol=0, atol=found[name][1], err_msg=name)


def test_every_kind_is_kept_in_the_current_version():
    assert {file.stem for file in CURRENT.glob("*.dam")} == {*ALIGNERS, *OTHER_MODELS}


def small_model(kind):
    from dam_nbdev.pose.crops import turn_face
    from dam_nbdev.pose.head import Pose, shipped_head
    from dam_nbdev.trees.ensembles import Ensemble

    faces = dam.synthetic_faces(30, random_state=1)
    if kind == "head":
        return shipped_head()
    if kind == "crossposerecognizer":
        seen = [turn_face(face.image, face.landmarks, Pose(yaw), 64) for face in faces[:2] for yaw in (0, 10)]
        return dam.CrossPoseRecognizer().fit(seen, list("aabb")).enroll(seen[::2], list("ab"))
    settings = {
        "cascade": {"effort": 0.1, "hidden": 8},
        "bam": {"n_learners": 30},
        "ram": {"n_learners": 30},
        "aam": {"n_textures": 5},
        "ream": {"ensemble": Ensemble(10, 0), "n_directions": 6},
        "rapid": {"ensemble": Ensemble(10, 0), "n_directions": 6},
        "diaam": {"n_iterations": 2, "n_rounds": 30, "n_samples": 1000},
    }
    if kind == "viewaligner":
        view = dam.RAPID(progress=False, n_modes=5, ensemble=Ensemble(3, 0), n_directions=2)
        model = dam.ViewAligner(model=view, views=(0,), reach=90)
    else:
        model = aligner_class(kind)(progress=False, n_modes=5, **settings.get(kind, {}))
    return model.fit([face.replace(landmarks=face.landmarks[POINTS]) for face in faces])


if __name__ == "__main__":
    CURRENT.mkdir(parents=True, exist_ok=True)
    if not (SAVED / "probe.pts").exists():
        (probe,) = dam.synthetic_faces(1)
        Image.fromarray(probe.image).save(SAVED / "probe.png")
        dam.save_dataset([dam.Face(SAVED / "probe.png", probe.landmarks.round(2))], SAVED, "pts")
    for kind in (*ALIGNERS, *OTHER_MODELS):
        if not (file := CURRENT / f"{kind}.dam").exists():
            (model := small_model(kind)).save(file)
            given = {name: np.round(value, 5).tolist() for name, (value, _) in answers(model).items()}
            file.with_suffix(".json").write_text(json.dumps(given) + "\n")
            print(f"Wrote {file.name}, {file.stat().st_size // 1000} kB.")
