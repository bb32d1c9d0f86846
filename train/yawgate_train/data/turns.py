"""Selects and labels the frames of a turn (Lin et al., section 2.2.1)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from yawgate.geometry import Floats, wrap_angle
from yawgate.io.video import count_frames

from .tables import Turn

_LAST_QUADRANT_RANGE = 0.6, 1.6
"""Of the other quadrants' mean length. Outside it, the video does not end with the turn."""


@dataclass(frozen=True)
class TurnSchedule:
    """`knots` are the frames at each quarter turn, or only the turn's first and last."""

    knots: tuple[int, ...]
    direction: int
    frame_count: int

    @classmethod
    def from_turn(cls, turn: Turn) -> Self:
        """Raise InputError if the video is unreadable, or a keyframe is past its end."""
        with turn.attribute_errors():
            count = count_frames(turn.path)
        for view, frame in (turn.keyframes | {"end": turn.end or 0}).items():
            if frame >= count + (view == "end"):
                problem = f"{view} {frame} is past the video's last frame, {count - 1}"
                raise turn.row.make_error(problem)
        knots, end = sorted(turn.keyframes.values()), turn.end or count
        quadrant = (knots[-1] - knots[0]) / 3
        shortest, longest = (ratio * quadrant for ratio in _LAST_QUADRANT_RANGE)
        if quadrant and not turn.end and not shortest < count - knots[-1] < longest:
            end = knots[-1] + round(quadrant)
        return cls((*knots, end), turn.direction, count)

    def select_frames(self, by_quadrant: bool, frames_per_quadrant: int) -> list[int]:
        """Return distinct frames by equation 3, or evenly spaced over the whole turn."""
        knots = self.knots if by_quadrant else (self.knots[0], self.knots[-1])
        steps = np.linspace(0, len(knots) - 1, 4 * frames_per_quadrant, endpoint=False)
        frames = np.unique(np.round(np.interp(steps, range(len(knots)), knots)).astype(int))
        return [int(frame) for frame in frames if frame < self.frame_count]

    def interpolate_yaws(self, frames: list[int]) -> Floats:
        """Return yaws at a constant speed between keyframes (equation 4), or NaN without any."""
        if len(self.knots) < 5:
            return np.full(len(frames), np.nan)
        return wrap_angle(self.direction * np.interp(frames, self.knots, [0, 90, 180, 270, 360]))
