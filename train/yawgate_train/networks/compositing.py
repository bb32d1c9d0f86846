"""Augmentation: puts cutout heads over backgrounds, in other tones. Images run from 0 to 1."""

import torch
from torch import Tensor

from .dataset import Dataset
from .image_store import IMAGE, create_grid
from .sampling import (
    draw_bernoulli,
    draw_log_uniform,
    draw_smooth_fields,
    draw_subset,
    draw_uniform,
    per_image,
)


def draw_backgrounds(dataset: Dataset, count: int, side: int) -> Tensor:
    """Return parts of photos without people, some of them flat or inverted."""
    images = dataset.store.sample(dataset.draw_windows(count, 0.1, 0.9, True), create_grid(side))
    is_flat = draw_bernoulli(count, 0.2)
    contrast = torch.where(is_flat, draw_uniform(count, 0, 0.15), draw_uniform(count, 0.6, 1.4))
    mean = images.mean((1, 2))
    level = torch.lerp(mean, draw_uniform(count, 0.1, 1), (1.2 - contrast).clamp(0.4, 1))
    contrast = torch.where(draw_bernoulli(count, 0.15), -contrast, contrast)
    return (images * per_image(contrast) + per_image(level - mean * contrast)).clamp(0, 1)


def composite_cutouts(
    dataset: Dataset, windows: Tensor, grid: tuple[Tensor, Tensor], backgrounds: Tensor
) -> Tensor:
    """Return the cutouts that `windows` show, over `backgrounds`. Some are backlit."""
    alpha_windows = windows.clone()
    alpha_windows[:, IMAGE] += 1
    alpha = dataset.store.sample(alpha_windows, grid)
    gray = restyle_images(
        dataset.store.sample(windows, grid) / alpha.clamp(min=1 / 255), backgrounds
    )
    return blend_with_backlight(gray, backgrounds, alpha, 0.08)


def blend_with_backlight(
    foregrounds: Tensor, backgrounds: Tensor, alpha: Tensor, backlit_fraction: float
) -> Tensor:
    count = len(alpha)
    is_backlit = draw_bernoulli(count, backlit_fraction)
    gain = torch.where(is_backlit, draw_log_uniform(count, 0.15, 0.45), 1.0)
    glare = per_image(is_backlit * draw_uniform(count, 0.4, 1))
    return torch.lerp(backgrounds * (1 - glare) + glare, foregrounds * per_image(gain), alpha)


def restyle_images(images: Tensor, textures: Tensor) -> Tensor:
    """Return the images with other skin, hair, cloth and light, so that only shape tells pose."""
    count, side, _ = images.shape
    # Under infrared, dark hair and cloth can be brighter than skin.
    phase = images * per_image(draw_uniform(count, 3, 7)) + per_image(draw_uniform(count, 0, 6.3))
    images = images + phase.sin() * per_image(
        draw_bernoulli(count, 0.2) * draw_uniform(count, 0, 0.13)
    )
    rows = draw_subset(count, 0.3)
    texture = textures[rows.roll(1)].mT
    texture = texture - texture.mean((1, 2), keepdim=True)
    images[rows] *= 1 + texture * per_image(draw_uniform(len(rows), 0, 0.9))
    light = (1 + draw_smooth_fields(draw_uniform(count, 0, 0.2), 5, side)).clamp(min=0.2)
    images = images.clamp(0, 1)
    lit = images * light * per_image(draw_log_uniform(count, 0.55, 1.9))
    lit /= 1 + 0.8 * (lit - images).clamp(min=0)  # highlights roll off and keep their detail
    return (lit + per_image(draw_uniform(count, -0.2, 0.15).clamp(min=0))).clamp(0, 1)


def restyle_subset(images: Tensor, fraction: float) -> None:
    rows = draw_subset(len(images), fraction)
    images[rows] = restyle_images(images[rows], images[rows].flip(1))
