"""`dam.Tracker` and `dam track`."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import dam_nbdev as dam
from dam_nbdev.apps.photos import sample_photo
from dam_nbdev.apps.video import VideoFrame, read_video, writing_video
from dam_nbdev.augment.corruptions import sensor_noise

PIXELS = np.array(Image.open(sample_photo()))


def panned(left):
    return PIXELS[:240, left : left + 320]


@pytest.fixture
def clip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with writing_video("clip.mkv", 20) as write:
        for index in range(12):
            write(VideoFrame(index / 20, panned(4 * index)))
    return Path("clip.mkv")


def test_lines_and_overlay(run, clip):
    assert run("track", clip, "-o", "out.jsonl", "--overlay", "out.mp4")[0] == 0
    assert Path("out.jsonl").read_text() == run("track", clip)[1]
    records = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert [(at["frame"], at["time"], at["track_id"]) for at in records] == [(n, n / 20, 0) for n in range(12)]
    assert np.abs(records[-1]["landmarks"] - dam.align(panned(44))[0].landmarks).mean() < 1
    drawn = list(read_video("out.mp4"))
    assert_allclose([frame.time for frame in drawn], np.arange(12) / 20, atol=1e-3)
    assert (np.abs(drawn[-1].pixels.astype(int) - panned(44)) > 60).sum() > 100


@pytest.mark.parametrize(("name", "separator"), [("out.csv", ","), ("out.tsv", "\t")])
def test_a_table(run, clip, name, separator):
    assert run("track", clip, "-o", name)[0] == 0
    rows = list(csv.DictReader(Path(name).read_text().splitlines(), delimiter=separator))
    records = [json.loads(line) for line in run("track", clip)[1].splitlines()]
    assert len(rows) == 12
    for row, record in zip(rows, records, strict=True):
        expected = [record["time"], record["landmarks"][30][1], record["box"][2], record["pose"]["yaw"]]
        assert [float(row[column]) for column in ("time", "y30", "x_max", "yaw")] == expected
        assert float(row["error_67"]) == record["point_error"][67]


def test_a_video_that_ends_early_keeps_its_outputs(run, clip):
    rng = np.random.default_rng(0)
    with writing_video(clip, 20) as write:  # with noise, so that every frame takes room
        for index in range(24):
            write(VideoFrame(index / 20, sensor_noise(panned(60), np.zeros((1, 2)), 12, rng).pixels))
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    status, _, err = run("track", clip, "-o", "out.csv", "--overlay", "out.mp4")
    n_rows = len(Path("out.csv").read_text().splitlines()) - 1
    assert status == 1 and "are done" in err and 0 < n_rows == len(list(read_video("out.mp4"))) < 24


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.mp4", "not a file"),
        ("mine.jsonl", "cannot be read as a video"),
        ("clip.mkv -o mine.jsonl", "exists"),
        ("clip.mkv --overlay clip.mkv --overwrite", "also an input"),
        ("clip.mkv -o new.tps", ".jsonl, .csv or .tsv"),
        ("clip.mkv -o new.jsonl --overlay out.doc", "must end in"),
        ("clip.mkv --search-every 0", "at least 1"),
    ],
)
def test_refusals(run, clip, arguments, message):
    Path("mine.jsonl").write_text("my labels")
    status, out, err = run("track", *arguments.split())
    assert (status, out) == (1, "") and message in err
    assert sorted(path.name for path in Path().iterdir()) == ["clip.mkv", "mine.jsonl"]


def test_smoothing_calms_a_still_face():
    rng = np.random.default_rng(0)
    frames = [sensor_noise(panned(60), np.zeros((1, 2)), 6, rng).pixels for _ in range(20)]
    raw, smoothed = (
        np.abs(np.diff([tracker.update(frame)[0].landmarks for frame in frames], axis=0)).mean()
        for tracker in (dam.Tracker(smoothing=0), dam.Tracker())
    )
    assert smoothed < raw / 2


def test_frames_may_change_in_size_and_kind():
    tracker = dam.Tracker()
    frames = [panned(0), np.zeros((1, 1)), panned(0) / 255, Image.fromarray(PIXELS).convert("L"), PIXELS[:3]]
    assert [[fit.track_id for fit in tracker.update(frame)] for frame in frames] == [[0], [], [0], [0], []]
