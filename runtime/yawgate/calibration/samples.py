"""What calibration keeps of a head: its nose vector, and where it was in the frame."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ..errors import InputError
from ..geometry import Floats
from ..head import Head
from .lens import Lens

MAX_SPREAD_DEG = 60.0
"""A wider prediction does not even determine which side of the head is visible."""
NOSE, POSITION, SIZE, SPREAD = slice(0, 3), slice(3, 5), 5, 6
"""The columns of an array of samples."""

FrameSize: TypeAlias = tuple[int, int]
"""The width and height of the upright frame, in pixels."""


class PoseSample(NamedTuple):
    """The model's 2-D output and the sine of its pitch, then the head's position and size.

    Lengths are in half widths of the frame. `x` is right of its center, and `y` above it.
    """

    toward: float
    right: float
    up: float
    x: float
    y: float
    size: float
    spread: float

    @classmethod
    def from_head(cls, head: Head, frame_size: FrameSize | None, lens: Lens | None) -> "PoseSample":
        """`frame_size` defaults to that of `head.frame`. Without either, the head is centered.

        Raises InputError if `lens` is given and the size of the frame is unknown.
        """
        yaw, pitch = math.radians(head.yaw), math.radians(head.pitch)
        # The point is never smoothed, so only its radius is used.
        radius = math.hypot(*head.point) if head.point else math.cos(pitch)
        nose = radius * math.cos(yaw), radius * math.sin(yaw), math.sin(pitch)
        if frame_size is None and head.frame is not None:
            frame_size = head.frame.shape[1], head.frame.shape[0]
        if frame_size is None:
            if lens:
                raise InputError("a field of view needs frame_size, since head.frame is None")
            return cls(*nose, 0.0, 0.0, head.box.w, head.spread)
        (x, y), (width, height) = head.box.center, frame_size
        position = 2 * x / width - 1, (height - 2 * y) / width
        return cls(*nose, *position, 2 * head.box.w / width, head.spread)


def stack_samples(samples: Sequence[PoseSample]) -> Floats:
    """Return a row for each sample, also where there are none."""
    return np.array(samples, float).reshape(-1, len(PoseSample._fields))


def compute_axis_noses(samples: Floats, lens: Lens | None) -> Floats:
    """Return the samples' nose vectors as they would be seen at the center of the frame."""
    if lens is None:
        return samples[..., NOSE]
    toward, right, up, x, y, *_ = np.moveaxis(samples, -1, 0)
    return np.stack(lens.rotate_to_axis(toward, right, up, x, y), axis=-1)


def normalize_noses(noses: Floats) -> Floats:
    """Return unit vectors with the same yaw and pitch: the 2-D output's radius is discarded."""
    rise = noses[..., 2:].clip(-1, 1)
    radius = np.linalg.norm(noses[..., :2], axis=-1, keepdims=True) + 1e-300
    return np.concatenate([noses[..., :2] * (np.sqrt(1 - rise**2) / radius), rise], axis=-1)
