"""A video's frames and times are those that a player shows."""

import re
from fractions import Fraction

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose

import dam_nbdev as dam

RAMP = np.add.outer(3 * np.arange(32), 2 * np.arange(48)).astype(np.uint8)


def film(path, frames, prepare=lambda stream: None, ticks=None, seconds_of_sound=0):
    """Write grey `frames` at 25 a second, as H.264 with B-frames."""
    options = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(path, "w", options=options) as file:
        stream = file.add_stream("h264", rate=25, options={"crf": "8", "x264-params": "bframes=3:b-adapt=0"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape
        prepare(stream)
        sound = file.add_stream("aac", rate=8000, layout="mono") if seconds_of_sound else None
        for tick, pixels in zip(ticks or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, format="gray")
            frame.pts, frame.time_base = tick, Fraction(1, 25)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * seconds_of_sound), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            file.mux(sound.encode(silence) + sound.encode())
    return path


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_all_eight_display_matrices(tmp_path, degrees, mirrored):
    file = film(tmp_path / "a.mp4", [RAMP] * 2, lambda stream: stream.set_display_rotation(degrees, hflip=mirrored))
    expected = np.rot90(RAMP, degrees // 90)[:, :: -1 if mirrored else 1]
    for frame in dam.read_video(file):
        assert_allclose(frame.pixels[..., 1], expected, atol=6)


@pytest.mark.parametrize("aspect, degrees, shape", [("4/3", 0, (32, 64)), ("3/4", 0, (32, 36)), ("4/3", 90, (64, 32))])
def test_pixels_become_square_in_the_frames_and_the_overlay(run, tmp_path, aspect, degrees, shape):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        stream.set_display_rotation(degrees)

    file = film(tmp_path / "a.mp4", [RAMP] * 2, prepare)
    assert run("track", file, "--overlay", tmp_path / "drawn.mp4")[0] == 0
    for video in file, tmp_path / "drawn.mp4":
        assert [frame.pixels.shape[:2] for frame in dam.read_video(video)] == [shape] * 2


@pytest.mark.parametrize("suffix", ["avi", "mp4", "mkv", "ts", "h264"])
def test_times_are_in_order_from_zero(tmp_path, suffix):
    frames = list(dam.read_video(film(tmp_path / f"a.{suffix}", [RAMP + 5 * n for n in range(12)])))
    assert_allclose([frame.time for frame in frames], np.arange(12) / 25, atol=1e-6)
    assert_allclose([frame.pixels.mean() - RAMP.mean() for frame in frames], 5 * np.arange(12), atol=2)


def noise(count):
    return list(np.random.default_rng(0).integers(0, 256, (count, 32, 48), dtype=np.uint8))


@pytest.mark.parametrize("suffix", ["avi", "mp4", "mkv"])
@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
def test_a_file_that_ends_early_gives_its_frames_and_then_an_error(tmp_path, suffix, share):
    file, frames = film(tmp_path / f"a.{suffix}", noise(100)), []
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(dam.InputError) as raised:
        frames.extend(dam.read_video(file))
    assert abs(len(frames) - 100 * share) < 6
    expected = re.search(rf"ends early: only {len(frames)} of its (?:about )?(\d+) frames", str(raised.value))[1]
    assert abs(int(expected) - 100) <= 3 * (suffix == "mkv")  # Matroska states a length, and no count


@pytest.mark.parametrize("suffix", ["avi", "mp4", "mkv"])
@pytest.mark.parametrize(
    "options", [{"seconds_of_sound": 3}, {"ticks": [*range(10), *range(40, 50)]}], ids=["sound", "gap"]
)
def test_longer_sound_and_skipped_frames_are_no_early_end(tmp_path, suffix, options):
    assert len(list(dam.read_video(film(tmp_path / f"a.{suffix}", noise(20), **options)))) == 20


def test_the_command_keeps_what_it_got_of_a_broken_download(run, tmp_path):
    grey = np.asarray(dam.synthetic_faces(1, size=160)[0].image)
    rng = np.random.default_rng(0)
    file = film(tmp_path / "a.mp4", [(grey * rng.uniform(0.9, 1, grey.shape)).astype(np.uint8) for _ in range(30)])
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    status, _, err = run("track", file, "-o", tmp_path / "out.jsonl", "--overlay", tmp_path / "drawn.mp4")
    n_drawn = len(list(dam.read_video(tmp_path / "drawn.mp4")))
    assert status == 1 and f"only {n_drawn} of its 30 frames" in err
    assert len((tmp_path / "out.jsonl").read_text().splitlines()) == n_drawn > 10
