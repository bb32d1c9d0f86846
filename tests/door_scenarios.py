"""Scenes from the sample clip, and the recorded events that both C and Python must give for them.

After a deliberate change to the tracker, the gate or the weights, record them again from Python:

    python tests/door_scenarios.py
"""

import json
from functools import partial

import numpy as np
from firmware import Record, record_python_door, to_camera_frame
from helpers import FACING, ROOT, SAMPLES

from yawgate import Calibration, Estimator
from yawgate.io.video import read_video

VECTORS_PATH = ROOT / "tests/stored/door-events.json"
FPS, FIRST_VISIT_END = 15, 170
DWELL_S = 1.2
"""With the default, the first visitor's turn ends so near the sweep threshold that noise can
move Python's own `facing` by two keyframes."""


def add_times(frames, start=0):
    return [
        (np.ascontiguousarray(frame), start + index / FPS) for index, frame in enumerate(frames)
    ]


def cover_head(frames, first, last):
    covered = [frame.copy() for frame in frames]
    for frame in covered[first:last]:
        frame[60:, 140:340] = 30
    return covered


def repeat_with_noise(frame, count):
    noise = np.random.default_rng(0).normal(0, 2, (5, *frame.shape))
    return [(frame + noise[index % 5]).clip(0, 255).astype(np.uint8) for index in range(count)]


def create_scenarios(clip):
    """Return a function for each scene, which gives its (pixels, time) pairs and its options."""
    first = clip[:FIRST_VISIT_END]
    door = Calibration.from_angles(10, 8)
    mounted = Calibration.from_angles(10, 8, mirror=True, rotate=90, fov=70)
    elsewhere = Calibration.from_angles(-60, 8)
    standing = first[: FACING + 1] + 4 * (first[FACING:80:-1] + first[80:FACING]) + first[FACING:]
    scenarios = {
        "four visitors": lambda: (add_times(clip), {"calibration": door}),
        "five frames a second": lambda: (add_times(clip)[::3], {"calibration": door}),
        "unix times": lambda: (add_times(first, 1.8e9), {}),
        "rotated camera with a lens": lambda: (
            add_times(to_camera_frame(frame, True, 90) for frame in first),
            {"calibration": mounted, "roi": [(100, 0, 250, 360)]},
        ),
        "door elsewhere": lambda: (add_times(first), {"calibration": elsewhere}),
        "either direction": lambda: (
            add_times(first),
            {"calibration": elsewhere, "facing": "either"},
        ),
        "high camera": lambda: (add_times(first), {"calibration": Calibration.from_angles(10, 60)}),
        "narrow spread": lambda: (add_times(first), {"max_spread": 0.5}),
        "long dwell": lambda: (add_times(first), {"dwell": 20, "max_yaw": 40}),
        "ignored region": lambda: (add_times(first), {"ignore": [(-100, 0, 680, 360)]}),
        "large heads only": lambda: (add_times(first), {"min_size": 200}),
        "two visitors": lambda: (
            add_times(
                np.hstack(pair) for pair in zip(standing, [first[0]] * 20 + standing, strict=False)
            ),
            {},
        ),
        "reflection": lambda: (
            add_times(np.hstack([f, f[:, ::-1] // 3 + 80]) for f in first[:30] + first[48:]),
            {},
        ),
        "occlusion": lambda: (add_times(cover_head(standing, 100, 130)), {}),
        "poster": lambda: (add_times(repeat_with_noise(first[FACING], 60)), {}),
        "gap in the frames": lambda: (add_times(first[:100]) + add_times(first[:30], 20), {}),
        "time going backward": lambda: (add_times(first[:100], 100) + add_times(first), {}),
    }

    def create_scenario(name):
        frames, options = scenarios[name]()
        return frames, {"dwell": DWELL_S} | options

    return {name: partial(create_scenario, name) for name in scenarios}


def read_vectors():
    scenes = json.loads(VECTORS_PATH.read_text())
    return {name: [Record(*event) for event in events] for name, events in scenes.items()}


if __name__ == "__main__":
    sample = [frame.pixels.copy() for frame in read_video(SAMPLES / "visits.mp4")]
    entries = []
    for name, create in create_scenarios(sample).items():
        frames, options = create()
        events = record_python_door(Estimator(), frames, **options)
        lines = ",".join(f"\n    {json.dumps(e._replace(time=round(e.time, 2)))}" for e in events)
        entries.append(f'  "{name}": [{lines}]')
    VECTORS_PATH.write_text("{\n" + ",\n".join(entries) + "\n}\n")
