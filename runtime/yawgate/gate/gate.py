"""Turns tracked heads into visits and their events."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from time import monotonic

from ..errors import InputError
from ..head import Head
from ..tracking.clock import check_time
from .best_frame import LazyImage
from .config import GateConfig
from .events import Event
from .visit import VISIT_TIMEOUT_S, Visit

MAX_OPEN_WITHOUT_FRAMES_S = 2.0
"""`is_open` turns false this long after the last update. It exceeds any usable frame interval."""


class Gate:
    """Reports when a visitor faces the door: within the limits, steadily, for `dwell` seconds.

    The limits are the fields of `GateConfig`. They are kept as `config`, which may be replaced
    between frames. `clock` returns real seconds, and is used only for `is_open`.

    Raises:
        InputError: A limit has the wrong type or is out of range.
    """

    def __init__(
        self,
        max_yaw: float = GateConfig.max_yaw,
        max_pitch: float = GateConfig.max_pitch,
        dwell: float = GateConfig.dwell,
        min_score: float = GateConfig.min_score,
        max_spread: float = GateConfig.max_spread,
        facing: str = GateConfig.facing,
        *,
        clock: Callable[[], float] = monotonic,
    ) -> None:
        self.config = GateConfig(max_yaw, max_pitch, dwell, min_score, max_spread, facing)
        self._clock = clock
        self._visits: dict[int, Visit] = {}
        self._frame_time = self._open_deadline = -math.inf

    @classmethod
    def from_config(cls, config: GateConfig) -> "Gate":
        """Create a gate with the limits of `config`."""
        return cls(**vars(config))

    @property
    def is_open(self) -> bool:
        """Whether anyone faces the door. False once `update` has not been called for 2 s."""
        is_facing = any(visit.is_facing for visit in list(self._visits.values()))
        return is_facing and self._clock() <= self._open_deadline

    @property
    def visitors(self) -> int:
        """The number of visits that have had `arrived` and no `left`."""
        return len(self._visits)

    def update(
        self, heads: Sequence[Head], time: float, colour: LazyImage | None = None
    ) -> list[Event]:
        """Return the events of the next frame, and set each head's `facing`.

        Args:
            heads: From `Tracker.update`. Static heads are ignored.
            time: The frame's time, in seconds.
            colour: Returns this frame, upright and in color. It is kept in place of a copy of the
                tracked frame, and called only if that best frame's `image` or `crop()` is used.

        Raises:
            InputError: `time` is not a finite number, or a head has no id.
        """
        check_time(time)
        events = self.close(time) if time < self._frame_time else []
        self._frame_time = time
        if not heads and not self._visits:
            return events
        self._open_deadline = self._clock() + MAX_OPEN_WITHOUT_FRAMES_S
        for head in heads:
            if head.id is None:
                raise InputError("the gate needs heads with ids, as Tracker.update gives them")
            if head.is_static:
                continue
            visit = self._visits.get(head.id)
            if visit is None:
                visit = self._visits[head.id] = Visit(head.id, head, time)
                events.append(visit.create_event("arrived", time))
            events += visit.observe(head, time, colour, self.config)
            head.facing = visit.is_facing
        for visit in [visit for visit in self._visits.values() if visit.last_seen_time < time]:
            if time - visit.last_seen_time > VISIT_TIMEOUT_S and not visit.lease.is_occluded:
                events += self._visits.pop(visit.id).end(time, self.config)
            else:
                events += visit.mark_missed(time)
        return [self._count_others(event) for event in events]

    def close(self, time: float) -> list[Event]:
        """End every visit at `time`, in seconds, and return the events: the source has stopped."""
        visits, self._visits = self._visits, {}
        return [event for visit in visits.values() for event in visit.end(time, self.config)]

    def _count_others(self, event: Event) -> Event:
        if event.event not in ("facing", "better"):
            return event
        others = (visit for visit in self._visits.values() if visit.id != event.id)
        return replace(event, others=sum(visit.is_present(event.time) for visit in others))
