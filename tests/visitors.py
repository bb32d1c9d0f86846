"""Simulates the tracked heads of a day at a door, for the tests and benchmarks of calibration."""

from dataclasses import dataclass

import numpy as np

from yawgate import Box, Calibrator, Head, VisitCalibrator
from yawgate.geometry import compute_nose_vector, compute_yaw, wrap_angle

FRAME_SIZE = 640, 480
FPS = 10
DAY = ["visitor"] * 10 + ["phone"] * 2 + ["bystander"] + ["passer-by"] * 7
"""Twenty visits, a third of them passers-by."""


@dataclass(frozen=True)
class Camera:
    """A mounted camera. Without `fov`, every line of sight is parallel to its axis."""

    side_angle: float = 0
    tilt: float = 0
    roll: float = 0
    fov: float | None = None
    equidistant: bool = False

    def compute_x(self, degrees):
        """Return the position, in half widths, that is `degrees` to the right of the axis."""
        if self.equidistant:
            return degrees / (self.fov / 2)
        return np.tan(np.radians(degrees)) / np.tan(np.radians(self.fov / 2))

    def view_noses(self, door_yaw, door_pitch, x, y):
        """Return nose vectors (n, 3) relative to each head's line of sight."""
        noses = compute_nose_vector(np.add(door_yaw, self.side_angle), door_pitch).reshape(-1, 3)
        noses = rotate(noses, np.radians([0, self.tilt, 0]))
        noses = rotate(noses, np.radians([-self.roll, 0, 0]))
        if self.fov is None:
            return noses
        radius, half_fov = np.hypot(x, y) + 1e-12, np.radians(self.fov / 2)
        angle = radius * half_fov if self.equidistant else np.arctan(radius * np.tan(half_fov))
        return rotate(noses, (np.array([0 * x, -y, x]) * angle / radius).T)

    def view_head(self, door_yaw, door_pitch=0.0, x=0.0, y=0.0):
        """Return the head that an exact model reports."""
        (nose,) = self.view_noses(door_yaw, door_pitch, x, y)
        pitch = np.degrees(np.arcsin(nose[2]))
        return Head(make_box(x, y, 0.25), compute_yaw(nose), pitch, 8, 1, tuple(nose[:2]), id=1)


def rotate(vectors, rotation):
    """Rodrigues' formula, for a rotation vector in radians."""
    angle = np.linalg.norm(rotation, axis=-1, keepdims=True) + 1e-100
    axis = rotation / angle
    along = axis * (vectors * axis).sum(axis=-1, keepdims=True)
    return along + (vectors - along) * np.cos(angle) + np.cross(axis, vectors) * np.sin(angle)


def make_box(x, y, size):
    half_width, half_height = FRAME_SIZE[0] / 2, FRAME_SIZE[1] / 2
    return Box.from_center((1 + x) * half_width, half_height - y * half_width, size * half_width)


def make_error_curve(sigma, random):
    """Return a function of yaw with this standard deviation, which changes over 30 degrees."""
    orders = np.arange(7)
    amplitudes = np.exp(-((orders * np.radians(30)) ** 2) / 4)
    amplitudes = sigma * amplitudes / np.linalg.norm(amplitudes)
    amplitudes = amplitudes * (random.normal(size=(7, 2)) @ [1, 1j])
    return lambda yaws: (np.exp(1j * np.radians(yaws)[:, None] * orders) @ amplitudes).real


class ModelErrors:
    """Errors of yaw, pitch and radius: one part for the door, one for each person, one a frame."""

    def __init__(self, random, pitch_gain):
        self.random, self.pitch_gain = random, pitch_gain
        self.door_curves = [make_error_curve(sigma, random) for sigma in (1, 1.5, 0.01)]

    def predict(self, noses):
        """Return the yaw, pitch, radius and spread for one person's true `noses`."""
        random, yaw = self.random, compute_yaw(noses)
        scale = np.where(np.abs(yaw) > 100, 2, 1)
        yaw_error, pitch_error, radius_error = (
            scale * (curve(yaw) + make_error_curve(sigma, random)(yaw))
            + scale * random.normal(0, sigma / 2, len(yaw))
            for curve, sigma in zip(self.door_curves, (3, 3, 0.02), strict=True)
        )
        pitch = np.degrees(np.arcsin(noses[:, 2])) * self.pitch_gain * random.normal(1, 0.06)
        radius = np.hypot(*noses.T[:2]) * (1 + radius_error)
        return wrap_angle(yaw + yaw_error), pitch + pitch_error, radius, 9.0 * scale


