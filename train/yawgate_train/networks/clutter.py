"""Drawn backgrounds, as sharp as the rendered heads, so that sharpness is no cue for a head."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from .dataset import LabeledImage

_CANVAS_SIZE = 768, 576
"""In pixels: twice the size of the result, which antialiases it."""


def draw_clutter(backgrounds: Sequence[LabeledImage], seed: int) -> list[LabeledImage]:
    """Return one drawn image for each of `backgrounds`, which supply the textures."""
    random = np.random.default_rng(seed)
    textures = [Image.fromarray(background.pixels).reduce(2) for background in backgrounds]
    images = (np.asarray(_draw_shapes(random, textures)) for _ in backgrounds)
    return [LabeledImage(pixels, negative_weight=1.0) for pixels in images]


def _draw_shapes(random: np.random.Generator, textures: list[Image.Image]) -> Image.Image:
    """Overlapping plain and textured shapes: the round and upright things that mimic heads."""
    canvas = Image.new("L", _CANVAS_SIZE, int(random.integers(256)))
    for _ in range(int(random.integers(15, 160))):
        w, h = (np.exp(random.uniform(2.7, 5.6) + random.normal(0, 0.4, 2)) + 2).astype(int)
        mask = Image.new("L", (w, h))
        draw, kind = ImageDraw.Draw(mask), random.random()
        if kind < 0.35:
            draw.ellipse((0, 0, w, h), 255)
        elif kind < 0.65:
            draw.rounded_rectangle((0, 0, w, h), int(random.integers(2) * min(w, h) // 4), 255)
        else:
            corners = (random.random((int(random.integers(3, 7)), 2)) * (w, h)).ravel().tolist()
            if kind < 0.85:
                draw.polygon(corners, 255)
            else:
                draw.line(corners, 255, int(random.integers(2, 14)))
        fill = Image.new("L", (w, h), int(random.integers(256)))
        texture = textures[random.integers(len(textures))].resize((w, h), Image.Resampling.BILINEAR)
        fill = Image.blend(fill, texture, random.choice([0, 0.15, 0.5]))
        x, y = random.integers((-w, -h), _CANVAS_SIZE).tolist()
        canvas.paste(fill, (x, y), mask)
    return canvas.reduce(2)
