"""What the gate reports."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias

from ..head import Head
from .best_frame import BestFrame

EventName: TypeAlias = Literal["arrived", "facing", "better", "turned_away", "left"]
RejectionReason: TypeAlias = Literal["yaw", "pitch", "unsure", "sweeping", "dwell"]


@dataclass(frozen=True, slots=True)
class VisitSummary:
    """How a visit went, and why the gate stayed shut if it did."""

    faced: bool
    seconds: float
    closest_yaw: float
    """The yaw nearest to 0, as the limits count it; from a confident pose if there was one."""
    longest_dwell: float
    """Seconds within the limits without a break."""
    blocked_by: RejectionReason | None
    """What kept the gate shut for longest while the visitor was nearest to facing."""
    required_angle: float | None = None
    """Degrees: the `max_yaw`, `max_pitch` or `max_spread` that would have opened the gate, for a
    `blocked_by` of yaw, pitch or unsure. None if no value of that limit alone would have."""

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that `--json` prints, rounded."""
        fields = {k: round(v, 2) if isinstance(v, float) else v for k, v in asdict(self).items()}
        if self.required_angle is None:
            del fields["required_angle"]
        return fields


@dataclass(frozen=True, slots=True)
class Event:
    """Something that the visitor `id` did at `time`, in seconds."""

    event: EventName
    id: int
    time: float
    head: Head
    """The visitor's latest pose."""
    best: BestFrame | None = None
    """On `facing` and `better`, the best frame of the last seconds; on `left`, of the visit."""
    visit: VisitSummary | None = None
    """On `left`."""
    others: int | None = None
    """On `facing` and `better`: how many other visitors are in the regions, hidden ones too."""

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that `--json` prints, rounded."""
        fields: dict[str, Any] = {"event": self.event, "time": round(self.time, 3), "id": self.id}
        fields["head"] = self.head.to_dict()
        if self.others is not None:
            fields["others"] = self.others
        if self.best:
            fields["best"] = {"time": round(self.best.time, 3), "head": self.best.head.to_dict()}
        if self.visit:
            fields["visit"] = self.visit.to_dict()
        return fields
