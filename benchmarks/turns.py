"""The calibration's tilt on simulated turns, against the tilt from the pitch alone.

python benchmarks/turns.py [TRIALS] [SEED]
"""

import sys
from collections.abc import Iterator

import numpy as np
from common import table

from yawgate import Box, Calibrator, Head, Tracker
from yawgate.geometry import compute_nose_vector, compute_yaw, wrap_angle

TRACKER = Tracker()
GAIN = TRACKER.estimator.model.thresholds.pitch_gain
YAWS = np.concatenate([np.zeros(25), np.arange(0, 360, 3)])
"""The turn about the vertical, at 15 frames a second."""


def draw_smooth_error(size: float, random: np.random.Generator) -> np.ndarray:
    """An error that changes over about 30 degrees of turn, with a standard deviation of `size`."""
    orders = np.arange(1, 7)
    amplitudes = np.exp(-((orders * np.radians(30)) ** 2) / 4)
    amplitudes *= size / np.linalg.norm(amplitudes)
    waves = np.exp(1j * np.radians(YAWS)[:, None] * orders)
    return (waves @ (amplitudes * (random.normal(size=(6, 2)) @ [1, 1j]))).real


def simulate_turn(tilt: float, nod_is_real: bool, random: np.random.Generator) -> Iterator[Head]:
    """One installer, who nods by up to 10 degrees on the front or the back half of the turn."""
    half = (np.abs(wrap_angle(YAWS)) < 90) == random.choice([True, False])
    nod = half * random.uniform(-10, 10)
    cos, sin = np.cos(np.radians(tilt)), np.sin(np.radians(tilt))
    to_camera = np.array([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]])
    yaws = YAWS + random.uniform(-30, 30)
    nodding, level = (compute_nose_vector(yaws, pitch) @ to_camera for pitch in (nod, 0))
    nose = nodding if nod_is_real else level
    pitch = np.degrees(np.arcsin(nodding[:, 2])) * GAIN * random.normal(
        1, 0.06
    ) + draw_smooth_error(3, random)
    yaw = compute_yaw(nose) + draw_smooth_error(3, random) + random.normal(0, 1, len(YAWS))
    radius = np.hypot(*nose.T[:2]) * (
        1 + draw_smooth_error(0.02, random) + random.normal(0, 0.01, len(YAWS))
    )
    points = radius[:, None] * compute_nose_vector(yaw, 0)[:, :2]
    for angle, predicted_pitch, point in zip(wrap_angle(yaw), pitch, points.tolist(), strict=True):
        yield Head(Box(0, 0, 80, 80), angle, predicted_pitch, 6, 1, tuple(point))


def measure_tilt(
    tilt: float, nod_is_real: bool, trials: int, random: np.random.Generator
) -> list[object]:
    reports = []
    for _ in range(trials):
        calibrator = Calibrator(TRACKER)
        for index, head in enumerate(simulate_turn(tilt, nod_is_real, random)):
            calibrator.update([head], index / 15)
        reports.append(calibrator.finish().report)
    pitch, both = (
        np.mean([abs(report[name]["degrees"] - tilt) for report in reports])
        for name in ("tilt_from_pitch", "tilt")
    )
    low, high = np.array([report["tilt"]["interval"] for report in reports]).T
    weight, conflicts = np.mean([[r["ellipse_weight"], r["conflict"]] for r in reports], axis=0)
    fractions = 1 - both / pitch, np.mean((low <= tilt) & (tilt <= high)), conflicts
    return [tilt, pitch, both, weight, *(round(100 * fraction) for fraction in fractions)]


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 400
    random = np.random.default_rng(int(sys.argv[2]) if sys.argv[2:] else 2027)
    columns = [
        "Pitch alone",
        "Combined",
        "Ellipse weight",
        "Reduction, %",
        "Coverage, %",
        "Conflicts, %",
    ]
    body = (
        [name, *measure_tilt(tilt, real, trials, random)]
        for name, real in (("Real", True), ("Model error", False))
        for tilt in range(0, 60, 10)
    )
    table(["Nod", "Tilt", *columns], body)
