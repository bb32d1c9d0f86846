"""Shows how far a review has come, on stderr."""

import logging
import sys
import time

from ..sinks.base import DoorEvent, EventSink, Subscription
from .charts import format_duration

logger = logging.getLogger(__name__)

_TERMINAL_INTERVAL_S, _LOG_INTERVAL_S = 0.25, 10.0


class ProgressSink(EventSink):
    """One line that is rewritten on a terminal, and otherwise a log line every ten seconds."""

    subscription = Subscription(events=frozenset({"frame", "arrived"}), inline=True)

    def __init__(self, total_seconds: float) -> None:
        self._total_seconds, self._visit_count = total_seconds, 0
        self._finished_seconds = self._timeline_seconds = 0.0
        self._is_terminal = bool(sys.stderr and sys.stderr.isatty())
        self._start_time = self._shown_time = time.monotonic()

    def handle_event(self, event: DoorEvent) -> None:
        """Count a visit or a frame."""
        if event.name == "arrived":
            self._visit_count += 1
        elif event.frame:
            self._timeline_seconds = event.frame.time
            interval = _TERMINAL_INTERVAL_S if self._is_terminal else _LOG_INTERVAL_S
            if (now := time.monotonic()) - self._shown_time >= interval:
                self._shown_time = now
                self._show_progress(now - self._start_time)

    def close(self) -> None:
        """End a timeline. The sink can then serve the next."""
        self._finished_seconds += self._timeline_seconds
        self._timeline_seconds = 0.0
        if self._is_terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def _show_progress(self, elapsed: float) -> None:
        done = max(self._finished_seconds + self._timeline_seconds, 1e-3)
        total = max(self._total_seconds, done)
        line = (
            f"{done / total:.0%} of {format_duration(total)}, visits: {self._visit_count}, "
            f"about {format_duration(elapsed * (total - done) / done)} left"
        )
        if self._is_terminal:
            print(f"\x1b[K{line}", end="\r", file=sys.stderr, flush=True)
        else:
            logger.info("%s", line)
