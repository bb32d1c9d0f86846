"""Augmentation: what covers or surrounds a head. Negatives get the same, so it is no cue."""

from typing import NamedTuple

import torch
from torch import Tensor

from .compositing import blend_with_backlight
from .image_store import create_grid
from .sampling import (
    draw_bernoulli,
    draw_log_uniform,
    draw_smooth_fields,
    draw_subset,
    draw_uniform,
    per_image,
)


class HeadGeometry(NamedTuple):
    """A row for each image: the head's `Placement`, and its (n, 3) nose and up directions."""

    u: Tensor
    v: Tensor
    size: Tensor
    nose: Tensor
    up: Tensor

    def select(self, rows: Tensor | slice) -> "HeadGeometry":
        return HeadGeometry(*(values[rows] for values in self))

    def project(self, side: int, forward: float, height: Tensor | float) -> tuple[Tensor, Tensor]:
        """Return each pixel's position across and down the head, in box sizes.

        The origin lies `forward` along the nose and `height` along the up direction.
        """
        up_right, up_up = self.up[:, 1], self.up[:, 2]
        origin_u = self.u + self.size * (forward * self.nose[:, 1] + height * up_right)
        origin_v = self.v - self.size * (forward * self.nose[:, 2] + height * up_up)
        u, v = create_grid(side)
        u, v = u - per_image(origin_u), v - per_image(origin_v)
        lean = torch.atan2(up_right, up_up)
        cos, sin = per_image(lean.cos() / self.size), per_image(lean.sin() / self.size)
        return cos * u + sin * v, cos * v - sin * u


def add_occluders(images: Tensor, heads: HeadGeometry) -> None:
    """Draw long hair, masks, hats and arbitrary objects over some images, in place."""
    for draw_shape, fraction in (
        (_draw_long_hair, 0.2),
        (_draw_mask, 0.1),
        (_draw_hat, 0.05),
        (_draw_object, 0.08),
    ):
        rows = draw_subset(len(images), fraction)
        fill, alpha = draw_shape(images[rows], heads.select(rows))
        images[rows] = torch.lerp(images[rows], fill.clamp(0, 1), alpha.clamp(0, 1))


def replace_surroundings(images: Tensor, heads: HeadGeometry, backgrounds: Tensor) -> None:
    """Fade some images into `backgrounds` around their heads, so that no photo is memorized."""
    rows = torch.rand(len(images)).argsort()[: len(backgrounds)]
    count, side, _ = backgrounds.shape
    radius = draw_uniform(count, 0.9, 1.6)
    across, down = heads.select(rows).project(side, 0, 0.62 - radius)
    radii = (across / per_image(draw_uniform(count, 0.55, 0.85))) ** 2 + (
        down / per_image(radius)
    ) ** 2
    alpha = 2.1 - 1.6 * radii + draw_smooth_fields(draw_uniform(count, 0.1, 0.4), 6, side)
    images[rows] = blend_with_backlight(images[rows], backgrounds, alpha.clamp(0, 1), 0.2)


def _draw_long_hair(images: Tensor, heads: HeadGeometry) -> tuple[Tensor, Tensor]:
    """Streaks from the crown to the shoulders, on heads that face away."""
    count, side, _ = images.shape
    length = draw_uniform(count, 0.5, 1.1)
    across, down = heads.project(side, -0.05, 0.42 - length)
    across = across + draw_smooth_fields(draw_uniform(count, 0.005, 0.035), 6, side)
    half_width = per_image(draw_uniform(count, 0.33, 0.47))
    alpha = 3 - 3 * ((across / half_width) ** 2 + (down / per_image(length)) ** 4)
    strand = (across * per_image(draw_log_uniform(count, 10, 35)) + 64).clamp(0, 127).long()
    streaks = torch.randn(count, 128).gather(1, strand.flatten(1)).view_as(images)
    crown = (across.abs() < 0.25) & ((down + per_image(length) - 0.3).abs() < 0.2)
    tone = (images * crown).sum((1, 2), keepdim=True) / (crown.sum((1, 2), keepdim=True) + 1)
    tone = tone + (down + per_image(length)) * per_image(draw_uniform(count, -0.05, 0.2))
    hair = torch.lerp(tone, images, 0.3) * (1 + streaks * per_image(draw_uniform(count, 0.04, 0.3)))
    return hair, alpha * per_image(heads.nose[:, 0] < -0.6)


def _draw_mask(images: Tensor, heads: HeadGeometry) -> tuple[Tensor, Tensor]:
    """A face mask from the bridge of the nose to the chin, on heads that show their face."""
    count, side, _ = images.shape
    across, down = heads.project(side, 0.22, draw_uniform(count, -0.34, -0.24))
    across = across + per_image(0.02 * torch.randn(count))
    half_width = draw_uniform(count, 0.27, 0.36) * (1 - 0.3 * heads.nose[:, 1].abs())
    half_width = per_image(half_width) * (1 - per_image(draw_uniform(count, 0, 0.9)) * down).clamp(
        min=0.3
    )
    half_height = per_image(draw_uniform(count, 0.19, 0.26))
    alpha = 5 - 5 * ((across / half_width).abs() ** 3 + (down / half_height).abs() ** 3)
    pleats = (down * per_image(draw_uniform(count, 40, 80))).sin()
    fill = _draw_fill(images, 0.75) * (1 + pleats * per_image(draw_uniform(count, -0.08, 0.08)))
    return fill, alpha * per_image(heads.nose[:, 0] > -0.1)


def _draw_hat(images: Tensor, heads: HeadGeometry) -> tuple[Tensor, Tensor]:
    count, side, _ = images.shape
    half_height = draw_uniform(count, 0.16, 0.34)
    across, down = heads.project(side, 0.04, half_height + draw_uniform(count, 0.03, 0.24))
    across = across / per_image(draw_uniform(count, 0.36, 0.62)) + per_image(
        0.1 * torch.randn(count)
    )
    return _draw_fill(images, 0.4), 5 - 5 * (across**2 + (down / per_image(half_height)) ** 2)


def _draw_object(images: Tensor, heads: HeadGeometry) -> tuple[Tensor, Tensor]:
    """A hand, a phone or, if it is very tall, a door frame."""
    count, side, _ = images.shape
    u, v = create_grid(side)
    tall = torch.where(draw_bernoulli(count, 0.15), 10.0, 1.0)
    u = (u - per_image(draw_uniform(count, -0.38, 0.38))) / per_image(
        draw_uniform(count, 0.05, 0.2)
    )
    v = v - per_image(draw_uniform(count, -0.32, 0.42))
    v = v / per_image(draw_uniform(count, 0.05, 0.24) * tall)
    return _draw_fill(images, 0.3), 5 - 5 * (u**2 + v**2)


def _draw_fill(images: Tensor, min_flatness: float) -> Tensor:
    """Return a shaded gray level for each image, mixed with another image as its texture."""
    count, side, _ = images.shape
    flatness = per_image(draw_uniform(count, min_flatness, 1))
    fill = torch.lerp(images.roll(1, 0).mT, per_image(torch.rand(count)), flatness)
    return fill * (1 + draw_smooth_fields(draw_uniform(count, 0, 0.2), 6, side))
