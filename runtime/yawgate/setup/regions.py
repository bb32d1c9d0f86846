"""The regions that the page edits. Each has an id, which stays valid while others change."""

from typing import NamedTuple, TypeAlias

from ..geometry import Box

Size: TypeAlias = tuple[int, int]

KIND_LABELS = {"roi": "Watch", "ignore": "Ignore"}
"""By the name of the DoorConfig field that lists each kind."""
MAX_REGIONS_PER_KIND = 32
"""More than a phone's screen can show apart."""


class Region(NamedTuple):
    """A region. `box` is in pixels of an upright frame of the configuration's `region_size`."""

    kind: str
    number: int
    box: Box

    @property
    def name(self) -> str:
        return f"{KIND_LABELS[self.kind]} {self.number}"


def scale_box(box: Box, size: Size, new_size: Size) -> Box:
    """Return `box` of a frame of `size`, in whole pixels of a frame of `new_size`."""
    if size == new_size:
        return box
    x, y = new_size[0] / size[0], new_size[1] / size[1]
    return Box(round(box.x * x), round(box.y * y), round(box.w * x), round(box.h * y))


def rotate_box(box: Box, size: Size) -> Box:
    """Return `box` after its frame of `size` has turned 90 degrees clockwise."""
    return Box(size[1] - box.y - box.h, box.x, box.h, box.w)


def mirror_box(box: Box, size: Size) -> Box:
    """Return `box` after its frame of `size` has been flipped left to right."""
    return Box(size[0] - box.x - box.w, box.y, box.w, box.h)
