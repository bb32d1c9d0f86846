"""What yawgate reports of one head."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .geometry import Box, wrap_angle


@dataclass(slots=True)
class IdLease:
    """What a `Tracker` and a `Gate` share about one id, so that it ends in both at once."""

    is_occluded: bool = False
    """Set by the tracker: the head is hidden and may return, so its visit must not time out."""
    unverified_count: int = 0
    """Set by the tracker: re-associations at which the id may have passed to another person."""
    is_revoked: bool = False
    """Set by the gate at `left`. If the head is still tracked, it gets a new id."""


@dataclass(slots=True)
class Head:
    """A head in one frame. Angles are in degrees. `Tracker` and `Gate` set `id` to `neighbours`."""

    box: Box
    yaw: float
    """0 faces the camera, +90 is nose to image right."""
    pitch: float
    """Positive is nose up."""
    spread: float
    """Half the width of a 90% interval on yaw."""
    score: float
    """From 0 to 1: the confidence that this is a head."""
    point: tuple[float, float] | None = None
    """The mapping's own output, cos(pitch) * (cos yaw, sin yaw), never smoothed."""
    pose_class: int | None = None
    """From a model fitted with `--classes N`: class k is centered on a yaw of k * 360 / N."""
    id: int | None = None
    door_yaw: float | None = None
    door_pitch: float | None = None
    facing: bool = False
    frame: NDArray[np.uint8] | None = field(default=None, repr=False, compare=False)
    """The upright frame that showed this head: a view of the caller's array, not a copy."""
    neighbours: tuple[Box, ...] = field(default=(), repr=False, compare=False)
    """The boxes of the other heads in that frame, those outside the regions too."""
    roll: float | None = None
    """About the nose: positive when the top of a frontal head leans to image right. None if the
    model has no such output."""
    is_static: bool = False
    """Set by `Tracker` on a head that has never moved against its background, such as a poster."""
    lease: IdLease | None = field(default=None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that `--json` prints, rounded."""
        fields: dict[str, Any] = {
            "box": [round(value, 1) for value in self.box],
            "yaw": _round_angle(self.yaw),
            "pitch": _round_angle(self.pitch),
            "roll": None if self.roll is None else _round_angle(self.roll),
            "spread": round(self.spread, 1),
            "score": round(self.score, 3),
        }
        if self.pose_class is not None:
            fields["class"] = self.pose_class
        if self.id is not None:
            door_yaw, door_pitch = (a and _round_angle(a) for a in (self.door_yaw, self.door_pitch))
            fields |= {"id": self.id, "door_yaw": door_yaw, "door_pitch": door_pitch}
            fields["facing"] = self.facing
        return fields


def _round_angle(angle: float) -> float:
    return round(wrap_angle(round(angle, 2)), 2)  # -179.999 must not print as -180
