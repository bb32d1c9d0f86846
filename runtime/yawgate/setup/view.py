"""The images that the page shows: the live frame, and the visitors' crops."""

import base64
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..gate.best_frame import BestFrame
from ..geometry import Pixels
from ..head import Head
from ..review.presentation import encode_thumbnail
from .advice import list_advice

_MAX_FRAME_SIDE_PX, _MAX_CROP_SIDE_PX = 800, 216
"""Two or three pixels to each point of a phone's screen."""
_conversion_lock = threading.Lock()
"""A decoder's frame can be converted to RGB by one thread at a time."""


@dataclass(frozen=True)
class LiveView:
    """The latest frame. It is encoded only if a viewer asks, on that viewer's thread."""

    to_rgb: Callable[[], Pixels] | None = None
    """Returns the upright frame. None before the first frame."""
    heads: Sequence[Head] = ()
    excluded_heads: Sequence[Head] = ()
    min_size: float = 0
    is_analyzed: bool = False
    """False if the source is lost, or the tracker has not seen this orientation yet."""

    @cached_property
    def fields(self) -> dict[str, Any]:
        """The view's part of the page's state."""
        image, advice = None, []
        if self.to_rgb:
            with _conversion_lock:
                rgb = self.to_rgb()
            jpeg = encode_thumbnail(rgb, _MAX_FRAME_SIDE_PX)
            image = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
            if self.is_analyzed:
                advice = list_advice(rgb, self.heads, self.excluded_heads, self.min_size)
        return {
            "image": image,
            "heads": [head.to_dict() for head in self.heads],
            "excluded_heads": [head.to_dict() for head in self.excluded_heads],
            "advice": [item._asdict() for item in advice],
        }


def encode_crop(best_frame: BestFrame) -> bytes:
    """Return the visitor's crop as a small JPEG."""
    with _conversion_lock:
        crop = best_frame.crop()
    return encode_thumbnail(crop, _MAX_CROP_SIDE_PX)
