"""How a visit is shown to a person, in the report and on the setup page."""

import math

from PIL import Image

from ..gate.events import VisitSummary
from ..geometry import Pixels
from ..io.images import encode_jpeg

_THUMBNAIL_QUALITY = 70
"""An 800 pixel frame is then about 30 kB, which weak Wi-Fi carries several times a second."""
_MAX_USEFUL_DEG = 60
"""A wider limit would admit passers-by, so it is not suggested."""


def encode_thumbnail(pixels: Pixels, max_side: int) -> bytes:
    """Return `pixels` as a JPEG of at most `max_side` pixels on each side."""
    image = Image.fromarray(pixels)
    image.thumbnail((max_side, max_side), Image.Resampling.BILINEAR)
    return encode_jpeg(image, _THUMBNAIL_QUALITY)


def describe_outcome(summary: VisitSummary) -> str:
    """Return a sentence on why the gate stayed shut, or on how long a visitor faced the door."""
    angle = math.ceil(summary.required_angle or 0)
    remedy = f" A limit of {angle}° would have opened it." if 0 < angle <= _MAX_USEFUL_DEG else ""
    closest = remedy or f" The closest was {abs(summary.closest_yaw):.0f}° off."
    return {
        None: f"Faced the door for {summary.longest_dwell:.1f} s.",
        "yaw": f"Turned too far aside.{closest}",
        "pitch": f"Looked too far up or down.{remedy}",
        "unsure": "The head was too unclear to measure. More light or a closer camera would help.",
        "sweeping": "Only swept past the door, without stopping.",
        "dwell": f"Faced the door for only {summary.longest_dwell:.1f} s.",
    }[summary.blocked_by]
