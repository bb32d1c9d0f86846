"""Draws heads and regions on images."""

import math
from collections.abc import Iterable

from PIL import Image, ImageDraw

from ..geometry import Box, compute_nose_vector
from ..head import Head

_FACING_COLOR, _DEFAULT_COLOR = (40, 220, 90), (255, 190, 30)
_ROI_COLOR, _IGNORED_COLOR = (60, 170, 255), (255, 70, 70)
_MIN_NOSE_COMPONENT = -0.2
"""Of the nose vector, toward the camera. Below it the nose is hidden, and is not drawn."""


def draw_heads(
    image: Image.Image,
    heads: Iterable[Head],
    watched: Iterable[Box] = (),
    ignored: Iterable[Box] = (),
) -> Image.Image:
    """Return an RGB copy with each head's box, its yaw, and a dial that shows it from above.

    Watched regions are outlined in blue, and ignored ones are crossed out in red.
    """
    image = image.convert("RGB")
    draw = ImageDraw.Draw(image)
    line_width = max(2, image.width // 400)
    for x, y, w, h in watched:
        draw.rectangle((x, y, x + w, y + h), outline=_ROI_COLOR, width=line_width)
    for x, y, w, h in ignored:
        draw.rectangle((x, y, x + w, y + h), outline=_IGNORED_COLOR, width=line_width)
        draw.line((x, y, x + w, y + h), _IGNORED_COLOR, line_width // 2)
        draw.line((x + w, y, x, y + h), _IGNORED_COLOR, line_width // 2)
    for head in heads:
        x, y, size, _ = head.box
        color = _FACING_COLOR if head.facing else _DEFAULT_COLOR
        line_width, text_size = max(2, round(size / 60)), max(12, round(size / 7))
        draw.rectangle((x, y, x + size, y + size), outline=color, width=line_width)
        toward, right, up = compute_nose_vector(head.yaw, head.pitch).tolist()
        cx, cy = head.box.center
        if toward > _MIN_NOSE_COMPONENT:
            draw.line((cx, cy, cx + right * size * 0.7, cy - up * size * 0.7), color, line_width)

        # The camera is below the dial, so a head that faces it points down.
        radius = 0.75 * text_size
        dial_x, dial_y = (
            max(x, 0) + radius,
            min(y + size + radius + line_width, image.height - radius),
        )
        draw.circle((dial_x, dial_y), radius, "black", color)
        yaw = math.radians(head.yaw)
        tip = dial_x + radius * math.sin(yaw), dial_y + radius * math.cos(yaw)
        draw.line((dial_x, dial_y, *tip), "white", line_width)
        label = f"{head.yaw:+.0f}°" if head.id is None else f"#{head.id} {head.yaw:+.0f}°"
        draw.text(
            (dial_x + radius + 2 * line_width, dial_y),
            label,
            color,
            anchor="lm",
            font_size=text_size,
            stroke_width=max(1, line_width // 2),
            stroke_fill="black",
        )
    return image
