"""Works out why the gate stayed shut for a visit."""

import math

from .config import GateConfig
from .events import RejectionReason
from .window import PoseSample, PoseWindow

NEAR_MISS_DEG = 10.0
"""Time spent this far outside the limits counts half, and further outside ever less."""


class RejectionAnalysis:
    """Sums the time for which each reason kept the gate shut, weighted by nearness to facing."""

    def __init__(self) -> None:
        self._seconds: dict[RejectionReason, float] = {}
        self._required_angles: dict[RejectionReason, float] = {}

    def add_sample(self, sample: PoseSample, duration: float, config: GateConfig) -> None:
        """Count a pose that lasted `duration` seconds."""
        yaw_excess = sample.abs_yaw - config.max_yaw
        excess = max(yaw_excess, sample.abs_pitch - config.max_pitch, 0)
        reason: RejectionReason
        if sample.spread > config.max_spread or math.isnan(excess):
            reason = "unsure"
        else:
            reason = "dwell" if excess == 0 else "yaw" if excess == yaw_excess else "pitch"
        weight = 0 if math.isnan(excess) else 1 / (1 + (excess / NEAR_MISS_DEG) ** 2)
        self._seconds[reason] = self._seconds.get(reason, 0) + weight * duration

    def add_window(self, window: PoseWindow, config: GateConfig) -> None:
        """Note the limit that would have accepted a full window, if only one rejects it."""
        last = window.samples[-1]
        if last.abs_yaw > self._required_angles.get("yaw", math.inf):
            return  # a nearer window is known already
        times, _, *columns = zip(*window.samples, strict=True)
        peaks = zip(_get_limits(config).items(), map(max, columns), strict=True)
        exceeded = [(reason, peak) for (reason, limit), peak in peaks if not peak <= limit]
        if len(exceeded) == 1:
            reason, peak = exceeded[0]
            is_lower = peak < self._required_angles.get(reason, math.inf)
            if is_lower and not window.is_sweeping(times[0]):
                self._required_angles[reason] = peak

    def get_result(
        self, was_sweeping: bool, config: GateConfig
    ) -> tuple[RejectionReason, float | None]:
        """Return the reason, and the value of its limit that would have opened the gate, if any.

        `was_sweeping` describes the longest run within the limits.
        """
        reason = max(self._seconds, key=self._seconds.__getitem__)
        if reason == "dwell":
            # A head that rests on a limit is inside it half the time, but never for long.
            limits = _get_limits(config)
            excesses = {name: angle - limits[name] for name, angle in self._required_angles.items()}
            reason = min(excesses, key=excesses.__getitem__, default="dwell")
            if excesses.get(reason, math.inf) > NEAR_MISS_DEG:
                return "sweeping" if was_sweeping else "dwell", None
        angle = self._required_angles.get(reason)
        return reason, None if angle is None else math.ceil(10 * angle) / 10


def _get_limits(config: GateConfig) -> dict[RejectionReason, float]:
    return {"yaw": config.max_yaw, "pitch": config.max_pitch, "unsure": config.max_spread}
