"""Tracking, events and calibration on the rendered sites, and tracking on a real clip."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
from common import DATA, box_of, rows, table

from yawgate import Box, Calibration, Calibrator, Estimator, Gate, Tracker
from yawgate.geometry import wrap_angle
from yawgate.io.images import GrayImage
from yawgate.io.video import read_video

SITES = {"level": (0, 0), "sample": (10, 8), "side": (28, 5), "high": (-15, 40)}
"""The true side angle and tilt of each."""
ESTIMATOR = Estimator()


def read_truth(site: str, video: str) -> dict[int, list[dict[str, str]]]:
    by_frame = defaultdict(list)
    for row in rows(f"sites/{site}/truth.csv"):
        if row["video"] == video:
            by_frame[int(row["frame"])].append(row)
    return by_frame


@cache
def calibrate(site: str, part: str = "full") -> Calibration:
    """`part` is the full turn, its `first` half, or only `left-right` of the door."""
    tracker = Tracker(ESTIMATOR)
    calibrator, truth = Calibrator(tracker), read_truth(site, "calibration.mp4")
    for frame in read_video(DATA / "sites" / site / "calibration.mp4"):
        heads = tracker.update(frame.pixels, frame.time)
        turn = float(truth[frame.number][0]["door_yaw"]) if truth[frame.number] else 0
        if {"full": True, "first": turn >= 0, "left-right": abs(turn) <= 90}[part]:
            calibrator.update(heads, frame.time)
    return calibrator.finish()


def reduce_to_zero_offset(calibration: Calibration, site: str) -> Calibration:
    tracker = Tracker(ESTIMATOR)
    frames = [f for f in read_video(DATA / "sites" / site / "calibration.mp4") if f.number < 60]
    zero = np.radians(np.median([h.yaw for f in frames for h in tracker.update(f.pixels, f.time)]))
    turn = (np.cos(zero), np.sin(zero)), (-np.sin(zero), np.cos(zero))
    return replace(calibration, up=(0, 0, 1), center=(0, 0), to_circle=turn)


def score_visits(site: str, calibration: Calibration | None = None) -> dict[str, object]:
    tracker, gate, truth = Tracker(ESTIMATOR, calibration), Gate(), read_truth(site, "visits.mp4")
    visitors_of, facing, found, errors, false = defaultdict(set), [], [], [], 0
    for frame in read_video(DATA / "sites" / site / "visits.mp4"):
        heads = tracker.update(frame.pixels, frame.time)
        facing += [e.id for e in gate.update(heads, frame.time) if e.event == "facing"]
        height, width = frame.pixels.shape
        boxes = [Box(*box_of(row)) for row in truth[frame.number]]
        for head in heads:
            visitors_of[head.id] |= set()
            false += all(head.box.compute_overlap(box) < 0.5 for box in boxes)
        for row, box in zip(truth[frame.number], boxes, strict=True):
            if box.compute_intersection(Box(0, 0, width, height)) < box.w * box.h:
                continue
            head = next(
                (h for h in heads if h.box.compute_intersection(box) > 0.5 * box.w**2), None
            )
            found.append(head is not None)
            if head:
                visitors_of[head.id].add(row["visitor"])
                yaw = head.door_yaw if calibration else head.yaw
                errors.append(abs(wrap_angle(yaw - float(row["door_yaw"]))))
    return {
        "Visitor of each id": " ".join("+".join(sorted(v)) or "?" for v in visitors_of.values()),
        "Facing": " ".join("+".join(sorted(visitors_of[i])) for i in facing),
        "Found, %": 100 * float(np.mean(found)),
        "False heads": false,
        "Error": float(np.mean(errors)),
    }


def measure_tracking() -> Iterator[list[object]]:
    for site in SITES:
        yield [site, "no", *score_visits(site).values()]
        yield [site, "yes", *score_visits(site, calibrate(site)).values()]


def measure_door_errors() -> Iterator[list[object]]:
    for site, angles in SITES.items():
        parts = [calibrate(site, part) for part in ("full", "first", "left-right")]
        calibrations = [
            None,
            reduce_to_zero_offset(parts[0], site),
            *parts,
            Calibration.from_angles(*angles),
        ]
        yield [site, *(score_visits(site, calibration)["Error"] for calibration in calibrations)]


def measure_extrinsics() -> Iterator[list[object]]:
    for site, (side_angle, tilt) in SITES.items():
        report = calibrate(site).report
        names = "side_angle", "tilt", "tilt_from_pitch", "tilt_from_ellipse"
        cells = [report[n] and "{degrees} {interval}".format(**report[n]) for n in names]
        bounds = zip((side_angle, tilt), (report[n]["interval"] for n in names[:2]), strict=True)
        covered_count = sum(low <= true <= high for true, (low, high) in bounds)
        yield [
            site,
            f"{side_angle}, {tilt}",
            *cells,
            report["ellipse_weight"],
            f"{covered_count} of 2",
        ]


def measure_jitter(image: GrayImage) -> float:
    """On a still image with fresh sensor noise, 3 gray levels, in each frame."""
    tracker, random = Tracker(ESTIMATOR), np.random.default_rng(0)
    noisy = (
        (image + random.normal(0, 3, image.shape)).clip(0, 255).astype(np.uint8) for _ in range(90)
    )
    yaws = [h.yaw for n, frame in enumerate(noisy) for h in tracker.update(frame, n / 15)[:1]]
    return float(wrap_angle(np.array(yaws[15:]) - yaws[15]).std())


def measure_real_clip() -> Iterator[list[object]]:
    tracker, gate, seen, facing = Tracker(ESTIMATOR), Gate(), defaultdict(list), []
    for frame in read_video(DATA / "intel" / "one-by-one-person-detection.mp4"):
        heads = tracker.update(frame.pixels, frame.time)
        facing += [e.id for e in gate.update(heads, frame.time) if e.event == "facing"]
        for head in heads:
            seen[head.id].append([frame.number, head.box.center[1], head.box.w, abs(head.yaw)])
    for number, samples in seen.items():
        span = f"{samples[0][0]}-{samples[-1][0]}"
        yield [number, span, len(samples), *np.median(samples, axis=0)[1:], number in facing]


if __name__ == "__main__":
    columns = ["Visitor of each id", "Facing", "Found, %", "False heads", "Error"]
    table(["Site", "Calibrated", *columns], measure_tracking())
    columns = ["None", "Zero alone", "Full turn", "First half", "Left and right"]
    table(["Site", *columns, "True angles, given"], measure_door_errors())
    columns = ["Side angle", "Tilt", "By the pitch", "By the ellipse", "Ellipse weight", "Held"]
    table(["Site", "Truth", *columns], measure_extrinsics())
    stills = [f for f in read_video(DATA / "sites/level/calibration.mp4") if f.number % 30 == 15][
        1:
    ]
    table(["Frame", "Jitter"], ([frame.number, measure_jitter(frame.pixels)] for frame in stills))
    table(
        ["Id", "Frames", "Seen in", "Centre y", "Size", "Abs. yaw", "Facing"], measure_real_clip()
    )
