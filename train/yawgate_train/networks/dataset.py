"""The training images and their labels on the device, and random draws from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from yawgate.geometry import Box
from yawgate.io.images import GrayImage

from .image_store import (
    IMAGE,
    WIDTH,
    ImageStore,
    X,
    Y,
    move_windows,
    to_image_coordinates,
    to_window_axes,
)
from .sampling import draw_bernoulli, draw_log_uniform, draw_signs, draw_uniform, draw_weighted

_NEAREST_BOX_COUNT = 32
"""Boxes of a photo that count for one window. It bounds the cost of a crowd."""
_PADDING_BOX = -1e5, -1e5, 1, 1, 0
_FULL_WEIGHT_SIZE_PX = 32
"""Smaller heads are drawn less often: they would teach that any blur is a head."""


class HeadKind(IntEnum):
    CUTOUT = 0
    """Exact angles, and an alpha channel in the next image of the store."""
    STUDIO = 1
    """Exact angles or marker angles, in an opaque image."""
    CLOSE_UP = 2
    PHOTO = 3


class HeadLabel(NamedTuple):
    """Positions are in pixels, and angles in degrees, as `Head` defines them."""

    kind: HeadKind
    x: float
    y: float
    size: float
    yaw: float
    pitch: float
    roll: float
    """NaN if unknown."""
    doubt: float
    """The label's mean error. 0 is exact."""
    is_held_out: bool = False


@dataclass
class LabeledImage:
    pixels: GrayImage
    heads: list[HeadLabel] = field(default_factory=list)
    ignored: Sequence[Box] = ()
    negative_weight: float = 0.0
    """How often negatives are drawn from it. Above 0, every head must be labeled or ignored."""


class Heads(NamedTuple):
    """The fields of `HeadLabel` as (n,) tensors, after the index of each head's image."""

    image: Tensor
    kind: Tensor
    x: Tensor
    y: Tensor
    size: Tensor
    yaw: Tensor
    pitch: Tensor
    roll: Tensor
    doubt: Tensor
    is_held_out: Tensor


class NearbyBoxes(NamedTuple):
    """The labels around each window."""

    u: Tensor
    """(windows, boxes), as are `v` and `size`: each head, in window widths."""
    v: Tensor
    size: Tensor
    is_ignored: Tensor
    """(windows, points): whether each point lies in an ignore box."""


class Dataset:
    """`images` must list those with a `negative_weight` first."""

    def __init__(self, images: Sequence[LabeledImage]) -> None:
        self.store = ImageStore([image.pixels for image in images])
        rows = [(index, *head) for index, image in enumerate(images) for head in image.heads]
        self.head_table = torch.tensor(rows, dtype=torch.float32)
        self.kinds = {HeadKind(row[1]) for row in rows}
        photos = [image for image in images if image.negative_weight]
        self._photo_weights = torch.tensor([photo.negative_weight for photo in photos])
        self._is_empty = torch.tensor([not (photo.heads or photo.ignored) for photo in photos])
        self._boxes = _pad_boxes(photos)

    def get_heads(self, indices: Tensor) -> Heads:
        return Heads(*self.head_table[indices].unbind(1))

    def draw_head_indices(self, kind: HeadKind, count: int, held_out: bool = False) -> Tensor:
        """Draw rows of `head_table`. Backs are rare in photos, so they are drawn more often."""
        heads = Heads(*self.head_table.unbind(1))
        weights = ((heads.kind == kind.value) & (heads.is_held_out == held_out)).float()
        if kind == HeadKind.PHOTO:
            weights *= (heads.size / _FULL_WEIGHT_SIZE_PX).clamp(max=1) ** 3
            weights *= 1 + heads.yaw.abs() / 120
        return draw_weighted(weights, count)

    def draw_windows(
        self, count: int, min_width: float, max_width: float, empty: bool = False
    ) -> Tensor:
        """Draw windows anywhere in the photos, or only in those without people if `empty`.

        The widths are fractions of a photo's longer side.
        """
        weights = (
            self._photo_weights.clamp(max=1) * self._is_empty if empty else self._photo_weights
        )
        image = draw_weighted(weights, count)
        sizes = self.store.sizes[image]
        x, y = (sizes * (0.1 + 0.8 * torch.rand(count, 2))).unbind(1)
        width = sizes.amax(1) * draw_log_uniform(count, min_width, max_width)
        is_arbitrary = draw_bernoulli(count, 0.2)
        rotation = torch.randn(count) * torch.where(is_arbitrary, 1.5, 0.1)
        return torch.stack([image.float(), x, y, width, rotation, draw_signs(count)], 1)

    def find_nearby_boxes(self, windows: Tensor, u: Tensor, v: Tensor) -> NearbyBoxes:
        """Return the heads near each window of a photo, and which points `u, v` are ignored."""
        boxes = self._boxes[windows[:, IMAGE].long()]
        gaps = ((boxes[..., :2] - windows[:, None, X : Y + 1]).abs() - boxes[..., 2:4] / 2).amax(2)
        nearest = gaps.topk(min(_NEAREST_BOX_COUNT, gaps.shape[1]), largest=False).indices
        x, y, width, height, is_head = boxes.take_along_dim(nearest[..., None], 1).unbind(2)
        windows, is_head = windows[:, None], is_head > 0
        point_x, point_y = to_image_coordinates(windows, u, v)
        is_inside = (point_x[..., None] - x[:, None]).abs() <= width[:, None] / 2
        is_inside &= (point_y[..., None] - y[:, None]).abs() <= height[:, None] / 2
        x = torch.where(is_head, x, _PADDING_BOX[0])
        right, down = to_window_axes(windows, x - windows[..., X], y - windows[..., Y])
        scale = windows[..., WIDTH]
        is_ignored = (is_inside & ~is_head[:, None]).any(2)
        return NearbyBoxes(right / scale, down / scale, width / scale, is_ignored)


