"""The proposal network's batches and loss. Its mistakes are the other networks' negatives."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from yawgate.detection.proposals import CELL, NOMINAL_HEAD

from .architectures import CROP_SPAN, ConvNet, standardize_images
from .camera import simulate_camera
from .compositing import composite_cutouts, draw_backgrounds, restyle_subset
from .dataset import Dataset, HeadKind, NearbyBoxes, Placement, draw_head_windows
from .image_store import WIDTH, draw_warped_grid, get_pixel_centers, move_windows
from .sampling import draw_bernoulli, draw_log_uniform, draw_uniform, per_image

PATCH_SIDE = 80
_POSED_FRACTION, _PHOTO_HEAD_FRACTION = 0.15, 0.5
"""Of a batch: patches around a head with exact angles, and a photo's. The rest lie anywhere."""
_MIN_SIZE, _MAX_SIZE = 0.62, 1.6
"""Over the nominal size: the heads that one pyramid level must find. Levels overlap a little."""
_NEGATIVE_SIZE = 2.2
"""From this size on a head is a negative, or each level would propose its parts."""
_IGNORED_PENALTY = 2.5
"""In logits. Proposals in ignore boxes are mined less often, since only a teacher labels them."""


class ProposalTask:
    def __init__(self, dataset: Dataset, batch_size: int) -> None:
        self._dataset = dataset
        has_photo_heads = HeadKind.PHOTO in dataset.kinds
        self._photo_head_count = round(batch_size * _PHOTO_HEAD_FRACTION) * has_photo_heads
        head_count = round(batch_size * (_POSED_FRACTION + _PHOTO_HEAD_FRACTION))
        self._posed_count = head_count - self._photo_head_count
        self._anywhere_count = batch_size - head_count
        centers = get_pixel_centers(PATCH_SIDE // CELL)
        self._cell_u, self._cell_v = map(
            torch.flatten, torch.meshgrid(centers, centers, indexing="xy")
        )

    def draw_images(self) -> Tensor:
        return self._draw_batch()[0]

    def compute_losses(self, networks: Mapping[str, ConvNet]) -> tuple[dict[str, Tensor], Tensor]:
        """Return the losses, and a crop window on each photo patch's worst mistake, worst first."""
        images, windows, boxes = self._draw_batch()
        # The runtime standardizes a whole pyramid level, of which a patch is only a part.
        contrast = per_image(draw_log_uniform(len(images), 0.4, 1.2))
        inputs = contrast * standardize_images(images)
        inputs += torch.randn_like(contrast) * (1.1 - contrast).clamp(min=0.2)

        # These are (patches, cells, heads), in cells and in nominal sizes.
        right = (boxes.u[:, None] - self._cell_u[:, None]) * (PATCH_SIDE / CELL)
        down = (boxes.v[:, None] - self._cell_v[:, None]) * (PATCH_SIDE / CELL)
        size = (boxes.size[:, None] * (PATCH_SIDE / NOMINAL_HEAD)).expand_as(right)
        distance = torch.maximum(right.abs(), down.abs())
        is_off_head = ((distance > 1.1) | (size > _NEGATIVE_SIZE)).all(2)
        is_in_range = (size >= _MIN_SIZE) & (size <= _MAX_SIZE)
        distance, nearest = torch.where(is_in_range, distance, 9).min(2, keepdim=True)
        right, down, size = (values.gather(2, nearest) for values in (right, down, size))
        target = torch.cat([right, down, size.log()], 2).clamp(-2, 2)

        losses = {}
        for name, network in networks.items():
            outputs = network.readout(network.compute_features(inputs)).flatten(1, 2)
            logits = outputs[..., :1]
            missed = _compute_masked_mean(F.softplus(-logits), distance <= 0.55)
            false = (F.softplus(logits[..., 0]) * (is_off_head & ~boxes.is_ignored)).flatten()
            false = 1.5 * false.topk(3 * len(images)).values.mean() + 2 * false.mean()
            box_error = F.smooth_l1_loss(outputs[..., 1:], target, reduction="none", beta=0.05)
            losses[f"{name} score"] = missed + false
            losses[f"{name} box"] = _compute_masked_mean(box_error, distance < 1)

        outputs, photos = outputs.detach(), slice(self._posed_count, None)
        priority = outputs[..., 0] - _IGNORED_PENALTY * boxes.is_ignored - 100.0 * ~is_off_head
        return losses, self._decode_worst_cells(windows, outputs[photos], priority[photos])

    def _decode_worst_cells(self, windows: Tensor, outputs: Tensor, priority: Tensor) -> Tensor:
        priority, cell = priority.max(1)
        _, right, down, log_size = outputs.take_along_dim(per_image(cell), 1)[:, 0].unbind(1)
        u = self._cell_u[cell] + right * (CELL / PATCH_SIDE)
        v = self._cell_v[cell] + down * (CELL / PATCH_SIDE)
        scale = log_size.clamp(-1, 1).exp() * (NOMINAL_HEAD * CROP_SPAN / PATCH_SIDE)
        return move_windows(windows, u, v, scale)[priority.argsort(descending=True)]

    def _draw_batch(self) -> tuple[Tensor, Tensor, NearbyBoxes]:
        """Return all patches, the windows of those from photos, and the labels of all."""
        dataset, posed_count = self._dataset, self._posed_count
        kind = min(dataset.kinds)
        placement = _draw_placement(posed_count)
        heads = dataset.get_heads(dataset.draw_head_indices(kind, posed_count))
        windows = draw_head_windows(heads, placement, 0.15)
        grid = draw_warped_grid(posed_count, PATCH_SIDE, 0.003)
        if kind == HeadKind.CUTOUT:
            backgrounds = draw_backgrounds(dataset, posed_count, PATCH_SIDE)
            posed = composite_cutouts(dataset, windows, grid, backgrounds)
        else:
            posed = dataset.store.sample(windows, grid)

        windows = dataset.draw_windows(self._anywhere_count, 0.25, 1.8)
        windows[:, WIDTH] = windows[:, WIDTH].clamp(min=1.3 * PATCH_SIDE)
        if count := self._photo_head_count:
            heads = dataset.get_heads(dataset.draw_head_indices(HeadKind.PHOTO, count))
            windows = torch.cat([windows, draw_head_windows(heads, _draw_placement(count), 0.12)])
        photos = dataset.store.sample(windows, draw_warped_grid(len(windows), PATCH_SIDE, 0.003))
        restyle_subset(photos, 0.12)

        *photo_heads, is_ignored = dataset.find_nearby_boxes(windows, self._cell_u, self._cell_v)
        u, v, size = (
            torch.cat([own[:, None].expand(-1, others.shape[1]), others])
            for own, others in zip(placement, photo_heads, strict=True)
        )
        boxes = NearbyBoxes(u, v, size, F.pad(is_ignored, (0, 0, posed_count, 0)))
        scenes = torch.cat([posed, photos])
        return simulate_camera(scenes, draw_bernoulli(len(scenes), 0.35)), windows, boxes


def _draw_placement(count: int) -> Placement:
    size = draw_log_uniform(count, _MIN_SIZE, _MAX_SIZE)
    size[: count // 14] = draw_log_uniform(count // 14, _NEGATIVE_SIZE, 5)
    u, v = draw_uniform(count, -0.5, 0.5), draw_uniform(count, -0.48, 0.44)
    return Placement(u, v, size * (NOMINAL_HEAD / PATCH_SIDE))


def _compute_masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)
