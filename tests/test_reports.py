"""Each input of the outside data's reports/ gives its README's answer, through the command line."""

import os
import time

import av
import numpy as np
import pytest
from helpers import DATA, WatchProcess, needs_data, parse_json_lines, yawgate
from PIL import Image
from pytest import approx

pytestmark = [needs_data, pytest.mark.slow]
REPORTS = DATA / "reports"
GLASS_EDGE_X = 190
"""In reflection-1.mp4."""


def select(lines, name):
    return [line for line in lines if line["event"] == name]


def count_visits(lines):
    return len(select(lines, "arrived")), len(select(lines, "facing"))


def faces_near_5_1_s(lines):
    return select(lines, "facing")[0]["time"] == approx(5.1, abs=0.4)


def get_saturation(lines):
    crop = Image.open(select(lines, "facing")[0]["best"]["crop_path"])
    return np.asarray(crop.convert("HSV"))[..., 1].mean() / 255


def get_ids(lines, name):
    return [line["id"] for line in select(lines, name)]


def is_expected_ellipse(result):
    return [*result["center"], result["major"], result["minor"]] == approx(
        [300, 100, 80, 40], abs=1
    )


def expect_visits(arrived_count, facing_count, check=lambda lines: True):
    return lambda lines: count_visits(lines) == (arrived_count, facing_count) and check(lines)


def expect_head(check):
    return lambda lines: len(lines[0]["heads"]) == 1 and check(lines[0]["heads"][0])


CASES = {
    "watch damaged.mp4 --frames": expect_visits(
        1, 1, lambda lines: len(select(lines, "frame")) == 164 and faces_near_5_1_s(lines)
    ),
    "watch wide-pixels.mp4": expect_visits(4, 2),
    "watch flip-matrix.mp4": expect_visits(
        1,
        1,
        lambda lines: lines[0]["head"]["yaw"] == approx(72, abs=25) and faces_near_5_1_s(lines),
    ),
    "ellipse y-before-x.txt": lambda lines: is_expected_ellipse(lines[0]),
    "ellipse total-row.csv": lambda lines: is_expected_ellipse(lines[0]),
    "ellipse stray-point.csv": lambda lines: (
        is_expected_ellipse(lines[0]) and lines[0]["stray_rows"] == [62]
    ),
    "predict backlight.png": expect_head(
        lambda head: head["yaw"] == approx(10, abs=15) and head["spread"] <= 30
    ),
    "predict edge.png": expect_head(
        lambda head: head["box"][0] < 0 and head["yaw"] == approx(9, abs=15)
    ),
    "predict dog.png": lambda lines: lines[0]["heads"] == [],
    "watch spider.mp4": lambda lines: not lines,
    "watch size-change-1.ts": expect_visits(2, 1),
    "watch size-change-1.ts --roi 250,40,220,300": expect_visits(1, 1),
    "watch size-change-poster-1.ts --ignore 45,35,60,60": expect_visits(2, 1),
    "watch sparse-frames-1.mp4": expect_visits(1, 1),
    "watch stray-stamp-1.ts": expect_visits(
        1, 1, lambda lines: select(lines, "left")[0]["time"] == approx(10.8, abs=0.5)
    ),
    "watch one-fps-1.mp4": expect_visits(4, 2),
    "watch crossing-1.mp4": expect_visits(
        2, 1, lambda lines: get_ids(lines, "facing") == get_ids(lines, "arrived")[:1]
    ),
    "watch swap-1.mp4": expect_visits(2, 2, lambda lines: len(set(get_ids(lines, "facing"))) == 2),
    "watch reflection-1.mp4": expect_visits(
        1, 1, lambda lines: select(lines, "facing")[0]["head"]["box"][0] > GLASS_EDGE_X
    ),
    "watch ignored-crowd-1.mp4 --ignore 0,0,420,480": expect_visits(1, 1),
    "watch hdr-1.mp4 --save-best best": expect_visits(
        1, 1, lambda lines: get_saturation(lines) == approx(0.29, rel=0.2)
    ),
    "watch poster-1.mp4": lambda lines: not lines,
}
FROZEN_CLIP, FREEZE_TIME_S = "frozen-overlay-1.ts", 6


def test_every_report_has_a_case():
    tested = {case.split()[1] for case in CASES} | {FROZEN_CLIP, "README.md"}
    assert tested == set(os.listdir(REPORTS))


@pytest.mark.parametrize("case", CASES)
def test_report(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command, name, *options = case.split()
    lines = parse_json_lines(yawgate(command, REPORTS / name, *options, "--json"))
    assert CASES[case](lines), [line for line in lines if line.get("event") != "frame"]


def test_a_freeze_under_a_ticking_clock(tmp_path):
    os.mkfifo(pipe := tmp_path / "camera")
    with WatchProcess(pipe) as watch:
        play_clip(REPORTS / FROZEN_CLIP, pipe, duration_s=FREEZE_TIME_S + 7)
        watch.process.wait(30)
    lost = select(watch.events, "source_lost")
    assert count_visits(watch.events) == (1, 1) and not select(watch.events, "source_back")
    assert len(lost) == 1 and "frozen" in lost[0]["cause"]
    assert select(watch.events, "left")[0]["time"] <= lost[0]["time"] <= FREEZE_TIME_S + 5


def play_clip(path, pipe, duration_s):
    """Copy a clip's packets into a named pipe, in real time."""
    with av.open(path) as clip, av.open(pipe, "w", "mpegts", {"flush_packets": "1"}) as output:
        stream, start = output.add_stream_from_template(clip.streams.video[0]), time.monotonic()
        interval = 1 / float(clip.streams.video[0].guessed_rate)
        for number, packet in zip(
            range(int(duration_s / interval)), clip.demux(video=0), strict=False
        ):
            time.sleep(max(0, start + number * interval - time.monotonic()))
            packet.stream = stream
            output.mux(packet)
