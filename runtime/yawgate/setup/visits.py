"""The latest visits, with their crops, by which the installer judges the gate."""

from collections import deque
from dataclasses import dataclass
from typing import Any

from ..gate.events import Event, VisitSummary
from ..review.presentation import describe_outcome
from .view import encode_crop

_MAX_VISITS = 20
"""More than anyone scrolls through while trying a door."""


@dataclass
class _Visit:
    number: int
    faced: bool = False
    summary: VisitSummary | None = None
    crop_name: str | None = None
    """New for each new crop, so that the browser loads it."""
    crop_jpeg: bytes = b""


class VisitLog:
    """The last 20 visits, numbered from 1."""

    def __init__(self) -> None:
        self._latest: deque[_Visit] = deque(maxlen=_MAX_VISITS)
        self._active: dict[int, _Visit] = {}
        self._visit_count = 0

    def add_event(self, event: Event) -> None:
        """Record one of the gate's events."""
        if event.event == "arrived":
            self._visit_count += 1  # not the id, which restarts with each new tracker
            self._active[event.id] = _Visit(self._visit_count)
            self._latest.appendleft(self._active[event.id])
        visit = self._active[event.id]
        visit.faced |= event.event == "facing"
        if event.best:
            visit.crop_name = f"{visit.number}-{event.best.time:.3f}.jpg"
            visit.crop_jpeg = encode_crop(event.best)
        if event.event == "left":
            self._active.pop(event.id).summary = event.visit

    def clear_ended_visits(self) -> None:
        """Forget the visits that have ended."""
        self._latest = deque((visit for visit in self._latest if not visit.summary), _MAX_VISITS)

    def get_crop(self, name: str) -> bytes | None:
        """Return the JPEG that `to_list` links to as `crops/NAME`, if it is still kept."""
        return next((visit.crop_jpeg for visit in self._latest if visit.crop_name == name), None)

    def to_list(self) -> list[dict[str, Any]]:
        """Return the visits for the page, newest first."""
        return [
            {
                "number": visit.number,
                "faced": visit.faced,
                "ended": bool(visit.summary),
                "crop": visit.crop_name and f"crops/{visit.crop_name}",
                "detail": describe_outcome(visit.summary) if visit.summary else "Still here.",
            }
            for visit in self._latest
        ]
