"""Hard negative mining: crops of photos that the networks mistake for a head."""

import torch
from torch import Tensor, nn

from .architectures import CROP_SPAN
from .dataset import Dataset, HeadKind, Placement, draw_head_windows
from .image_store import IMAGE, MIRROR, ROTATION, WIDTH, X, Y, move_windows
from .sampling import draw_bernoulli, draw_log_uniform, draw_signs, draw_uniform, draw_weighted

_POOL_BATCH_COUNT = 600
"""The pool holds the new negatives of this many batches."""
_MIN_PRIORITY, _MAX_PRIORITY = 0.003, 0.3
"""Bounds on how often a window is replayed. The upper one limits the harm of unlabeled heads."""
_MIN_CROP_WIDTH_PX = 30
"""Narrower crops hold a box that is too small for the runtime to verify."""


class NegativePool(nn.Module):
    """A ring buffer of windows. Half of each batch is new, and half is replayed by priority."""

    windows: Tensor
    priorities: Tensor
    cursor: Tensor

    def __init__(self, dataset: Dataset, batch_size: int) -> None:
        super().__init__()
        self._dataset, self._count = dataset, batch_size // 2
        capacity = _POOL_BATCH_COUNT * self._count
        self.register_buffer("windows", dataset.draw_windows(capacity, 0.1, 0.9, empty=True))
        self.register_buffer("priorities", torch.full((capacity,), _MIN_PRIORITY / 10))
        self.register_buffer("cursor", torch.arange(self._count))

    def draw_windows(self, proposals: Tensor) -> tuple[Tensor, Tensor]:
        """Return the replayed windows followed by the new ones, and the pool indices of the first.

        `proposals` are the proposal network's mistakes, worst first.
        """
        dataset, count = self._dataset, self._count
        indices = draw_weighted(self.priorities, count)
        right, down, log_scale = 0.04 * torch.randn(3, count)
        replayed = move_windows(self.windows[indices], right, down, (2.5 * log_scale).exp())
        replayed[:, ROTATION] = 0.7 * replayed[:, ROTATION] + 0.15 * torch.randn(count)
        replayed[:, MIRROR] = draw_signs(count)
        parts = [replayed, self._draw_whole_photos(count // 8 + 1)]
        if HeadKind.PHOTO in dataset.kinds:
            heads = dataset.get_heads(dataset.draw_head_indices(HeadKind.PHOTO, count // 8 + 1))
            parts.append(draw_head_windows(heads, draw_body_placement(len(heads.x)), 0.1))
        windows = torch.cat([*parts, proposals])[: 2 * count]
        windows[:, WIDTH] = windows[:, WIDTH].clamp(min=_MIN_CROP_WIDTH_PX)
        return windows, indices

    def update(self, windows: Tensor, indices: Tensor, errors: Tensor, corrections: Tensor) -> None:
        """Reweight the replayed windows, and store the new ones at their corrected boxes."""
        count, priorities = self._count, errors.clamp(_MIN_PRIORITY, _MAX_PRIORITY)
        self.priorities[indices] = torch.lerp(self.priorities[indices], priorities[:count], 0.4)
        right, down, log_scale = corrections[count:].clamp(-0.7, 0.7).unbind(1)
        moved = move_windows(windows[count:], right / CROP_SPAN, down / CROP_SPAN, log_scale.exp())
        self.windows[self.cursor] = moved
        self.priorities[self.cursor] = (3 * priorities[count:]).clamp(max=_MAX_PRIORITY)
        self.cursor.copy_((self.cursor + count) % len(self.windows))

    def _draw_whole_photos(self, count: int) -> Tensor:
        """Return the windows at which `Estimator` looks for a close-up."""
        windows = self._dataset.draw_windows(count, 1, 1)
        sizes = self._dataset.store.sizes[windows[:, IMAGE].long()]
        windows[:, X : Y + 1] = sizes * (0.5 + 0.06 * torch.randn(count, 2))
        windows[:, WIDTH] = CROP_SPAN * sizes.amin(1) * draw_log_uniform(count, 0.55, 1.25)
        return windows


def is_surely_negative(dataset: Dataset, windows: Tensor) -> Tensor:
    """Return whether each crop is beside every head, or far too small or large for it."""
    center = torch.zeros(1)
    u, v, size, is_ignored = dataset.find_nearby_boxes(windows, center, center)
    distance, size = torch.hypot(u, v) * CROP_SPAN, size * CROP_SPAN
    is_on_head = (distance < 0.75 * size.clamp(min=1)) & (size > 0.4) & (size < 2.5)
    return ~is_on_head.any(1) & ~is_ignored[:, 0]


def draw_body_placement(count: int) -> Placement:
    """Place heads so that the box is on the body, or holds only hair, an ear or an eye."""
    is_on_body = draw_bernoulli(count, 0.7)
    scale = torch.where(
        is_on_body, draw_log_uniform(count, 0.36, 1.8), draw_log_uniform(count, 2.6, 4.5)
    )
    below = (0.78 / scale).clamp(min=0.95) + draw_uniform(count, 0, 0.7)
    down = torch.where(is_on_body, below, draw_uniform(count, -0.45, 0.7))
    across = draw_uniform(count, -1, 1) * torch.where(is_on_body, scale.clamp(max=1), 0.55)
    size = scale / CROP_SPAN
    return Placement(across * size, -down * size, size)
