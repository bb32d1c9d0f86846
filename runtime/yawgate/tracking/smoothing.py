"""Smooths an angle on the circle."""

import math

from ..geometry import wrap_angle

MIN_CUTOFF_HZ = 0.25
"""The cutoff at rest. Lower has less jitter, and follows a drift more slowly."""
CUTOFF_SLOPE_HZ = 1.2
"""Added for a speed of one spread a second: noisy predictions must move faster to raise it."""
NOISE_SPEED = 0.5
"""In spreads a second: the apparent speed of noise alone."""
SPEED_CUTOFF_HZ = 1.6
"""The cutoff for the speed itself."""
MAX_SPREAD_DEG = 30.0
"""Wider spreads count as this, so that a low-confidence head is still seen to turn."""
MAX_STEP_DEG = 45.0
"""More than a head turns in one frame. A larger step resets the filter."""


class AngleFilter:
    """The one-euro filter of Casiez, Roussel and Vogel: low jitter at rest, low lag in a turn."""

    def __init__(self, angle: float) -> None:
        self.angle = self._last_input = angle
        self.is_turning = False
        self._speed = 0.0

    def update(self, angle: float, elapsed: float, spread: float) -> None:
        """Take an `angle` and its `spread`, in degrees, `elapsed` seconds after the last."""
        step = wrap_angle(angle - self._last_input)
        self._last_input = angle
        if abs(step) > MAX_STEP_DEG:
            # Smoothing toward a far angle would report angles that nobody had, 0 among them.
            self.angle, self._speed = angle, 0.0
        elif elapsed > 0:
            self._speed += _compute_gain(SPEED_CUTOFF_HZ, elapsed) * (step / elapsed - self._speed)
            excess_speed = max(0, abs(self._speed) / min(spread, MAX_SPREAD_DEG) - NOISE_SPEED)
            self.is_turning = excess_speed > 0
            gain = _compute_gain(MIN_CUTOFF_HZ + CUTOFF_SLOPE_HZ * excess_speed, elapsed)
            self.angle = wrap_angle(self.angle + gain * wrap_angle(angle - self.angle))

    def extrapolate(self, elapsed: float) -> float:
        """Return the angle `elapsed` seconds after the last update."""
        return wrap_angle(self.angle + self._speed * elapsed) if self.is_turning else self.angle


def _compute_gain(cutoff_hz: float, elapsed: float) -> float:
    return 1 - math.exp(-math.tau * cutoff_hz * elapsed)
