"""Computes the geometry of the report's charts. The template draws them as SVG."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from ..gate.config import GateConfig
from .records import Findings, Interval, VisitRecord, get_local_time

YAW_CHART_WIDTH = 200
"""In SVG units. It is also the most points that a visit's line has."""
_TICK_STEPS_S = 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 14400, 21600
_MAX_TICK_COUNT = 5
"""Labels that fit across a phone."""
_DAY_S = 86400


def format_duration(seconds: float) -> str:
    """Return M:SS, or H:MM:SS from an hour on."""
    minutes, seconds = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def compute_x(visit: VisitRecord, time: float) -> int:
    """Return the position of `time` on a visit's yaw chart."""
    return round(YAW_CHART_WIDTH * (time - visit.start) / max(visit.end - visit.start, 1e-3))


def build_yaw_path(visit: VisitRecord, config: GateConfig) -> str:
    """Return SVG path data of the yaw that the limits apply to. Its y is minus the yaw."""
    commands, previous_x, previous_yaw = [], -1, math.inf
    for time, head in visit.samples.replay():
        if not head:
            previous_yaw = math.inf
        elif (x := compute_x(visit, time)) > previous_x:
            yaw = config.select_angles(head)[0]
            is_break = abs(yaw - previous_yaw) > 180  # unseen, or wrapped around behind
            commands.append(f"M{x} {-yaw:.0f}h0" if is_break else f"L{x} {-yaw:.0f}")
            previous_x, previous_yaw = x, yaw
    return "".join(commands)


@dataclass
class Mark:
    lane: str
    start: float
    end: float
    anchor: str | None


@dataclass
class TimelineChart:
    """One day of dated recordings, in seconds from midnight; or one undated timeline."""

    title: str
    is_dated: bool
    marks: list[Mark]

    def __post_init__(self) -> None:
        self._start = min(mark.start for mark in self.marks)
        self._duration = max(max(mark.end for mark in self.marks) - self._start, 1)

    def to_percent(self, time: float) -> float:
        """Return the position of `time` across the chart."""
        return round(100 * (time - self._start) / self._duration, 2)

    def list_ticks(self) -> Iterator[tuple[float, str]]:
        """Yield the position and the label of each tick."""
        steps = (step for step in _TICK_STEPS_S if self._duration / step < _MAX_TICK_COUNT)
        step = next(steps, _DAY_S)
        first, last = math.ceil(self._start / step) * step, int(self._start + self._duration)
        for time in range(first, last + 1, step):
            clock = f"{time // 3600 % 24:02}:{time // 60 % 60:02}" + f":{time % 60:02}" * (
                step < 60
            )
            yield self.to_percent(time), clock if self.is_dated else format_duration(time)


def build_timeline_charts(findings: Findings) -> list[TimelineChart]:
    """Return a chart for each day, and one for each timeline whose start is unknown."""
    items: list[tuple[Interval, str, str | None]] = [
        *((recording, "recorded", None) for recording in findings.recordings),
        *((interval, "obscured", "obscured") for interval in findings.obscured),
        *((m, "motion", f"motion-{n}") for n, m in enumerate(findings.headless_motion, 1)),
        *(
            (v, "opened" if v.summary.faced else "shut", f"visit-{v.number}")
            for v in findings.visits
        ),
    ]
    marks_by_chart: dict[tuple[bool, str], list[Mark]] = {}
    for interval, lane, anchor in items:
        for key, start, end in _split_by_day(interval):
            marks_by_chart.setdefault(key, []).append(Mark(lane, start, end, anchor))
    return [TimelineChart(title, dated, marks) for (dated, title), marks in marks_by_chart.items()]


def _split_by_day(interval: Interval) -> Iterator[tuple[tuple[bool, str], float, float]]:
    time = interval.start
    if not interval.timeline.start_time:
        yield (False, str(interval.timeline.locate(0)[0])), time, interval.end
    while time <= interval.end and (local := get_local_time(interval.timeline, time)):
        start = 3600 * local.hour + 60 * local.minute + local.second + local.microsecond / 1e6
        yield (True, f"{local:%A %Y-%m-%d}"), start, min(start + interval.end - time, _DAY_S)
        time += _DAY_S - start + 1e-3
