"""Image pyramids in one device buffer, and the square windows that are sampled from them.

A window is a row of image index, center x, center y, width (pixels), rotation (radians) and mirror
(1 or -1). Window coordinates `u, v` are in window widths from its center.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from yawgate.io.images import GrayImage

from .sampling import draw_log_uniform, draw_smooth_curves, per_image

IMAGE, X, Y, WIDTH, ROTATION, MIRROR = range(6)
_LEVEL_COUNT = 6
_MIN_STEP_PX = 1.2
"""Level pixels to one output pixel, up to twice this. It aliases about as the runtime's crop."""
_CHUNK_PIXELS = 2**25
"""Pixels that are converted to float at a time, which bounds the memory for loading."""


class ImageStore:
    """Holds gray images of any size, so that one gather samples a whole batch of windows."""

    def __init__(self, images: Sequence[GrayImage]) -> None:
        by_shape = defaultdict(list)
        for index, image in enumerate(images):
            by_shape[image.shape].append(index)
        layout = np.empty((len(images), _LEVEL_COUNT, 3), np.int64)
        chunks, offset = [], 0
        for (height, width), indices in by_shape.items():
            chunk_length = max(1, _CHUNK_PIXELS // (height * width))
            for start in range(0, len(indices), chunk_length):
                chunk = indices[start : start + chunk_length]
                level = torch.as_tensor(np.stack([images[index] for index in chunk]))
                for level_index in range(_LEVEL_COUNT):
                    layout[chunk, level_index, 0] = (
                        offset + np.arange(len(chunk)) * level[0].numel()
                    )
                    layout[chunk, level_index, 1:] = level.shape[2], level.shape[1]
                    chunks.append(level.flatten())
                    offset += level.numel()
                    level = F.avg_pool2d(level.float(), 2, ceil_mode=True).round().byte()
        # Interpolation reads one row past an image's last, with a weight of 0.
        padding = torch.zeros(int(layout[..., 1].max()) + 1, dtype=torch.uint8)
        self._pixels = torch.cat([*chunks, padding])
        self._layout = torch.as_tensor(layout)
        self.sizes = self._layout[:, 0, 1:].float()
        """(image count, 2): each image's width and height."""

    def sample(self, windows: Tensor, grid: tuple[Tensor, Tensor]) -> Tensor:
        """Return the windows at the `grid` coordinates, from 0 to 1. Edge pixels repeat."""
        step = windows[:, WIDTH] / grid[0].shape[-1]
        level = (step / _MIN_STEP_PX).log2().floor().clamp(0, _LEVEL_COUNT - 1)
        layout = self._layout[windows[:, IMAGE].long(), level.long()]
        offset, width, height = map(per_image, layout.unbind(1))
        scale = per_image((-level).exp2())
        x, y = to_image_coordinates(windows[:, None, None], *grid)
        x = (x * scale - 0.5).clamp(min=0).minimum(width - 1)
        y = (y * scale - 0.5).clamp(min=0).minimum(height - 1)
        top = offset + y.long() * width + x.long()
        x_weight = x.frac()
        upper, lower = (
            torch.lerp(
                self._pixels.take(index).float(), self._pixels[1:].take(index).float(), x_weight
            )
            for index in (top, top + width)
        )
        return torch.lerp(upper, lower, y.frac()) / 255


def get_pixel_centers(side: int) -> Tensor:
    """Return the window coordinate of each pixel along one side."""
    return (torch.arange(side) + 0.5) / side - 0.5


def create_grid(side: int) -> tuple[Tensor, Tensor]:
    """Return the window coordinates of every pixel, shaped to broadcast over (n, side, side)."""
    centers = get_pixel_centers(side)
    return centers[None, None, :], centers[None, :, None]


def draw_warped_grid(count: int, side: int, warp: float) -> tuple[Tensor, Tensor]:
    """Return grids with another aspect ratio and a smooth `warp`, in window widths.

    Wider jaws and longer noses make new people, and do not change the pose.
    """
    u, v = create_grid(side)
    aspect = per_image(draw_log_uniform(count, 0.95, 1.05))
    row_widths = 1 + 3 * warp * draw_smooth_curves(count, 5, side)[..., None]
    row_shifts = warp * draw_smooth_curves(count, 7, side)[..., None]
    return u * aspect * row_widths, v / aspect + row_shifts


def to_image_coordinates(windows: Tensor, u: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    _, x, y, width, rotation, mirror = windows.unbind(-1)
    cos, sin = width * rotation.cos(), width * rotation.sin()
    return (x - mirror * sin * v) + mirror * cos * u, (y + cos * v) + sin * u


def to_window_axes(windows: Tensor, right: Tensor, down: Tensor) -> tuple[Tensor, Tensor]:
    """Rotate and mirror a vector from the image's axes to the window's, without scaling it."""
    cos, sin = windows[..., ROTATION].cos(), windows[..., ROTATION].sin()
    right = windows[..., MIRROR] * right
    return cos * right + sin * down, cos * down - sin * right


def move_windows(windows: Tensor, u: Tensor, v: Tensor, scale: Tensor | float = 1.0) -> Tensor:
    """Return the windows centered on their own coordinates `u, v`, and then scaled."""
    moved = windows.clone()
    moved[:, X], moved[:, Y] = to_image_coordinates(windows, u, v)
    moved[:, WIDTH] *= scale
    return moved
