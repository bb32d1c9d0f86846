"""`FreezeDetector` on the frames' own times, and `LiveSource` on an injected clock."""

import itertools
import threading

import numpy as np
import pytest
from cameras import FPS, add_noise, encode_video
from doors import CollectingSink
from helpers import DATA, EMPTY, FACING, needs_data

from yawgate import Box, DoorConfig, Tracker, run_service
from yawgate.io.video import Frame, read_video
from yawgate.sources.freeze import FreezeDetector
from yawgate.sources.latency import Delivery
from yawgate.sources.live import LiveSource

HEAD = Box(189, 105, 102, 102)
"""In the frame `FACING`."""


def add_clock(pixels, number):
    pixels = pixels.copy()
    pixels[8:24, 8:160] = np.random.default_rng(number // 3).integers(0, 2, (16, 152)) * 255
    return pixels


def get_states(frames, boxes=(HEAD,)):
    detector, states = FreezeDetector(), []
    for number, pixels in enumerate(frames):
        detector.update(pixels, number / FPS, boxes)
        states.append(detector.is_frozen)
    return states


def test_duplicates_are_frozen_only_with_a_head_in_view(visits):
    assert not any(get_states([visits[EMPTY]] * 100, boxes=()))
    assert not any(get_states(visits[FACING + number // FPS] for number in range(100)))
    states = get_states([visits[FACING]] * 100)
    assert not any(states[: 2 * FPS]) and all(states[2 * FPS + 1 :])


def test_a_motionless_head_with_sensor_noise_is_not_frozen(visits):
    noise = np.random.default_rng(0).integers(0, 3, (5, 360, 480), np.uint8)
    assert not any(get_states(visits[FACING] + noise[number % 5] for number in range(90)))


@pytest.mark.slow
@pytest.mark.parametrize("rate_control", [{"crf": "23"}, {"crf": "35"}, {"b": "150k"}])
def test_an_encoded_freeze_under_a_ticking_clock(visits, tmp_path, rate_control):
    scene = [*visits[FACING - 15 : FACING], *[visits[FACING]] * 7 * FPS, *visits[FACING:][:20]]
    options = {"preset": "veryfast", "tune": "zerolatency", "g": "20"} | rate_control
    path = encode_video(
        tmp_path / "a.ts", map(add_clock, scene, itertools.count()), options=options
    )
    states = get_states(frame.pixels for frame in read_video(path))
    assert not any(states[: 3 * FPS]) and all(states[6 * FPS : 8 * FPS]) and not states[-1]


def test_a_static_head_does_not_hide_the_next_visitor(visits):
    entered = visits[FACING].copy()
    entered[100:, :80] = 0
    states = get_states([*(add_clock(visits[FACING], n) for n in range(5 * FPS)), entered])
    assert states[-2:] == [True, False]


@needs_data
@pytest.mark.slow
def test_real_people_who_stand_still_in_h264_are_not_frozen(estimator, tmp_path):
    clip = itertools.islice(read_video(DATA / "intel/one-by-one-person-detection.mp4"), 60, 460)
    options = {"preset": "veryfast", "tune": "zerolatency", "crf": "35", "g": "250"}
    path = encode_video(
        tmp_path / "a.ts", (frame.pixels for frame in clip), options=options, rate=10
    )
    tracker, detector, occupied_count = Tracker(estimator), FreezeDetector(), 0
    for frame in read_video(path):
        boxes = [head.box for head in tracker.update(frame.pixels, frame.time)]
        detector.update(frame.pixels, frame.time, boxes)
        occupied_count += bool(boxes)
        assert not detector.is_frozen
    assert occupied_count > 200


class ScriptedSource(LiveSource):
    """Reads one frame for each item that the consumer takes, and advances its clock by a frame."""

    def __init__(self, images):
        super().__init__("camera", self._read_images, reconnect=False, clock=lambda: self.now)
        self._images, self._consumed = images, threading.Event()

    now = 0.0

    def _read_images(self, is_idle):
        for number, pixels in enumerate(self._images):
            self.now, dropped_count, had_error = number / FPS, self.frames_dropped, self._error
            self._consumed.clear()
            yield Frame(pixels, 0, 0), Delivery(self.now)
            if self.frames_dropped == dropped_count or (self._error and not had_error):
                self._consumed.wait()

    def __iter__(self):
        for item in super().__iter__():
            yield item
            if isinstance(item, Frame) or item.cause:
                self._consumed.set()


def run_door(images):
    sink, source = CollectingSink(), ScriptedSource(images)
    run_service(DoorConfig(), [sink], source=source, print_events=False)
    return sink, source


@pytest.mark.slow
def test_a_freeze_during_the_dwell_never_opens_the_gate(visits):
    sink, _ = run_door(visits[20:FACING])
    facing_index = 20 + sink.get_fields("facing")[0]["frame"]
    scene = visits[20 : facing_index - 2]
    sink, source = run_door([*scene, *[scene[-1]] * 4 * FPS])
    assert sink.names == ["arrived", "left", "source_lost"]
    (lost,) = sink.get_fields("source_lost")
    assert "frozen" in lost["cause"] and lost["time"] - len(scene) / FPS < 2.2
    assert (source.frames_read, source.frames_dropped) == (len(scene) + 4 * FPS, 4 * FPS)


@pytest.mark.slow
def test_a_poster_is_not_a_frozen_camera(visits):
    sink, source = run_door([add_noise(visits[FACING], 0)] * 5 * FPS)
    assert source.frames_dropped == 0 and sink.names == ["source_lost"]
    assert sink.events[0].fields["cause"] == "camera ended"
