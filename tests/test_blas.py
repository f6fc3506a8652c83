"""Public calls multiply their matrices on one thread, and leave the user's own setting as it was."""

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController, threadpool_limits

import dam_nbdev as dam
from dam_nbdev.apps.photos import sample_photo
from dam_nbdev.pixels import windows

FACES = dam.synthetic_faces(6)
FACE = FACES[0]
CALLS = {
    "photo": lambda: dam.align(sample_photo()),
    "tracker": lambda: dam.Tracker().update(FACE.image),
    "batch": lambda: list(dam.align_many([FACE.image], n_jobs=1)),
    "score model": lambda: dam.load("ram").align(FACE.image, box=FACE.box),
    "grading": lambda: dam.load().assess(FACE.image, FACE.landmarks),
    "training": lambda: dam.AAM(progress=False, n_textures=2, max_steps=1).fit(FACES),
}


@pytest.mark.parametrize("name", CALLS)
def test_pictures_are_read_with_one_thread(name, monkeypatch):
    pytest.importorskip("scipy.linalg")
    libraries, seen, span = ThreadpoolController().select(user_api="blas").lib_controllers, [], windows._span

    def threads():
        return [library.get_num_threads() for library in libraries]

    monkeypatch.setattr(windows, "_span", lambda *arguments: seen.extend(threads()) or span(*arguments))
    with threadpool_limits(3, "blas"):
        CALLS[name]()
        assert set(threads()) == {3}
    assert np.unique(seen).tolist() == [1]
