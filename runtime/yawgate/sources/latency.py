"""Estimates how late a live source's frames arrive, and tells a slow clock from a backlog."""

from collections import deque
from typing import NamedTuple

import numpy as np

from .base import STALL_TIMEOUT_S

MAX_LATENCY_S = 2.0
"""Behind its own timestamps. An older frame no longer shows who is at the door."""
_RATE_WINDOW_S = 1.0
"""The clock's rate is measured over at least this long, and over whole bursts of frames."""
_MAX_STEP_S = 5.0
"""A larger step between timestamps means that the clock was set."""
_MIN_WAIT_FRACTION = 0.2
"""A reader that waits for data for this fraction of its time has no backlog of its own."""
_DECAY = 0.05
"""Seconds of latency forgiven a second while reads wait, so that rate errors do not add up."""
_SATURATED_ERROR_RATIO, _IDLE_ERROR_RATIO = 0.3, 1.4
"""The error of predicting gaps from packet sizes, over that of a constant. Between these two,
the sizes vary too little to tell, and the last result stands."""
_LINK_FRAME_COUNT = 40
"""The link is judged on this many frames, so that one burst with a keyframe cannot mislead."""
_INTERVAL_FRAME_COUNT = 64
"""Without timestamps, the usual interval is taken over this many frames: several bursts."""


class Delivery(NamedTuple):
    """How a frame arrived.

    Attributes:
        stamp: The source's own timestamp in seconds, if it has a true one.
        wait_s: For how long the reader waited for its data.
        byte_count: Its encoded size.
    """

    stamp: float | None = None
    wait_s: float = 0.0
    byte_count: int = 0


class _Interval(NamedTuple):
    """From one frame to the next: `gap` on our clock, and `step` on the source's."""

    gap: float
    step: float
    wait_s: float
    byte_count: int


class LatencyMonitor:
    """Measures how much later than its promptest frames a connection now delivers.

    Some cameras stamp 25 frames a second while they send 12. Their timestamps fall behind as a
    backlog's do, but their frames are on time: the reader waits for each, on an idle link.

    Attributes:
        latency: Of the last frame, in seconds. A delay that was there from the start is not seen.
    """

    def __init__(self) -> None:
        self.latency = self._usual_gap = 0.0
        self._arrivals: deque[float] = deque(maxlen=_INTERVAL_FRAME_COUNT)
        self._stamp: float | None = None
        self._window: list[_Interval] = []
        self._history: deque[_Interval] = deque(maxlen=_LINK_FRAME_COUNT)
        self._clock_scale, self._decay = 1.0, _DECAY  # the scale is our seconds to one of theirs
        self._is_link_saturated = False

    def update(self, arrival: float, delivery: Delivery) -> str | None:
        """Take the next frame's arrival time in seconds. Return why it is stale, if it is."""
        gap = arrival - self._arrivals[-1] if self._arrivals else 0.0
        previous, self._stamp = self._stamp, delivery.stamp
        self._arrivals.append(arrival)
        if previous is not None and delivery.stamp is not None and delivery.stamp > previous:
            step = delivery.stamp - previous
            if gap <= STALL_TIMEOUT_S and step <= _MAX_STEP_S:
                self._measure_clock(_Interval(gap, step, delivery.wait_s, delivery.byte_count))
                gap *= 1 - self._decay * (self.latency <= MAX_LATENCY_S)
            self.latency = max(0.0, self.latency + gap - step * self._clock_scale)
        elif gap > STALL_TIMEOUT_S:
            self._arrivals = deque([arrival], _INTERVAL_FRAME_COUNT)
            return "no frames"  # nothing dates this frame, which a buffer may have held all along
        elif delivery.stamp is None:
            # Frames without timestamps that come in a burst were taken the usual gap apart.
            if gap >= self._usual_gap / 2:
                self._usual_gap = (arrival - self._arrivals[0]) / max(1, len(self._arrivals) - 1)
                self.latency = 0.0
            self.latency = max(0.0, self.latency + gap - self._usual_gap)
        if self.latency > MAX_LATENCY_S:
            return f"the stream is over {MAX_LATENCY_S:g} s behind its own timestamps"
        return None

    def _measure_clock(self, interval: _Interval) -> None:
        """Update the clock's scale, over a window that starts and ends where bursts start."""
        self._window.append(interval)
        self._history.append(interval)
        starts_burst = interval.gap >= interval.step / 2
        if not starts_burst or sum(each.gap for each in self._window) < _RATE_WINDOW_S:
            return
        gaps, steps, waits, _ = np.array(self._window).T
        self._window, self._decay = [], 0.0
        self._measure_link()
        if self._is_link_saturated:
            self._clock_scale = 1.0
        elif waits.sum() > _MIN_WAIT_FRACTION * gaps.sum():
            scale = max(1.0, float(gaps.sum() / steps.sum()))
            # What the old scale counted as latency in this window was the clock slowing down.
            self.latency -= max(0.0, scale - self._clock_scale) * float(steps[:-1].sum())
            self._clock_scale, self._decay = scale, _DECAY

    def _measure_link(self) -> None:
        """On a saturated link each gap is the packet's transfer time, whatever the frame rate."""
        gaps, _, _, sizes = np.array(self._history).T
        transfer_times = gaps.sum() * sizes / max(1, sizes.sum())
        # An MPEG-TS demuxer and its parser each hold a packet until the next one begins.
        error = min(np.var(gaps - np.roll(transfer_times, -held)) for held in range(3))
        limit = _IDLE_ERROR_RATIO if self._is_link_saturated else _SATURATED_ERROR_RATIO
        self._is_link_saturated = bool(error < limit * gaps.var())
