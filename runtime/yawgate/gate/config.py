"""The gate's limits. The command line reads its defaults here, so this module imports no numpy."""

from dataclasses import dataclass
from enum import StrEnum
from numbers import Real
from typing import TYPE_CHECKING

from ..errors import InputError

if TYPE_CHECKING:
    from ..head import Head

UPPER_BOUNDS = {"max_yaw": 180, "max_pitch": 90, "dwell": 60, "min_score": 1, "max_spread": 180}
"""Each numeric field of `GateConfig` lies between 0 and this."""


class Facing(StrEnum):
    """The direction that angles are measured from. Without a calibration, all mean the camera."""

    door = "door"
    camera = "camera"
    either = "either"


@dataclass(frozen=True)
class GateConfig:
    """The limits within which a head faces the door.

    Raises:
        InputError: A field has the wrong type, or is outside 0 to its `UPPER_BOUNDS` entry.
    """

    max_yaw: float = 25
    """Degrees. Recognizers begin to confuse people on faces that are turned further."""
    max_pitch: float = 30
    """Degrees. Wider than the yaw, since visitors are taller and shorter than the camera."""
    dwell: float = 0.5
    """Seconds. Longer than a glance, and too short to feel like waiting."""
    min_score: float = 0.8
    """A prediction with a lower score may be of no head at all."""
    max_spread: float = 30
    """Degrees. A prediction with a wider spread cannot tell facing from turned away."""
    facing: str = Facing.door

    def __post_init__(self) -> None:
        for name, upper_bound in UPPER_BOUNDS.items():
            value = getattr(self, name)
            if isinstance(value, bool) or not isinstance(value, Real):
                raise InputError(f"{name} must be a number, not {value!r}")
            if value < 0 or not value <= upper_bound:
                raise InputError(f"{name} must be from 0 to {upper_bound}, not {value}")
        if not isinstance(self.facing, str) or self.facing not in list(Facing):
            raise InputError(f"facing must be door, camera or either, not {self.facing!r}")

    def select_angles(self, head: "Head") -> tuple[float, float]:
        """Return the yaw and pitch, in degrees, that the limits apply to."""
        camera = head.yaw, head.pitch
        if head.door_yaw is None or self.facing == Facing.camera:
            return camera
        door = head.door_yaw, head.pitch if head.door_pitch is None else head.door_pitch
        return door if self.facing == Facing.door else min(door, camera, key=self._compute_excess)

    def _compute_excess(self, angles: tuple[float, float]) -> float:
        return max(abs(angles[0]) - self.max_yaw, abs(angles[1]) - self.max_pitch)
