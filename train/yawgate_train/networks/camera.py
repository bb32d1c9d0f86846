"""Augmentation: what lens, sensor, codec and the runtime's crop do to (n, side, side) images."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from .sampling import (
    draw_bernoulli,
    draw_log_uniform,
    draw_smooth_fields,
    draw_subset,
    draw_uniform,
    per_image,
)


def simulate_camera(scenes: Tensor, is_degraded: Tensor) -> Tensor:
    """Convert scenes from 0 to 1 into gray levels from 0 to 255, as a cheap camera delivers them.

    A photo has been through a camera already, so a row that is not `is_degraded` gets only another
    tone curve.
    """
    count, side, _ = scenes.shape
    lit = scenes * (1 + draw_smooth_fields(draw_uniform(count, 0, 0.12), 3, side))
    toned = lit.clamp(1e-3, 1) ** per_image(draw_log_uniform(count, 0.62, 1.5))
    images = toned.clone()
    for effect, fraction in ((_blur_images, 0.22), (_sharpen_images, 0.12)):
        rows = draw_subset(count, fraction)
        images[rows] = effect(images[rows])
    gain = draw_log_uniform(count, 0.6, 1.2)
    gain = torch.where(draw_bernoulli(count, 0.17), draw_log_uniform(count, 0.13, 0.5), gain)
    # Video puts black at 16; glare and fog lift it further.
    black = draw_bernoulli(count, 0.35) * draw_uniform(count, 4, 28)
    black = torch.where(draw_bernoulli(count, 0.05), draw_uniform(count, 30, 130), black)
    images = images * per_image((255 - black) * gain) + per_image(black)
    noise = draw_bernoulli(count, 0.55) * draw_log_uniform(count, 0.4, 5)
    images += torch.randn_like(images) * per_image(noise)
    for block_size in (4, 8):
        rows = draw_subset(count, 0.07)
        images[rows] = _compress_images(images[rows], block_size)
    clean = toned * per_image(draw_uniform(count, 190, 265))
    return torch.where(per_image(is_degraded), images, clean).clamp(0, 255).round()


def simulate_crop(images: Tensor, pixel_pitch: Tensor) -> Tensor:
    """Resample as the runtime's crop does: small heads show their pixels, and frames have edges.

    `pixel_pitch` is the size of a frame pixel in crop pixels. Past a frame's edge, pixels repeat.
    """
    is_cut = draw_bernoulli(len(images), 0.14)
    # A frame's side may hide half of a head. Its top and bottom leave more.
    rows = _draw_resampling_matrices(pixel_pitch, images.shape[1], is_cut, 0.4)
    columns = _draw_resampling_matrices(pixel_pitch, images.shape[1], is_cut, 0.515)
    return (rows @ images @ columns.mT).clamp(0, 255).round()


def _draw_resampling_matrices(pitch: Tensor, side: int, is_cut: Tensor, max_cut: float) -> Tensor:
    """Return (n, side, side) weights along one axis. `max_cut` is a fraction of `side`."""
    count, pitch, indices = len(pitch), pitch[:, None], torch.arange(side).float()
    first, last = torch.rand(2, count, 1).sqrt() * (max_cut * side) * is_cut[:, None]
    edge = torch.rand(count, 1)  # which end is cut, if any
    first, last = (first * (edge < 0.33)).floor(), side - 1 - (last * (edge > 0.67)).floor()
    phase, weights = torch.rand(count, 1), torch.zeros(())
    for sample_offset in (0.25, 0.75):
        position = indices.clamp(first, last)
        snapped = (((position + sample_offset) / pitch + phase).floor() + 0.5 - phase) * pitch - 0.5
        position = torch.where(pitch > 1.05, snapped.clamp(0, side - 1), position)
        radius = (0.6 * pitch[..., None]).clamp(min=1)
        weights = weights + (radius - (indices - position[..., None]).abs()).clamp(min=0)
    return weights / weights.sum(2, keepdim=True)


def _blur_images(images: Tensor) -> Tensor:
    """Defocus and motion: a Gaussian that may be long in one direction."""
    count = len(images)
    angle, across = (per_image(draw_uniform(count, *bounds)) for bounds in ((0, 3.2), (0.35, 1.3)))
    along = across * per_image(draw_log_uniform(count, 1, 3))
    x, y = torch.arange(-4.0, 5)[None, :], torch.arange(-4.0, 5)[:, None]
    u, v = x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()
    kernels = (-0.5 * ((u / along) ** 2 + (v / across) ** 2)).exp()
    kernels /= kernels.sum((1, 2), keepdim=True)
    padded = F.pad(images[None], (4, 4, 4, 4), mode="replicate")
    return F.conv2d(padded, kernels[:, None], groups=count)[0]


def _sharpen_images(images: Tensor) -> Tensor:
    return images + (images - _blur_images(images)) * per_image(draw_uniform(len(images), 0.3, 1.5))


def _compress_images(images: Tensor, block_size: int) -> Tensor:
    """Quantize the cosine transform of each block, as JPEG and H.264 do."""
    count, side, _ = images.shape
    indices = torch.arange(side)
    frequency, position = (
        (indices % block_size)[:, None],
        (indices + torch.randint(side, (1,))) % side,
    )
    cosines = (math.pi / block_size * (position % block_size + 0.5) * frequency).cos()
    basis = F.normalize(cosines * (position // block_size == indices[:, None] // block_size))
    step = images.std((1, 2), keepdim=True) * per_image(draw_uniform(count, 0.08, 0.5)) + 1
    return basis.T @ ((basis @ images @ basis.T / step).round() * step) @ basis
