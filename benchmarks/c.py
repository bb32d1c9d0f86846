"""The C export beside Python: speed, size, found heads, and the door's events and CPU time.

python benchmarks/c.py [speed] [size] [finding] [doors] [crowds]   all of them by default
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
from common import DATA, ROOT, cpu_seconds, rows, table
from door import SITES, calibrate
from identity import compute_metrics, read_truth
from PIL import Image

from yawgate import Calibration, Estimator, Gate, Tracker
from yawgate.geometry import is_same_head, wrap_angle
from yawgate.io.images import GrayImage, to_gray, to_pixels
from yawgate.io.video import read_video
from yawgate_train.export.c.export import generate_c_sources
from yawgate_train.export.directory import write_directory

sys.path.append(str(ROOT / "tests"))
from firmware import Door, Firmware, Record, compile_c, get_box, record_python_door

ESTIMATOR = Estimator()
ROUNDS = 5
Rows = Iterator[list[object]]
Frames = list[tuple[GrayImage, float]]


@cache
def build_firmware(directory: Path, *flags: str) -> Firmware:
    return Firmware.build(directory, *flags)


def read_clip(path: str) -> Frames:
    return [(frame.pixels.copy(), frame.time) for frame in read_video(DATA / path)]


def measure_speed(directory: Path) -> Rows:
    """On one rendered visitor in clutter, in alternating rounds."""
    frame, _ = read_clip("sites/sample/visits.mp4")[90]
    pixels = np.asarray(Image.fromarray(frame).resize((640, 480)))
    box = ESTIMATOR.estimate(pixels)[0].box
    for flags in ["-march=native"], []:
        firmware = build_firmware(directory, *flags)
        calls = {
            "yawgate_follow": (partial(firmware.predict, "follow", pixels, box), box, 100),
            "yawgate_estimate": (partial(firmware.predict, "estimate", pixels, box), box, 50),
            "yawgate_find": (partial(firmware.find, pixels), None, 10),
        }
        for name, (call, given_box, repeats) in calls.items():
            both = call, partial(ESTIMATOR.estimate, pixels, given_box)
            rounds = [[cpu_seconds(work, repeats) for work in both] for _ in range(ROUNDS)]
            c_seconds, python_seconds = np.median(rounds, axis=0)
            yield [name, "".join(flags) or "none", c_seconds * 1e3, c_seconds / python_seconds]


def measure_size(directory: Path) -> Rows:
    firmware = build_firmware(directory, "-march=native")
    objects = (
        compile_c(directory, "yawgate.o", "-c", *f, "yawgate.c")
        for f in ([], ["-DYAWGATE_VERIFIER"])
    )
    sizes = (640, 480), (1920, 1080)
    yield [
        *(path.stat().st_size for path in objects),
        *(firmware.get_scratch_bytes(*size) for size in sizes),
        *(Door(firmware, size[::-1]).memory.size for size in sizes),
    ]


def compare_finding(directory: Path) -> Rows:
    """On the test photos of `wild`."""
    firmware, photos = build_firmware(directory, "-march=native"), rows("wild/photos.csv", "test")
    python_count, c_count, differences = 0, 0, []
    for photo in photos:
        pixels = np.ascontiguousarray(to_gray(to_pixels(DATA / "wild" / photo["image"])))
        expected, actual = ESTIMATOR.estimate(pixels), firmware.find(pixels)
        python_count, c_count = python_count + len(expected), c_count + len(actual)
        for head in expected:
            matches = [other for other in actual if is_same_head(head.box, get_box(other))]
            differences += [abs(wrap_angle(head.yaw - other.yaw)) for other in matches[:1]]
    yield [len(photos), python_count, c_count, len(differences), float(np.median(differences))]


def run_doors(
    directory: Path, frames: Frames, calibration: Calibration | None = None
) -> tuple[list[Record], list[Record], list[object]]:
    """Return C's events, Python's, and C's CPU time a frame in ms and over Python's."""
    firmware, rounds = build_firmware(directory, "-march=native"), []
    for _ in range(ROUNDS):
        start = time.process_time()
        actual = Door(firmware, frames[0][0].shape, calibration).record(frames)
        middle = time.process_time()
        expected = record_python_door(ESTIMATOR, frames, calibration)
        rounds.append((middle - start, time.process_time() - middle))
    c_seconds, python_seconds = np.median(rounds, axis=0)
    return actual, expected, [f"{1e3 * c_seconds / len(frames):.3f}", c_seconds / python_seconds]


def count_visits(events: list[Record]) -> int:
    return sum(event.event == "arrived" for event in events)


def compare_doors(directory: Path) -> Rows:
    clips = {site: f"sites/{site}/visits.mp4" for site in SITES}
    for name, path in (clips | {"one-by-one": "intel/one-by-one-person-detection.mp4"}).items():
        *both, times = run_doors(
            directory, read_clip(path), calibrate(name) if name in SITES else None
        )
        facings = (
            [f"{e.id} at {e.time:.2f} s" for e in events if e.event == "facing"] for events in both
        )
        yield [name, *map(count_visits, both), *(", ".join(f) or "none" for f in facings), *times]


def compare_crowds(directory: Path) -> Rows:
    firmware = build_firmware(directory, "-march=native")
    for clip in rows("crowds/clips.csv"):
        frames = read_clip(f"crowds/{clip['video']}")
        truth = read_truth(DATA / "crowds" / clip["truth"])
        door, tracker, gate = Door(firmware, frames[0][0].shape), Tracker(ESTIMATOR), Gate()
        c_reports, python_reports = [], []
        for index, (pixels, seconds) in enumerate(frames):
            door.update(pixels, seconds)
            gate.update(heads := tracker.update(pixels, seconds), seconds)
            c_reports.append((truth[index], {h.id: get_box(h.head) for h in door.get_heads()}))
            python_reports.append((truth[index], {head.id: head.box for head in heads}))
        merged_counts = (compute_metrics(r).merged_ids for r in (c_reports, python_reports))
        *both, times = run_doors(directory, frames)
        actual, expected = ([e.time for e in events if e.event == "facing"] for events in both)
        close_count = sum(any(abs(a - b) < 0.201 for a in actual) for b in expected)
        facings = len(actual), len(expected), close_count
        yield [clip["video"], *map(count_visits, both), *merged_counts, *facings, *times]


_VISITS, _TIMES = ["Clip", "Visits: C", "Python"], ["C, ms a frame", "Over Python's"]
TABLES = {
    "speed": (measure_speed, ["640x480", "CPU flags", "ms", "Over Python's estimate"]),
    "size": (
        measure_size,
        ["Object", "With the verifier", "Scratch: 640x480", "1080p", "Door: 640x480", "1080p"],
    ),
    "finding": (
        compare_finding,
        ["Photos", "Python's heads", "C's", "Both", "Median yaw difference"],
    ),
    "doors": (compare_doors, [*_VISITS, "`facing`: C", "Python", *_TIMES]),
    "crowds": (
        compare_crowds,
        [*_VISITS, "Merged ids: C", "Python", "`facing`: C", "Python", "Within 0.2 s", *_TIMES],
    ),
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        write_directory(
            export_directory := Path(temporary, "c"), generate_c_sources(ESTIMATOR.model)
        )
        for table_name in sys.argv[1:] or TABLES:
            measure, header = TABLES[table_name]
            table(header, measure(export_directory))
