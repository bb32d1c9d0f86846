"""Draws points, their ellipse and its uncertainty."""

import numpy as np
from PIL import Image, ImageDraw

from ..geometry import Floats
from .fit import Ellipse

_CANVAS_SIZE_PX = 1600
"""Pixels, halved at the end to smooth the lines."""
_MAX_POINTS, _MAX_ELLIPSES = 5000, 40
"""More would only overlap."""


def plot_ellipse(points: Floats, ellipse: Ellipse | None, caption: str) -> Image.Image:
    """Draw the points and the fit in image coordinates: x right and y down, at one scale."""
    outliers = points[list(ellipse.strays if ellipse else ())]
    if ellipse:
        points = np.delete(points, list(ellipse.strays), axis=0)
    shown = points if ellipse is None else np.vstack([points, ellipse.compute_outline()])
    low, high = shown.min(axis=0), shown.max(axis=0)
    scale = 0.7 * _CANVAS_SIZE_PX / ((high - low).max() or 1)

    def to_pixels(xy: Floats) -> list[tuple[float, float]]:
        scaled = ((xy - (low + high) / 2) * scale + _CANVAS_SIZE_PX / 2).clip(-1e5, 1e5)
        return list(map(tuple, scaled.tolist()))

    image = Image.new("RGB", (_CANVAS_SIZE_PX, _CANVAS_SIZE_PX), "white")
    draw = ImageDraw.Draw(image, "RGBA")
    if ellipse:
        for other in ellipse.plausible[:_MAX_ELLIPSES]:
            draw.line(to_pixels(other.compute_outline(400)), (30, 110, 200, 50), 3)
        draw.line(to_pixels(ellipse.compute_outline()), (10, 60, 150), 6, joint="curve")
        draw.circle(to_pixels(np.array([ellipse.center]))[0], 8, (10, 60, 150))
    for point in to_pixels(points[:: len(points) // _MAX_POINTS + 1]):
        draw.circle(point, 6, (220, 80, 20, 200))
    legend = "Orange: points. Dark blue: the fit. Pale blue: other plausible ellipses."
    for point in to_pixels(outliers[:_MAX_POINTS]):
        draw.circle(point, 12, outline="black", width=4)
    legend += " Rings: outliers." if len(outliers) else ""
    extent = f"x (right) {low[0]:.6g} to {high[0]:.6g}, y (down) {low[1]:.6g} to {high[1]:.6g}"
    draw.text((30, 24), caption, "black", font_size=34, stroke_width=5, stroke_fill="white")
    draw.text((30, _CANVAS_SIZE_PX - 100), f"{legend}\n{extent}", "dimgrey", font_size=30)
    return image.reduce(2)
