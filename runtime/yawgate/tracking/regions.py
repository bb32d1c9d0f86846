"""The parts of the frame in which heads count."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..errors import InputError
from ..geometry import Box, Pixels

Boxes: TypeAlias = Iterable[float] | Iterable[Iterable[float]]
_WATCHED, _IGNORED = "region of interest", "region to ignore"


@dataclass(frozen=True)
class Regions:
    """A head counts if its center is in a watched box, or there is none, and in no ignored one."""

    watched: list[Box]
    ignored: list[Box]

    @classmethod
    def from_values(cls, roi: Boxes | None, ignore: Boxes | None) -> "Regions":
        """Take one box (x, y, w, h) or several of each kind, in pixels, or raise an InputError."""
        return cls(_parse_boxes(roi, _WATCHED), _parse_boxes(ignore, _IGNORED))

    def check_inside(self, frame: Pixels) -> None:
        """Raise an InputError if a region lies outside `frame`."""
        for boxes, name in ((self.watched, _WATCHED), (self.ignored, _IGNORED)):
            for box in boxes:
                box.check_inside(frame, name)

    def scale(self, x_scale: float, y_scale: float) -> "Regions":
        """Return the same regions in a frame whose sides are multiplied by these factors."""

        def scale_boxes(boxes: list[Box]) -> list[Box]:
            return [Box(x * x_scale, y * y_scale, w * x_scale, h * y_scale) for x, y, w, h in boxes]

        return Regions(scale_boxes(self.watched), scale_boxes(self.ignored))

    def includes(self, head: Box) -> bool:
        """Return whether a head in this box counts."""
        if self.watched and not any(box.contains(*head.center) for box in self.watched):
            return False
        return not (self.ignored and any(box.contains(*head.center) for box in self.ignored))


def _parse_boxes(values: Boxes | None, name: str) -> list[Box]:
    if values is None:
        return []
    items: list[Any] = list(values) if isinstance(values, Iterable) else [values]
    is_nested = all(isinstance(item, Iterable) and not isinstance(item, str) for item in items)
    boxes = [Box.from_values(item, name) for item in (items if is_nested else [items])]
    if any(min(box.w, box.h) <= 1 for box in boxes):
        raise InputError(f"the {name} must be in pixels, not in fractions of the frame")
    return boxes
