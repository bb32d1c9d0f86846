"""Reduces one track to a bounded summary: where it stood still, and the arc that it turned."""

import math
from typing import NamedTuple

import numpy as np

from ..geometry import Box, Floats, compute_angle, compute_box_distance
from .samples import MAX_SPREAD_DEG, PoseSample, stack_samples
from .sectors import SECTOR_COUNT

MAX_STOPS = 4
"""Kept for a visit: those nearest to the camera."""
_MIN_STOP_S = 1.0
"""A head that is still for less time is walking, or turning."""
_MAX_STOP_S = 60.0
"""A head that is still for longer is a poster, or a person who is not waiting at the door."""
_MAX_SWAY = 0.25
"""In head sizes: how far a head may move during a stop."""
_MIN_TOLERANCE_DEG, _MAX_TOLERANCE_DEG = 12.0, 20.0
"""Between these, the nose may vary by its spread during a stop."""
_MIN_TRAVEL, _MIN_TURN_DEG = 0.5, 30.0
"""In head sizes, and degrees. A track that neither moves nor turns this much is a poster."""
_MAX_SEGMENT_SAMPLES = 50
"""Five seconds of samples. More would hardly change their median."""
_CELL_SIZE = 0.25
"""In half widths of the frame. An arc keeps one sample for each sector in each such cell."""
_MAX_ARC_SAMPLES = 144
"""Enough for a full turn, and for crossing the frame several times."""


class VisitSamples(NamedTuple):
    """Arrays of `PoseSample` rows."""

    stops: Floats
    """The median of each period in which the head was still, in time order."""
    arc: Floats
    """Samples from while the head was walking or turning."""


class _Segment:
    """Consecutive samples of nearly one position and pose."""

    def __init__(self, sample: PoseSample, box: Box, time: float) -> None:
        self.samples, self.box = [sample], box
        self.start_time = self.end_time = time
        self._nose_sum = sample[:3]

    @property
    def duration(self) -> float:
        return self.end_time - self.start_time

    def try_extend(self, sample: PoseSample, box: Box, time: float) -> bool:
        tolerance = min(_MAX_TOLERANCE_DEG, max(_MIN_TOLERANCE_DEG, sample.spread))
        if compute_box_distance(self.box, box) > _MAX_SWAY:
            return False
        if _compute_angle_between(self._nose_sum, sample[:3]) > tolerance:
            return False
        self.end_time = time
        if len(self.samples) < _MAX_SEGMENT_SAMPLES:
            self.samples.append(sample)
            toward, right, up = self._nose_sum
            self._nose_sum = toward + sample.toward, right + sample.right, up + sample.up
        return True

    def compute_stop(self) -> PoseSample | None:
        if not _MIN_STOP_S <= self.duration <= _MAX_STOP_S:
            return None
        return PoseSample(*np.median(self.samples, axis=0).tolist())


class VisitRecorder:
    """Splits a track's samples into still segments. The long ones are stops, the rest the arc."""

    def __init__(self, sample: PoseSample, box: Box, time: float) -> None:
        self.last_time = time
        self._first_nose, self._first_box = sample[:3], box
        self._has_moved = False
        self._segment = _Segment(sample, box, time)
        self._stops: list[PoseSample] = []
        self._arc: dict[tuple[int, int, int], PoseSample] = {}

    def add_sample(self, sample: PoseSample, box: Box, time: float) -> bool:
        """Add the head at `time` seconds, and return whether that ended a stop."""
        self.last_time = time
        if sample.spread > MAX_SPREAD_DEG:
            return False
        self._has_moved = (
            self._has_moved
            or compute_box_distance(self._first_box, box) > _MIN_TRAVEL
            or _compute_angle_between(self._first_nose, sample[:3]) > _MIN_TURN_DEG
        )
        if self._segment.try_extend(sample, box, time):
            return False
        self._stops = self._list_stops()
        was_still = self._segment.duration >= _MIN_STOP_S
        if not was_still:
            for moving in self._segment.samples:
                self._add_to_arc(moving)
        self._segment = _Segment(sample, box, time)
        return was_still

    def summarize(self) -> VisitSamples | None:
        """Return the visit so far, or None if the head has never moved."""
        if not self._has_moved:
            return None
        return VisitSamples(stack_samples(self._list_stops()), stack_samples([*self._arc.values()]))

    def _list_stops(self) -> list[PoseSample]:
        stop = self._segment.compute_stop()
        stops = [*self._stops, stop] if stop else self._stops
        if len(stops) > MAX_STOPS:
            stops.remove(min(stops, key=lambda stop: stop.size))
        return stops

    def _add_to_arc(self, sample: PoseSample) -> None:
        sector = round(compute_angle(sample.toward, sample.right) * SECTOR_COUNT / 360)
        if len(self._arc) < _MAX_ARC_SAMPLES:
            self._arc[sector, round(sample.x / _CELL_SIZE), round(sample.y / _CELL_SIZE)] = sample


def _compute_angle_between(a: tuple[float, float, float], b: tuple[float, float, float]) -> float:
    dot = a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
    lengths = math.hypot(*a) * math.hypot(*b)
    return math.degrees(math.acos(max(-1, min(1, dot / lengths)))) if lengths else 0.0