class Placement(NamedTuple):
    """Where a head appears in its window, in window widths."""

    u: Tensor
    v: Tensor
    size: Tensor


def draw_head_windows(heads: Heads, placement: Placement, wide_fraction: float) -> Tensor:
    """Return windows that show `heads` at `placement`; `wide_fraction` rotate by up to 48°."""
    count = len(heads.x)
    is_wide = draw_bernoulli(count, wide_fraction)
    rotation = torch.where(is_wide, draw_uniform(count, -0.84, 0.84), 0.11 * torch.randn(count))
    columns = heads.image, heads.x, heads.y, heads.size / placement.size, rotation
    return move_windows(torch.stack([*columns, draw_signs(count)], 1), -placement.u, -placement.v)


def compute_head_axes(heads: Heads, windows: Tensor) -> tuple[Tensor, Tensor]:
    """Return the nose and up directions as the windows show them.

    Each is (n, 3): toward the camera, right and up. An unknown roll counts as 0.
    """
    yaw, pitch, roll = heads.yaw.deg2rad(), heads.pitch.deg2rad(), heads.roll.nan_to_num().deg2rad()
    nose = torch.stack([pitch.cos() * yaw.cos(), pitch.cos() * yaw.sin(), pitch.sin()])
    level_up = torch.stack([-pitch.sin() * yaw.cos(), -pitch.sin() * yaw.sin(), pitch.cos()])
    side = torch.stack([-yaw.sin(), yaw.cos(), torch.zeros_like(yaw)])

    def to_window(toward: Tensor, right: Tensor, up: Tensor) -> Tensor:
        right, down = to_window_axes(windows, right, -up)
        return torch.stack([toward, right, -down], 1)

    return to_window(*nose), to_window(*(roll.cos() * level_up + roll.sin() * side))


def compute_angles(nose: Tensor) -> Tensor:
    """Return (n, 2) yaw and pitch in degrees, of nose directions."""
    pitch = nose[:, 2].clamp(-1, 1).asin()
    return torch.stack([torch.atan2(nose[:, 1], nose[:, 0]), pitch], 1).rad2deg()


def compute_roll(nose: Tensor, up: Tensor) -> Tensor:
    """Return the rotation about the nose in degrees: the inverse of `compute_head_axes`."""
    return torch.atan2(nose[:, 0] * up[:, 1] - nose[:, 1] * up[:, 0], up[:, 2]).rad2deg()


def _pad_boxes(photos: Sequence[LabeledImage]) -> Tensor:
    """Return (photos, boxes, 5): center x, center y, width, height, and 1 for a head."""
    box_count = max(1, *(len(photo.heads) + len(photo.ignored) for photo in photos))
    boxes = np.tile(np.array(_PADDING_BOX, np.float32), (len(photos), box_count, 1))
    for padded, photo in zip(boxes, photos, strict=True):
        rows = [(head.x, head.y, head.size, head.size, 1) for head in photo.heads]
        rows += [(*box.center, box.w, box.h, 0) for box in photo.ignored]
        padded[: len(rows)] = np.reshape(rows, (-1, 5))
    return torch.as_tensor(boxes)
