"""Draws batches of augmented crops for the encoder, the verifier and the teacher."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .architectures import CROP_SIDE, CROP_SPAN
from .camera import simulate_camera, simulate_crop
from .compositing import composite_cutouts, draw_backgrounds, restyle_subset
from .dataset import Dataset, HeadKind, Heads, Placement, compute_head_axes, draw_head_windows
from .image_store import MIRROR, ROTATION, WIDTH, create_grid, draw_warped_grid, move_windows
from .negatives import draw_body_placement
from .occlusion import HeadGeometry, add_occluders, replace_surroundings
from .sampling import (
    draw_bernoulli,
    draw_log_uniform,
    draw_signs,
    draw_subset,
    draw_uniform,
    per_image,
)

_HEAD_FRACTIONS = {
    HeadKind.CUTOUT: 0.35,
    HeadKind.STUDIO: 0.035,
    HeadKind.CLOSE_UP: 0.06,
    HeadKind.PHOTO: 0.255,
}
"""Of a batch. Real and rendered heads share it, or the batch norms would tell them apart."""
_CUTOUT_BODY_FRACTION = 0.04
"""Of the cutouts: negatives that show a body part, so that rendered does not mean head."""
_LOOSE_FRACTION = 0.2
"""Of the heads: boxes as rough as a proposal. The rest are as a track gives them."""


class CropBatch(NamedTuple):
    """The rows are cutouts, the other kinds of head, and then negatives from photos."""

    images: Tensor
    """(n, CROP_SIDE, CROP_SIDE) gray levels."""
    heads: Heads
    """This and the next fields have a row for each head."""
    is_on_head: Tensor
    correction: Tensor
    nose: Tensor
    up: Tensor


class CropSampler:
    """With `held_out`, it draws only the people whom training does not see."""

    def __init__(self, dataset: Dataset, batch_size: int, held_out: bool = False) -> None:
        self._dataset, self._held_out = dataset, held_out
        fractions = {kind: _HEAD_FRACTIONS[kind] for kind in sorted(dataset.kinds)}
        # The first kind has exact angles, and takes the place of each absent kind.
        fractions[min(fractions)] += sum(_HEAD_FRACTIONS.values()) - sum(fractions.values())
        kinds = [min(fractions)] if held_out else fractions
        self._counts = {kind: max(1, round(fractions[kind] * batch_size)) for kind in kinds}
        self.cutout_count = self._counts.get(HeadKind.CUTOUT, 0)
        self.head_count = sum(self._counts.values())

    def draw_batch(self, negative_windows: Tensor) -> CropBatch:
        dataset, cutout_count, head_count = self._dataset, self.cutout_count, self.head_count
        indices = [
            dataset.draw_head_indices(*item, self._held_out) for item in self._counts.items()
        ]
        heads = dataset.get_heads(torch.cat(indices))
        correction = _draw_corrections(head_count)
        right, down, log_scale = correction.unbind(1)
        placement = Placement(right / CROP_SPAN, down / CROP_SPAN, log_scale.exp() / CROP_SPAN)
        body_count = round(_CUTOUT_BODY_FRACTION * cutout_count)
        for values, body_values in zip(placement, draw_body_placement(body_count), strict=True):
            values[:body_count] = body_values
        windows = draw_head_windows(heads, placement, 0.22)
        nose, up = compute_head_axes(heads, windows)
        geometry = HeadGeometry(*placement, nose, up)
        imagined = _draw_imagined_heads(len(negative_windows))
        geometry = HeadGeometry(*map(torch.cat, zip(geometry, imagined, strict=True)))
        windows = torch.cat([windows, negative_windows])

        scenes = torch.empty(len(windows), CROP_SIDE, CROP_SIDE)
        if cutout_count:
            scenes[:cutout_count] = self._render_cutouts(windows[:cutout_count])
        if len(windows) > cutout_count:
            photos = slice(cutout_count, None)
            scenes[photos] = self._render_photos(windows[photos], geometry.select(photos))
        add_occluders(scenes, geometry)
        count = len(scenes)
        is_cutout = torch.arange(count) < cutout_count
        images = simulate_camera(scenes, torch.rand(count) < torch.where(is_cutout, 0.75, 0.38))
        pitch = draw_bernoulli(count, 0.12) * draw_uniform(count, 1.1, 2.1)
        images = simulate_crop(images, pitch.maximum(CROP_SIDE / windows[:, WIDTH]))
        return CropBatch(
            images, heads, torch.arange(head_count) >= body_count, correction, nose, up
        )

    def _render_cutouts(self, windows: Tensor) -> Tensor:
        """Return the cutouts over backgrounds, some with another person behind them."""
        dataset, count = self._dataset, len(windows)
        backgrounds = draw_backgrounds(dataset, count, CROP_SIDE)
        rows = draw_subset(count, 0.12)
        size = draw_log_uniform(len(rows), 0.6, 1.15) / CROP_SPAN
        u = draw_uniform(len(rows), 0.75, 1.25) * draw_signs(len(rows)) / CROP_SPAN
        placement = Placement(u, draw_uniform(len(rows), -0.3, 0.25), size)
        neighbors = dataset.get_heads(dataset.draw_head_indices(HeadKind.CUTOUT, len(rows)))
        neighbor_windows = draw_head_windows(neighbors, placement, 0)
        grid = create_grid(CROP_SIDE)
        backgrounds[rows] = composite_cutouts(dataset, neighbor_windows, grid, backgrounds[rows])
        grid = draw_warped_grid(count, CROP_SIDE, 0.007)
        return composite_cutouts(dataset, windows, grid, backgrounds)

    def _render_photos(self, windows: Tensor, geometry: HeadGeometry) -> Tensor:
        dataset, count = self._dataset, len(windows)
        scenes = dataset.store.sample(windows, draw_warped_grid(count, CROP_SIDE, 0.007))
        if self._counts.keys() >= {HeadKind.CLOSE_UP, HeadKind.PHOTO}:
            start = self._counts.get(HeadKind.STUDIO, 0)
            rows = slice(start, start + (self._counts[HeadKind.CLOSE_UP] + 1) // 2)
            scenes[rows] = self._add_host_heads(scenes[rows], windows[rows], geometry.select(rows))
        replace_surroundings(scenes, geometry, draw_backgrounds(dataset, count // 7 + 1, CROP_SIDE))
        restyle_subset(scenes, 0.2)
        return scenes

    def _add_host_heads(self, faces: Tensor, windows: Tensor, geometry: HeadGeometry) -> Tensor:
        """A close-up has no crown or shoulders, so blend it into a photo's head of similar yaw."""
        dataset, count = self._dataset, len(faces)
        candidates = dataset.draw_head_indices(HeadKind.PHOTO, 12 * count)
        yaw = torch.atan2(geometry.nose[:, 1], geometry.nose[:, 0]).rad2deg() * windows[:, MIRROR]
        gaps = (dataset.get_heads(candidates).yaw.view(count, -1) - yaw[:, None]).abs()
        hosts = dataset.get_heads(candidates.view(count, -1).gather(1, gaps.argmin(1, True))[:, 0])
        columns = torch.stack([hosts.image, hosts.x, hosts.y, hosts.size / geometry.size], 1)
        host_windows = torch.cat([columns, windows[:, ROTATION:]], 1)
        host_windows = move_windows(host_windows, -geometry.u, -geometry.v)
        across, down = geometry.project(CROP_SIDE, 0, -0.1)
        radii = (across**2 + down**2) / per_image(draw_uniform(count, 0.36, 0.48)) ** 2
        surroundings = dataset.store.sample(host_windows, create_grid(CROP_SIDE))
        return torch.lerp(faces, surroundings, (2.2 * radii - 1.3).clamp(0, 1))


def _draw_corrections(count: int) -> Tensor:
    """Return (count, 3): the right, down and log scale that move each box onto its head."""
    close = torch.randn(count, 3) * draw_uniform(count, 0.02, 0.1)[:, None]
    # A network that has seen mostly correct sizes trusts any size, and barely corrects it.
    close[:, 2] = draw_uniform(count, -0.2, 0.2) + close[:, 2] / 2
    loose = 0.84 * torch.rand(count, 3) - 0.42
    loose[:, 2] *= 1.3
    return torch.where(draw_bernoulli(count, _LOOSE_FRACTION)[:, None], loose, close)


def _draw_imagined_heads(count: int) -> HeadGeometry:
    """Return upright, centered heads at any yaw, which position the occluders on negatives."""
    yaw, zeros = 1.5 * torch.randn(count), torch.zeros(count)
    nose = torch.stack([yaw.cos(), yaw.sin(), zeros], 1)
    return HeadGeometry(
        zeros, zeros, zeros + 1 / CROP_SPAN, nose, F.pad(zeros[:, None] + 1, (2, 0))
    )