def plan_visit(kind, random, spot):
    """Return keyframes of (seconds since the previous, door yaw, door pitch, x, head size)."""
    enter, leave = random.choice([-1, 1], 2)
    size, yaw, pitch = random.normal(0.25, 0.02), random.normal(0, 5), random.normal(0, 4)
    walking_pitch = pitch + random.normal(-3, 3)
    if kind == "poster":
        return [(0, 35, 10, 0.6, 0.25), (random.uniform(2, 8), 35, 10, 0.6, 0.25)]
    if kind == "passer-by":
        yaw, pitch = 90 * enter + random.normal(0, 15), pitch - 30 * (random.random() < 0.2)
        return [(0, yaw, pitch, -enter, 0.15), (3, yaw + random.normal(0, 20), pitch, enter, 0.15)]
    if kind == "phone":
        yaw, pitch = random.normal(0, 12), random.uniform(-45, -20)
        walking_pitch = random.choice([pitch, walking_pitch])
    if kind == "bystander":
        yaw = random.choice([-1, 1]) * random.uniform(40, 180)
    if kind == "distant":
        yaw, size = yaw + 45, 0.1
    stops = [(yaw, pitch, spot, size)]
    if kind == "queue":
        stops[:0] = [(random.normal(-50, 5), pitch, spot + x, size) for x in (0.6, 0.4, 0.2)]
    keyframes = [(0, enter * random.uniform(20, 90), walking_pitch, stops[0][2] - enter * 0.7, 0.2)]
    for stop in stops:
        keyframes += [(1.5, *stop), (random.uniform(1.5, 5), *stop)]
    exit_yaw = leave * random.uniform(70, 180)
    return [
        *keyframes,
        (1.2, exit_yaw, walking_pitch, spot + 0.1 * leave, size),
        (1.2, exit_yaw, walking_pitch, spot + 0.7 * leave, 0.2),
    ]


def simulate_visit(camera, keyframes, errors, track_id):
    """Return the head in each frame that shows it."""
    durations, *columns = np.array(keyframes, float).T
    times = np.arange(0, durations.sum(), 1 / FPS)
    door_yaw, door_pitch, x, size = (np.interp(times, durations.cumsum(), c) for c in columns)
    y = np.full(len(times), errors.random.normal(0, 0.06))
    yaw, pitch, radius, spread = errors.predict(camera.view_noses(door_yaw, door_pitch, x, y))
    points = radius[:, None] * compute_nose_vector(yaw, 0)[:, :2]
    rows = np.column_stack([x, y, size, yaw, pitch, spread, points])[np.abs(x) < 1].tolist()
    return [Head(make_box(*row[:3]), *row[3:6], 1, tuple(row[6:]), id=track_id) for row in rows]


def simulate_day(tracker, camera, kinds, seed, max_x=0.1, make_errors=ModelErrors):
    """Yield (heads, time) for visits of these `kinds`, which stop within `max_x` of the center."""
    random = np.random.default_rng(seed)
    errors, time = make_errors(random, tracker.estimator.model.thresholds.pitch_gain), 0.0
    for track_id, kind in enumerate(random.permutation(kinds), 1):
        keyframes = plan_visit(kind, random, random.uniform(-max_x, max_x))
        for head in simulate_visit(camera, keyframes, errors, track_id):
            yield [head], (time := time + 1 / FPS)
        yield [], (time := time + 10)


def record_day(tracker, camera, kinds, seed, fov=None, **options):
    """Return a calibrator that has seen the day."""
    calibrator = VisitCalibrator(tracker, fov)
    for heads, time in simulate_day(tracker, camera, kinds, seed, **options):
        calibrator.update(heads, time, FRAME_SIZE)
    return calibrator


def record_turn(tracker, camera, fov=None, x=0.0):
    """Return a calibrator that has seen an exact turn at `x`."""
    calibrator = Calibrator(tracker, fov)
    for index, yaw in enumerate([0] * 25 + list(range(0, 360, 5))):
        calibrator.update([camera.view_head(yaw, x=x)], index / FPS, FRAME_SIZE)
    return calibrator


def compute_yaw_error(calibration, camera, off_axis_deg=0):
    """Return the mean error of `door_yaw` on exact frontal heads, this far right of the axis."""
    x, yaws = camera.compute_x(off_axis_deg) if off_axis_deg else 0.0, np.arange(-30, 31, 15)
    mapped = [calibration.to_door(camera.view_head(yaw, x=x), FRAME_SIZE)[0] for yaw in yaws]
    return np.abs(wrap_angle(mapped - yaws)).mean()
