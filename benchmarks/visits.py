"""Calibration from visitors: on the rendered sites, on simulated days, and under wide lenses.

python benchmarks/visits.py [sites|days|lenses|difficult] [DAYS] [SEED]
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import numpy as np
from common import DATA, ROOT, box_of, rows, table
from PIL import Image

from yawgate import Box, Calibration, CalibrationError, Gate, Tracker, VisitCalibrator
from yawgate.geometry import compute_nose_vector, compute_yaw, wrap_angle
from yawgate.io.video import read_video

sys.path.append(str(ROOT / "tests"))
from visitors import DAY, Camera, ModelErrors, compute_yaw_error, record_day, record_turn

SITES = {"level": (0, 0), "sample": (10, 8), "side": (28, 5), "high": (-15, 40)}
"""The true side angle and tilt of each."""
TRACKER = Tracker()
ANGLE_NAMES = "side_angle", "tilt"
DAY_COLUMNS = [
    "Rejected, %",
    "Side angle error",
    "Tilt error",
    "Side angle coverage, %",
    "Tilt coverage, %",
]


def measure_site(site: str) -> list[object]:
    frames = list(read_video(DATA / "sites" / site / "visits.mp4"))
    tracker = Tracker(TRACKER.estimator)
    calibrator = VisitCalibrator(tracker)
    for frame in frames:
        calibrator.update(tracker.update(frame.pixels, frame.time), frame.time)
    calibration = calibrator.finish()

    truth = defaultdict(list)
    for row in rows(f"sites/{site}/truth.csv"):
        truth[row["video"], int(row["frame"])].append(row)
    tracker, gate = Tracker(TRACKER.estimator, calibration), Gate()
    errors, visitor_by_id, facing_ids = [], {}, []
    for frame in frames:
        heads = tracker.update(frame.pixels, frame.time)
        facing_ids += [e.id for e in gate.update(heads, frame.time) if e.event == "facing"]
        for row in truth["visits.mp4", frame.number]:
            box = Box(*box_of(row))
            for head in heads:
                if head.box.compute_intersection(box) > 0.5 * box.w * box.h:
                    errors.append(abs(wrap_angle(head.door_yaw - float(row["door_yaw"]))))
                    visitor_by_id[head.id] = row["visitor"]
    angles = ["{degrees} {interval}".format(**calibration.report[name]) for name in ANGLE_NAMES]
    facing = " ".join(visitor_by_id.get(track_id, "?") for track_id in facing_ids)
    return [site, "{}, {}".format(*SITES[site]), *angles, float(np.mean(errors)), facing]


@cache
def predict_test_heads() -> list[np.ndarray]:
    """For each rendered test person, rows of the true nose, the errors and the spread."""
    backgrounds, by_person = rows("backgrounds/index.csv", "test"), defaultdict(list)
    open_image = cache(lambda path: Image.open(DATA / path).convert("RGBA"))
    for index, row in enumerate(rows("heads/labels.csv", "test")):
        x, y, yaw, pitch = (float(row[name]) for name in ("x", "y", "yaw", "pitch"))
        tile = open_image(f"heads/{row['image']}").crop((x - 36, y - 26, x + 92, y + 102))
        background = open_image(f"backgrounds/{backgrounds[index % len(backgrounds)]['image']}")
        image = Image.alpha_composite(background.crop((0, 0, 128, 128)), tile).convert("L")
        for head in TRACKER.estimator.estimate(image, box=(36, 26, 56, 56)):
            radius_error = np.hypot(*head.point) - np.cos(np.radians(pitch))
            errors = wrap_angle(head.yaw - yaw), head.pitch - pitch, radius_error, head.spread
            by_person[row["person"]].append([*compute_nose_vector(yaw, pitch), *errors])
    return [np.array(person_rows) for person_rows in by_person.values()]


class MeasuredErrors:
    """The default model's errors on one rendered person, at the nearest rendered pose."""

    def __init__(self, random: np.random.Generator, _pitch_gain: float) -> None:
        self.random = random

    def predict(self, noses: np.ndarray) -> tuple[np.ndarray, ...]:
        people = predict_test_heads()
        person = people[self.random.integers(len(people))]
        yaw, pitch, radius, spread = person[(noses @ person[:, :3].T).argmax(axis=1), 3:].T
        pitch += np.degrees(np.arcsin(noses[:, 2]))
        return wrap_angle(compute_yaw(noses) + yaw), pitch, np.hypot(*noses.T[:2]) + radius, spread


