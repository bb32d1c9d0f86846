"""What a review finds. Times are seconds on a timeline, unless they are a datetime."""

import csv
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from ..gate.events import VisitSummary
from ..io.cells import escape_path_cell
from ..sources.timeline import Timeline
from .samples import PoseSamples
from .spool import Blob

TABLE_COLUMNS = (
    *("visit", "start", "source", "time", "seconds", "faced", "blocked_by"),
    *("closest_yaw", "longest_dwell", "required_angle"),
)


def get_local_time(timeline: Timeline, time: float) -> datetime | None:
    """Return a timeline's `time` in this machine's time zone, if its start is known."""
    return timeline.start_time and (timeline.start_time + timedelta(seconds=time)).astimezone()


@dataclass
class Interval:
    """A part of a timeline, with a JPEG of it."""

    timeline: Timeline
    start: float
    end: float
    image: Blob | None = None

    @property
    def local_time(self) -> datetime | None:
        return get_local_time(self.timeline, self.start)


@dataclass(kw_only=True)
class VisitRecord(Interval):
    number: int
    """From 1, in order of arrival over all timelines."""
    summary: VisitSummary
    samples: PoseSamples
    facing_time: float | None

    def to_row(self) -> dict[str, Any]:
        """Return the visit as `--json` prints it. The keys are `TABLE_COLUMNS`."""
        path, offset = self.timeline.locate(self.start)
        start = self.local_time and self.local_time.isoformat(timespec="milliseconds")
        row = {"visit": self.number, "start": start, "source": str(path), "time": round(offset, 3)}
        row |= self.summary.to_dict()
        return {column: row.get(column) for column in TABLE_COLUMNS}


@dataclass
class Findings:
    """Everything that a review collects."""

    recordings: list[Interval] = field(default_factory=list)
    """The part of each timeline that was read."""
    visits: list[VisitRecord] = field(default_factory=list)
    headless_motion: list[Interval] = field(default_factory=list)
    obscured: list[Interval] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def print_csv(rows: Iterable[dict[str, Any]]) -> None:
    """Print rows from `VisitRecord.to_row` on stdout, under a header."""
    writer = csv.DictWriter(sys.stdout, TABLE_COLUMNS, lineterminator="\n")
    writer.writeheader()
    for row in rows:
        faced = "true" if row["faced"] else "false"
        writer.writerow(row | {"source": escape_path_cell(row["source"]), "faced": faced})
