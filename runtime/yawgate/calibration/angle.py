"""An estimated angle with its confidence interval."""

from typing import NamedTuple

SIGMAS_90 = 1.645
"""Standard deviations in half a 90% interval."""


class Angle(NamedTuple):
    """An estimate and its 90% bounds, in degrees."""

    degrees: float
    low: float
    high: float

    @classmethod
    def from_margin(cls, degrees: float, margin: float) -> "Angle":
        return cls(degrees, degrees - margin, degrees + margin)

    def extend_interval(self, *others: "Angle") -> "Angle":
        """Return this estimate with an interval that also spans those of `others`."""
        angles = self, *others
        return Angle(self.degrees, min(a.low for a in angles), max(a.high for a in angles))

    def shrink_to_zero(self) -> float:
        """Return the estimate if it is significant, and nearly 0 if its interval contains 0."""
        # The nearer bound, since a conflict extends the interval on one side only.
        margin = min(self.degrees - self.low, self.high - self.degrees)
        return self.degrees**5 / (self.degrees**4 + margin**4)

    def to_dict(self) -> dict[str, object]:
        degrees, low, high = (round(float(value), 1) for value in self)
        return {"degrees": degrees, "interval": [low, high]}
