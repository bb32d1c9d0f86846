"""Describes what is wrong with the camera's view of a head."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..geometry import Box, Pixels
from ..head import Head

MIN_RECOGNIZABLE_HEAD_PX = 48
"""A smaller head is still tracked, but its face is too small for most recognizers."""
_MIN_VISIBLE_FRACTION = 0.95
"""Of a head's box, whose corners contain no head."""
_MIN_HIGHLIGHT_LEVEL = 40
"""Of 255, in full range. Dark skin in good light has highlights far above this."""
_HIGHLIGHT_PERCENTILE = 95
"""A few hot pixels do not reach it."""
_MAX_BACKLIGHT_RATIO = 3.0
"""Of the scene's median to the face's highlights. Above it, the camera exposes for the scene."""
_FACE_FRACTION = 0.5
"""Of the head's box: its middle, where no background shows."""
_SAMPLE_STRIDE = 8
"""Every eighth row and column is enough to measure a frame's brightness."""


class Advice(NamedTuple):
    tone: str
    """`good` or `warn`: a CSS class of the page."""
    text: str


def list_advice(
    rgb: Pixels, heads: Sequence[Head], excluded_heads: Sequence[Head] = (), min_size: float = 0
) -> list[Advice]:
    """Return the advice on the largest head, or on the frame if there is none.

    Args:
        rgb: The upright frame. Unlike the luma of H.264, whose black is 16, RGB starts at 0.
        heads: The heads that count.
        excluded_heads: Those outside the regions, or smaller than `min_size` pixels.
    """
    scene = _compute_brightness(rgb[::_SAMPLE_STRIDE, ::_SAMPLE_STRIDE])
    if heads:
        box = max((head.box for head in heads), key=lambda box: box.w)
        problems = list(_find_problems(box, rgb, float(np.median(scene))))
    elif any(head.box.w >= min_size for head in excluded_heads):
        problems = ["A head is seen, but the regions exclude it. Move, or change the regions."]
    elif excluded_heads:
        problems = [f"A head is seen, but it is smaller than {min_size:g} pixels. Come closer."]
    elif np.percentile(scene, _HIGHLIGHT_PERCENTILE) < _MIN_HIGHLIGHT_LEVEL:
        problems = ["The image is too dark to see anyone. Add light."]
    else:
        problems = ["Nobody is seen. If you are in view, come closer, or rotate the image upright."]
    return [Advice("warn", text) for text in problems] or [
        Advice("good", "The camera sees you well.")
    ]


def _compute_brightness(rgb: Pixels) -> Pixels:
    return np.asarray(rgb.mean(axis=2), np.uint8)


def _find_problems(box: Box, rgb: Pixels, scene_level: float) -> Iterator[str]:
    if box.w < MIN_RECOGNIZABLE_HEAD_PX:
        yield (
            f"The head is too small: {box.w:.0f} pixels, and {MIN_RECOGNIZABLE_HEAD_PX} are "
            "needed. Move the camera closer, or raise its resolution."
        )
    frame = Box.from_frame(rgb)
    if box.compute_intersection(frame) < _MIN_VISIBLE_FRACTION * box.w * box.h:
        overhang = {"top": -box.y, "bottom": box.y + box.h - frame.h}
        overhang |= {"left": -box.x, "right": box.x + box.w - frame.w}
        edge = max(overhang, key=overhang.__getitem__)
        yield f"The head is cut off at the {edge}. Aim toward it."
    x, y, size, _ = map(round, Box.from_center(*box.center, _FACE_FRACTION * box.w))
    face = _compute_brightness(rgb[max(y, 0) : max(y + size, 0), max(x, 0) : max(x + size, 0)])
    level = np.percentile(face, _HIGHLIGHT_PERCENTILE) if face.size else scene_level
    if scene_level > _MAX_BACKLIGHT_RATIO * level:
        yield "The head is too dark against the light behind. Aim away from the sky, or add light."
    elif level < _MIN_HIGHLIGHT_LEVEL:
        yield "The head is too dark. Add light."
