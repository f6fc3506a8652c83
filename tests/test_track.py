"""`dam.Tracker` and `dam track`."""

import csv
import json
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from numpy.testing import assert_allclose
from PIL import Image
from skimage import data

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


def with_sound(source, target, codec, delay):
    """A copy of the video `source` that starts at `delay` seconds, with a beep from 0.2 to 0.4 s after that."""
    seconds = np.arange(48_000) / 48_000
    beep = (20_000 * np.sin(2 * np.pi * 440 * seconds) * (abs(seconds - 0.3) < 0.1)).astype(np.int16)
    with av.open(source) as silent, av.open(target, "w") as file:
        video = file.add_stream("mpeg4", rate=20, width=320, height=240)
        audio = file.add_stream(codec, rate=48_000, layout="mono")
        for number, picture in enumerate(silent.decode()):
            picture.pts, picture.time_base = number + 20 * delay, Fraction(1, 20)
            file.mux(video.encode(picture))
        for first in range(0, len(beep), 960):
            frame = av.AudioFrame.from_ndarray(beep[None, first : first + 960], "s16", "mono")
            frame.sample_rate, frame.pts = 48_000, first + 48_000 * delay
            file.mux(audio.encode(frame))
        file.mux(video.encode() + audio.encode())


@pytest.mark.parametrize("codec, delay, name", [("aac", 0, "out.webm"), ("pcm_s16le", 3, "out.mp4")])
def test_the_overlay_keeps_the_sound_in_time(run, clip, codec, delay, name):
    with_sound(str(clip), "loud.mkv", codec, delay)
    assert run("track", "loud.mkv", "--overlay", name)[0] == 0
    with av.open(name) as file:
        loud = [frame.time for frame in file.decode(audio=0) if frame.to_ndarray().std() > 0.2]
    assert_allclose([loud[0], loud[-1]], [0.2, 0.38], atol=0.04)


def test_doubtful_fits_may_be_left_out(run, clip):
    lines = run("track", clip)[1].splitlines()
    tracker = dam.Tracker(min_confidence=1.0)
    assert tracker.update(panned(0)) == [] == run("track", clip, "--min-confidence", "1")[1].split()
    assert len(lines) == 12 and run("track", clip, "--min-confidence", "0.5")[1].splitlines() == lines


COLLINS = Image.fromarray(PIXELS).crop((160, 40, 290, 200)).resize((91, 112), Image.Resampling.LANCZOS)
HOPPER = Image.open(get_sample_data("grace_hopper.jpg")).crop((140, 60, 390, 368)).resize((91, 112))


def staged(*heads):
    frame = Image.fromarray(data.rocket()[:240, :480])
    for head, left in heads:
        frame.paste(head, (left, 60))
    return np.asarray(frame)


def numbers_from_the_left(frames, **settings):
    tracker = dam.Tracker(**settings)
    return [[fit.track_id for fit in sorted(tracker.update(frame), key=lambda fit: fit.box)] for frame in frames]


@pytest.mark.parametrize("speed", [3, 16])
@pytest.mark.parametrize("behind, ahead", [(COLLINS, HOPPER), (HOPPER, COLLINS)], ids=["one", "other"])
def test_people_who_cross_keep_their_numbers(behind, ahead, speed):
    numbers = numbers_from_the_left(staged((behind, 190), (ahead, left)) for left in range(60, 330, speed))
    assert numbers[-1] == numbers[0][::-1] and len(numbers[0]) == 2
    assert [numbers[0][0]] in numbers and {number for each in numbers for number in each} == {0, 1}


def test_a_stranger_in_the_same_place_gets_a_new_number():
    frames = [staged((head, 190)) for head in (COLLINS, HOPPER, COLLINS) for _ in range(5)]
    assert numbers_from_the_left(frames) == [[0]] * 5 + [[1]] * 5 + [[0]] * 5


def test_a_number_is_forgotten_after_the_patience():
    frames = [staged((COLLINS, 190)), *[staged()] * 4] + [staged((COLLINS, 190))] * 3
    assert numbers_from_the_left(frames, patience=8)[-1] == [0] and numbers_from_the_left(frames, patience=3)[-1] == [1]


@pytest.mark.parametrize("arrival", [7, 8, 9])
@pytest.mark.parametrize("shrink", [1, 2])
def test_a_newcomer_is_reported_within_three_frames(arrival, shrink):
    frames = [staged((COLLINS, 20 + at), *[(HOPPER.reduce(shrink), 300)] * (at >= arrival)) for at in range(12)]
    assert numbers_from_the_left(frames)[arrival + 2] == [0, 1]
