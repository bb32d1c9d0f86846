"""Validates the timestamps that a caller gives to its frames."""

import math
from numbers import Real
from time import monotonic

from ..errors import InputError

MAX_FRAME_GAP_S = 3.0
"""After a longer gap a head may be anywhere, so every track ends."""
MIN_MILLISECOND_STEP = 15.0
"""A clock in milliseconds steps by more than this at up to 60 frames a second."""
_MIN_SPEED_UP = 100
"""Given time over real time. A clock in milliseconds runs ten times faster than even this."""
MAX_CONSECUTIVE_GAPS = 3
"""A seek makes one gap, and a wrong unit makes a gap of every step."""


def is_number(value: object) -> bool:
    """Return whether `value` is a real number of Python or numpy."""
    return isinstance(value, (float, Real))  # float first, because the abstract check is slow


def check_time(time: float) -> None:
    """Raise an InputError unless `time` is a finite number."""
    if not (is_number(time) and math.isfinite(time)):
        raise InputError(f"time must be a finite number of seconds, not {time!r}")


class TimeUnitCheck:
    """Detects a clock in milliseconds, without rejecting a recording that skips idle frames."""

    def __init__(self) -> None:
        self.is_in_seconds = False
        """Whether a step has proved it, after which no update is needed."""
        self._gap_count, self._last_gap_at = 0, -math.inf

    def update(self, step: float, had_visitor: bool) -> None:
        """Take the `step` between two frames' times, and whether the first showed a visitor.

        Raises:
            InputError: Several steps in a row are too long to be in seconds.
        """
        if not 0 < step < math.inf:  # a coarse clock repeats its value
            return
        if step <= MAX_FRAME_GAP_S:
            self.is_in_seconds, self._gap_count = step < 1, 0
            return
        now = monotonic()
        is_too_fast = step > _MIN_SPEED_UP * (now - self._last_gap_at)
        is_implausible = is_too_fast and (had_visitor or step > MIN_MILLISECOND_STEP)
        self._gap_count, self._last_gap_at = self._gap_count + 1 if is_implausible else 0, now
        if self._gap_count > MAX_CONSECUTIVE_GAPS:
            raise InputError(
                f"the frames' times are {step:g} apart; tracking needs them in seconds, "
                f"not milliseconds, and at most {MAX_FRAME_GAP_S:g} s apart"
            )