def draw_cameras(seeds: range, **lens: object) -> Iterator[tuple[int, Camera]]:
    for seed in seeds:
        random = np.random.default_rng([seed, 1])
        side_angle, tilt = random.uniform([-35, -10], [35, 45])
        yield seed, Camera(side_angle, tilt, random.normal(0, 2), **lens)


def measure_days(kinds: list[str], seeds: range, **options: object) -> list[object]:
    results = []
    for seed, camera in draw_cameras(seeds):
        try:
            report = record_day(TRACKER, camera, kinds, seed, **options).finish().report
        except CalibrationError:
            continue
        pairs = [(report[name], getattr(camera, name)) for name in ANGLE_NAMES]
        errors = [abs(angle["degrees"] - truth) for angle, truth in pairs]
        covered = [100 * (a["interval"][0] <= truth <= a["interval"][1]) for a, truth in pairs]
        results.append(errors + covered)
    rejected = round(100 * (1 - len(results) / len(seeds)))
    return [rejected, *(np.mean(results, axis=0).round(1).astype(str) if results else "----")]


def measure_lenses(seeds: range, equidistant: bool) -> Iterator[list[object]]:
    errors = defaultdict(list)
    for seed, camera in draw_cameras(seeds, fov=110, equidistant=equidistant):
        max_x = camera.compute_x(45)
        calibrations = {
            "Turn, no field of view": record_turn(TRACKER, camera).finish(),
            "Turn, `--fov`": record_turn(TRACKER, camera, fov=110).finish(),
            "Angles, `--fov`": Calibration.from_angles(camera.side_angle, camera.tilt, fov=110),
            "Visits, `--fov`": record_day(TRACKER, camera, DAY, seed, 110, max_x=max_x).finish(),
            "Visits alone": record_day(TRACKER, camera, DAY, seed, max_x=max_x).finish(),
        }
        for name, calibration in calibrations.items():
            by_angle = [compute_yaw_error(calibration, camera, a) for a in range(-45, 46, 15)]
            errors[name].append([by_angle[3], np.mean(by_angle), np.mean(by_angle[::6])])
    for name, values in errors.items():
        center, mean, edge = np.mean(values, axis=0)
        lens = "Equidistant" if equidistant else "Rectilinear"
        yield [lens, name, center, mean - center, edge - center]


DIFFICULT_DAYS = {
    "2 visitors, 1 bystander": ["visitor"] * 2 + ["bystander", "passer-by"],
    "6 visitors, 8 on phones": ["visitor"] * 6 + ["phone"] * 8,
    "6 visitors, 12 distant people": ["visitor"] * 6 + ["distant"] * 12,
    "6 visitors, a poster 20 times": ["visitor"] * 6 + ["poster"] * 20,
    "12 visitors who queue": ["queue"] * 12,
    "8 on phones, and no visitor": ["phone"] * 8 + ["passer-by"] * 4,
    "12 bystanders, and no visitor": ["bystander"] * 12,
}

if __name__ == "__main__":
    parts = sys.argv[1] if sys.argv[1:] else "sites days lenses difficult"
    day_count = int(sys.argv[2]) if sys.argv[2:] else 300
    first_seed = int(sys.argv[3]) if sys.argv[3:] else 2027
    seeds = range(first_seed, first_seed + day_count)
    if "sites" in parts:
        header = ["Site", "Truth", "Side angle", "Tilt", "`door_yaw` error", "Facing"]
        table(header, map(measure_site, SITES))
    if "days" in parts:
        models = {"Simulated": ModelErrors, "Measured": MeasuredErrors}
        body = ([name, *measure_days(DAY, seeds, make_errors=e)] for name, e in models.items())
        table(["Model errors", *DAY_COLUMNS], body)
    seeds = seeds[: day_count // 6]
    if "lenses" in parts:
        body = (row for equidistant in (False, True) for row in measure_lenses(seeds, equidistant))
        table(["Lens", "Calibration", "At the center", "Excess, to 45°", "Excess, at 45°"], body)
    if "difficult" in parts:
        body = ([name, *measure_days(kinds, seeds)] for name, kinds in DIFFICULT_DAYS.items())
        table(["Day", *DAY_COLUMNS], body)
