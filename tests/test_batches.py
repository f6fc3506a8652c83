"""Long jobs: killed and resumed, on threads and on a cluster."""

import json
import os
import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from PIL import Image

import dam_nbdev as dam
from dam_nbdev.apps.photos import sample_photo

N_PHOTOS = 200


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Photos with no face, one face and two faces in turn, each a little different."""
    folder, portrait = tmp_path_factory.mktemp("archive"), Image.open(sample_photo()).crop((150, 40, 300, 210))
    for index in range(N_PHOTOS):
        picture = Image.new("L", (320, 190), 90)
        for slot in range(index % 3):
            picture.paste(portrait, (160 * slot, index % 20))
        picture.save(folder / f"{index:03}.jpg")
    return folder


def test_a_killed_job_resumes_without_losing_or_repeating_a_line(run, archive, tmp_path):
    expected, output = run("align", archive, "--jobs", "1")[1], tmp_path / "faces.jsonl"
    assert len(expected.splitlines()) == sum(index % 3 for index in range(N_PHOTOS))
    command = [
        sys.executable,
        "-c",
        "from dam_nbdev.apps.cli import main; main()",
        "align",
        archive,
        "-o",
        output,
        "-j2",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as job:
        while job.poll() is None and not (output.exists() and output.stat().st_size > 20_000):
            time.sleep(0.001)
        job.send_signal(signal.SIGSTOP)
        workers = psutil.Process(job.pid).children()
        assert "Another run" in run("align", archive, "-o", output)[2]
        job.kill()
        job.communicate(timeout=120)  # the pipe closes only when the workers have gone too
    with output.open("a") as file:
        file.write('{"image": "half a li')
    status, _, err = run("align", archive, "-o", output)
    assert status == 0 and "done earlier" in err and output.read_text() == expected
    assert len(workers) == 2
    assert "0 faces in 0 photos; 200 done earlier" in run("align", archive, "-o", output)[2]
    assert "other settings" in run("align", archive, "-o", output, "--min-face", "80")[2]


def test_a_rerun_does_new_and_mended_photos_only(run, archive, tmp_path):
    folder, output = tmp_path / "photos", tmp_path / "faces.jsonl"
    folder.mkdir()
    (folder / "b.jpg").write_bytes((archive / "001.jpg").read_bytes())
    (folder / "c.jpg").write_text("still uploading")
    assert run("align", folder, "-o", output)[0] == 1
    for name in "a.jpg", "c.jpg":
        (folder / name).write_bytes((archive / "001.jpg").read_bytes())
    assert run("align", folder, "-o", output)[0] == 0
    assert [Path(json.loads(line)["image"]).stem for line in output.read_text().splitlines()] == ["b", "a", "c"]


def test_a_model_is_shared_by_threads_and_sent_to_processes(archive):
    sent, arrays = pickle.loads(pickle.dumps(dam.load())), map(Image.open, sorted(archive.iterdir()))
    for here, there in zip(
        dam.align_many(arrays, dam.load(), n_jobs=4), dam.align_many(archive, sent, n_jobs=2), strict=True
    ):
        assert_array_equal([fit.landmarks for fit in here.fits], [fit.landmarks for fit in there.fits])


def test_a_cluster_finishes_when_a_worker_is_killed(run, archive):
    expected = [(outcome.image, len(outcome.fits)) for outcome in dam.align_many(archive)]
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        workers, found = set(client.run(os.getpid).values()), []
        for outcome in dam.align_many(archive, scheduler=cluster.scheduler_address):
            found.append((outcome.image, len(outcome.fits)))
            if len(found) == 20:
                os.kill(workers.pop(), signal.SIGKILL)
        assert found == expected and len(workers) == 1
        photos = [archive / "002.jpg", archive / "absent.jpg"]
        assert run("align", *photos, "--scheduler", cluster.scheduler_address)[:2] == run("align", *photos)[:2]
