"""Long jobs: killed and resumed, on threads and on a cluster."""

import os
import pickle
import shutil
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


@pytest.mark.parametrize("name", ["faces.jsonl", "faces.csv"])
def test_a_killed_job_leaves_the_old_output_and_resumes(run, archive, tmp_path, name):
    assert run("align", archive, "--jobs", "1", "-o", tmp_path / f"fresh-{name}")[0] == 0
    output, journal = tmp_path / name, tmp_path / f".{name}.journal"
    output.write_text("the old one")
    script = "from dam_nbdev.apps import cli, journal; journal.SAVE_EVERY = 0; cli.main()"
    arguments = ["align", archive, "-o", output, "-j2", "--overwrite"]
    with subprocess.Popen([sys.executable, "-c", script, *arguments], stderr=subprocess.PIPE) as job:
        while job.poll() is None and not (journal.exists() and journal.stat().st_size > 60_000):
            time.sleep(0.001)
        job.send_signal(signal.SIGSTOP)
        workers = psutil.Process(job.pid).children()
        refusal = run(*arguments)[2]
        job.kill()
        job.communicate(timeout=120)  # the pipe closes only when the workers have gone too
    assert "Another run" in refusal and len(workers) == 2 and output.read_text() == "the old one"
    status, _, err = run(*arguments)
    assert status == 0 and "done earlier" in err and output.read_text() == (tmp_path / f"fresh-{name}").read_text()
    assert len(output.read_text().splitlines()) == sum(index % 3 for index in range(N_PHOTOS)) + name.endswith("csv")
    assert "0 faces in 0 photos; 200 done earlier" in run("align", archive, "-o", output)[2]


def visible(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.fixture(params=["f.jsonl", "f.csv", "f.tps", "f.json", "f.xml", "f --format pts", "f --format ljson"])
def job(request, run, archive, tmp_path, monkeypatch):
    """A function that aligns the folder `a` into the folder `out`, or another. It has been run once."""
    (tmp_path / "work" / "a").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "work")
    for name, source in ("b.jpg", "001.jpg"), ("c.jpg", "002.jpg"):
        shutil.copy(archive / source, Path("a", name))

    def job(*options, folder="out", photos="a"):
        return run("align", photos, "-o", *f"{folder}/{request.param}".split(), *options)

    assert job()[0] == 0
    return job


def is_as_fresh(job, *options):
    """Whether the labels in `out` are those of a first run."""
    shutil.rmtree("fresh", ignore_errors=True)
    assert job(*options, folder="fresh")[0] == 0
    return labels_in(Path("fresh")) == labels_in(Path("out")) != {}


def labels_in(folder):
    labels = {name: own for name, own in visible(folder).items() if name.suffix != ".jpg" and name.name != "boxes.csv"}
    if (folder / "f").is_dir():
        labels["boxes"] = [face.box for face in dam.load_dataset(folder / "f")]
    return labels


def test_a_rerun_does_new_changed_and_mended_photos_only(job, archive):
    Path("a/a.jpg").write_text("still uploading")
    assert job()[0] == 1
    shutil.copy(archive / "004.jpg", "a/a.jpg")
    shutil.copy(archive / "007.jpg", "a/c.jpg")
    status, _, err = job()
    assert status == 0 and "2 faces in 2 photos; 1 done earlier" in err and is_as_fresh(job)
    shutil.copy(archive / "000.jpg", "a/b.jpg")
    assert job()[0] == 0 and is_as_fresh(job)


def test_a_rerun_in_a_renamed_folder(job, monkeypatch):
    monkeypatch.chdir(Path.cwd().rename(Path.cwd().with_name("renamed")))
    assert "2 done earlier" in job()[2] and is_as_fresh(job)


@pytest.mark.parametrize("change", ["edited", "removed", "settings", "model"])
def test_a_rerun_that_would_lose_something_needs_overwrite(job, change):
    options = {"settings": ["--max-faces", 1], "model": ["--model", "bam"]}.get(change, [])
    if change == "edited":
        name, text = max(item for item in visible(Path("out")).items() if item[0].suffix != ".jpg")
        Path("out", name).write_bytes(text + text.splitlines()[-1])
    if change == "removed":
        Path("a/c.jpg").unlink()
    before = visible(Path("out"))
    status, _, err = job(*options)
    assert status == 1 and "--overwrite" in err and visible(Path("out")) == before
    assert job(*options, "--overwrite")[0] == 0 and is_as_fresh(job, *options)


def test_labels_beside_the_photos_spare_the_user_s_own(run, archive, tmp_path):
    shutil.copy(archive / "001.jpg", tmp_path / "a.jpg")
    assert run("align", tmp_path, "-o", tmp_path, "--format", "pts")[0] == 0
    shutil.copy(archive / "001.jpg", tmp_path / "b.jpg")
    (tmp_path / "b.pts").write_text("mine")
    assert run("align", tmp_path, "-o", tmp_path, "--format", "pts")[0] == 1
    assert (tmp_path / "b.pts").read_text() == "mine"


def test_copies_of_the_photos_do_not_come_back_as_photos(run, archive, tmp_path):
    shutil.copy(archive / "001.jpg", tmp_path / "a.jpg")
    for _ in range(2):
        assert run("align", tmp_path, "-o", tmp_path / "out", "--format", "pts")[0] == 0
    assert len(dam.load_dataset(tmp_path / "out")) == 1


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
