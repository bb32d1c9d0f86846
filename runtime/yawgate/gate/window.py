"""The last `dwell` seconds of a visitor's poses."""

from collections import deque
from typing import NamedTuple

from ..geometry import wrap_angle

MAX_STEADY_SPEED = 24.0
"""Degrees a second. A head that turns faster is sweeping past the door, and not looking at it."""


class PoseSample(NamedTuple):
    """One frame's pose. The angles are in degrees."""

    time: float
    camera_yaw: float
    abs_yaw: float
    """As the limits count it, like `abs_pitch`."""
    abs_pitch: float
    spread: float
    """Infinite if the score is too low, since no `max_spread` would then accept the pose."""


class PoseWindow:
    """The fewest latest samples that span a duration, so that a head may turn in and then rest."""

    def __init__(self) -> None:
        self.samples: deque[PoseSample] = deque()

    def add(self, sample: PoseSample, duration: float) -> bool:
        """Append `sample`, and return whether the window spans `duration` seconds."""
        samples = self.samples
        samples.append(sample)
        while len(samples) > 1 and sample.time - samples[1].time >= duration:
            samples.popleft()
        return sample.time - samples[0].time >= duration

    def is_sweeping(self, start_time: float) -> bool:
        """Return whether the yaw drifts too fast over the samples from `start_time` on."""
        samples = [sample for sample in self.samples if sample.time >= start_time]
        first, last = samples[0], samples[-1]
        turns = [wrap_angle(sample.camera_yaw - last.camera_yaw) for sample in samples]
        half = len(turns) // 2
        # The halves' means, which noise moves little, lie half the time apart.
        drift = abs(sum(turns[:half]) - sum(turns[len(turns) - half :])) / max(half, 1)
        return drift > MAX_STEADY_SPEED * (last.time - first.time) / 2
