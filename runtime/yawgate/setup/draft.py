"""The settings that the page edits, before they are saved."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Self

from ..calibration.calibration import Calibration
from ..config import DoorConfig
from ..errors import InputError
from ..geometry import Box
from .regions import KIND_LABELS, MAX_REGIONS_PER_KIND, Region, Size, mirror_box, rotate_box

LIMIT_NAMES = "max_yaw", "max_pitch", "dwell", "max_spread", "facing"
SCALAR_NAMES = *LIMIT_NAMES, "rotate", "mirror", "region_size"
"""The fields of `DoorConfig` that the page edits, besides the regions."""


@dataclass(frozen=True)
class Draft:
    """A door's settings. `DoorConfig` validates each edit, which returns a new draft."""

    config: DoorConfig
    regions: Mapping[str, Region]
    """The boxes of `config.roi` and `config.ignore`, by id."""
    stored_calibration: Calibration | None
    """It may have been made for another orientation; see `calibration`."""

    @classmethod
    def from_config(cls, config: DoorConfig, calibration: Calibration | None) -> Self:
        """Return a draft of `config`. A region's id is made from its kind, number and box."""
        regions = [
            Region(kind, number, Box(*box))
            for kind in KIND_LABELS
            for number, box in enumerate(getattr(config, kind), 1)
        ]
        return cls(config, {f"{r.name} {tuple(r.box)}": r for r in regions}, calibration)

    @property
    def calibration(self) -> Calibration | None:
        """The stored calibration, while the image has the orientation that it was made for."""
        stored, config = self.stored_calibration, self.config
        fits = stored and (stored.rotate, stored.mirror) == (config.rotate, config.mirror)
        return stored if fits else None

    @property
    def fov(self) -> float | None:
        """The lens's field of view in degrees, which a new calibration takes over."""
        return self.calibration.fov if self.calibration else None

    def set_region(self, region_id: str, kind: str, box: Box, size: Size) -> Self:
        """Add a region, or move one. `box` is in pixels of a frame of `size`."""
        numbers = [region.number for region in self.regions.values() if region.kind == kind]
        region = self.regions.get(region_id) or Region(kind, max(numbers, default=0) + 1, box)
        if kind not in KIND_LABELS:
            raise InputError(f"kind must be one of {', '.join(KIND_LABELS)}")
        if region_id not in self.regions and len(numbers) >= MAX_REGIONS_PER_KIND:
            raise InputError(f"the limit is {MAX_REGIONS_PER_KIND} regions of each kind")
        return self.replace_regions({**self.regions, region_id: region._replace(box=box)}, size)

    def remove_region(self, region_id: str) -> Self:
        """Remove a region, if it exists."""
        regions = {key: region for key, region in self.regions.items() if key != region_id}
        return self.replace_regions(regions, self.config.region_frame_size)

    def rotate(self, size: Size | None) -> Self:
        """Turn the image of `size` 90 degrees clockwise, with its regions."""
        # Frames are rotated before they are mirrored, so under a mirror clockwise counts backward.
        rotate = (self.config.rotate + (270 if self.config.mirror else 90)) % 360
        draft = replace(self, config=replace(self.config, rotate=rotate))
        return draft._move_regions(rotate_box, size, size and (size[1], size[0]))

    def mirror(self, size: Size | None) -> Self:
        """Flip the image of `size` left to right, with its regions."""
        draft = replace(self, config=replace(self.config, mirror=not self.config.mirror))
        return draft._move_regions(mirror_box, size, size)

    def _move_regions(
        self, move: Callable[[Box, Size], Box], size: Size | None, new_size: Size | None
    ) -> Self:
        if not (self.regions or self.config.region_size):
            return self
        if not size:
            raise InputError("the regions cannot follow the image until the camera sends a frame")
        regions = {key: r._replace(box=move(r.box, size)) for key, r in self.regions.items()}
        return self.replace_regions(regions, new_size)

    def replace_regions(self, regions: Mapping[str, Region], size: Size | None) -> Self:
        """Return a draft with `regions`, whose boxes are in pixels of a frame of `size`."""
        roi, ignore = (
            tuple(region.box for region in regions.values() if region.kind == kind)
            for kind in KIND_LABELS
        )
        region_size = "{}x{}".format(*size) if size else None
        config = replace(self.config, roi=roi, ignore=ignore, region_size=region_size)
        return replace(self, config=config, regions=regions)
