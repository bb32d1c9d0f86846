"""The clock of a door, and the one deadline that ends every wait when the door stops."""

import math
import threading
from collections.abc import Callable
from typing import Protocol

SHUTDOWN_TIMEOUT_S = 1.0
"""From a stop request until the sinks are abandoned, so that the process exits within 2 s."""
_CLOSING_TIME_S = 0.4
"""The end of that time is kept for the sinks' `close`."""
_POLL_INTERVAL_S = 0.05
"""How often a wait checks the clock and the stop event."""


class Clock(Protocol):
    """The `time` module is one. Tests inject their own."""

    def monotonic(self) -> float: ...

    def time(self) -> float: ...


class ShutdownDeadline:
    """Lies `SHUTDOWN_TIMEOUT_S` after `stop` is first seen to be set."""

    def __init__(self, stop: threading.Event, clock: Clock) -> None:
        self.stop, self._clock, self._deadline = stop, clock, math.inf

    def start(self, timeout_s: float = SHUTDOWN_TIMEOUT_S) -> None:
        """Set the deadline `timeout_s` from now, unless it is already earlier."""
        self._deadline = min(self._deadline, self._clock.monotonic() + timeout_s)

    def wait_for(
        self, wait: Callable[[float], object], deadline: float = math.inf, is_closing: bool = False
    ) -> bool:
        """Call `wait` until it returns true. Return False at `deadline`, or at the shutdown's.

        Args:
            wait: Blocks for at most its argument, in seconds, as `threading.Event.wait` does.
            deadline: A monotonic time.
            is_closing: The wait may use the time that is kept for closing the sinks.
        """
        while True:
            if self.stop.is_set():
                self.start()
            shutdown_time = self._deadline - (0 if is_closing else _CLOSING_TIME_S)
            remaining_s = max(min(deadline, shutdown_time) - self._clock.monotonic(), 0)
            if wait(min(remaining_s, _POLL_INTERVAL_S)):
                return True
            if not remaining_s:
                return False
