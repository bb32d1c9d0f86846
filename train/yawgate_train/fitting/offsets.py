"""Estimates how far a crop must extend past the head box (Lin et al., section 2.2.2)."""

from collections.abc import Sequence

import numpy as np

from yawgate import Estimator
from yawgate.inference.crop import Offsets

from ..data.tables import Entry, Turn
from ..data.views import HeadLocator, read_key_views
from .uniform_background import find_blobs_on_uniform_background

_DEFAULT_OFFSETS = Offsets(0.15, 0.15, 0.15, 0.15)
"""In box sizes: room for the nose and the hair, if no turn shows how much they need."""
_MIN_OVERLAP = 0.5
"""With the head box. With less, the projected region is of another object."""
_MAX_OFFSET = 0.5
"""In box sizes. A region that extends further includes a shoulder or the chair."""


def estimate_crop_offsets(entries: Sequence[Entry]) -> Offsets:
    """Return the largest ratios by which a key view's projected region exceeds its head box."""
    locator, ratios = HeadLocator(Estimator()), []
    for turn in (entry for entry in entries if isinstance(entry, Turn)):
        for view in read_key_views(turn):
            head = locator(view)
            for blob in find_blobs_on_uniform_background(view.frame) or []:
                if head and blob.head_region.compute_overlap(head.box) > _MIN_OVERLAP:
                    (x, y, size, _), (left, top, w, h) = head.box, blob.head_region
                    overhang = x - left, left + w - x - size, y - top, top + h - y - size
                    ratios.append(np.array(overhang) / size)
    if ratios := [sides for sides in ratios if sides.max() <= _MAX_OFFSET]:
        return Offsets(*np.max(ratios, axis=0).clip(0).round(3).tolist())
    return _DEFAULT_OFFSETS
