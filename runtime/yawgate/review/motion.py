"""Finds stretches of person-sized motion in which the tracker found no head."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from ..geometry import Box
from ..head import Head
from ..io.video import Frame
from ..tracking.tracker import Tracker

_CHECK_INTERVAL_S = 0.19
"""Five checks a second: a person crosses no doorway between two."""
_MIN_HEIGHT_IN_HEADS = 2.5
"""Of the minimum head size: a head and shoulders. Birds, insects and clock overlays are less."""
_MIN_FRAME_FRACTION = 0.01
"""Of the frame's area, so that leaves do not count at a high resolution."""
_MIN_STILL_IOU = 0.8
"""With a blob's box at the last motion. One that overlaps more is still, like a parcel."""
_HEAD_MARGIN_S = 2.0
"""A body is in view for about this long before its head is confirmed, and after it has gone."""
_EMPTY_TIMEOUT_S, _STILL_TIMEOUT_S = 1.0, 4.0
"""A stretch ends after this long with no person-sized blob, or with only still ones."""
_FIRST_SPLIT_S = 10.0
"""Longer motion is split, for more images. Each part is twice as long, since wind never ends."""
_MIN_DURATION_S = 0.7
"""A shorter change is a light or a shadow."""


@dataclass
class MotionStretch:
    start: float
    end: float
    frame: Frame
    """The frame with the largest blob."""
    box: Box
    """That blob, in upright pixels."""


class HeadlessMotionDetector:
    """Reads the foreground of `tracker`, after each of its updates."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._check_time = self._occupied_time = -math.inf
        self._recent_heads: deque[tuple[float, Box]] = deque()
        self._reference_blobs: list[Box] = []
        self._stretch: MotionStretch | None = None
        self._split_after_s = _FIRST_SPLIT_S
        self._latest_blob = Box(0, 0, 0, 0)

    def update(self, frame: Frame, heads: Sequence[Head]) -> MotionStretch | None:
        """Return the stretch that this frame ends, if any."""
        time = frame.time
        if time - self._check_time < _CHECK_INTERVAL_S:
            return None
        self._check_time = time
        boxes = [head.box for head in (*heads, *self._tracker.excluded_heads) if not head.is_static]
        self._recent_heads.extend((time, box) for box in boxes)
        while self._recent_heads and time - self._recent_heads[0][0] > _HEAD_MARGIN_S:
            self._recent_heads.popleft()

        if self._stretch and any(_is_attached(box, self._latest_blob) for box in boxes):
            self._stretch.end = min(self._stretch.end, time - _HEAD_MARGIN_S)
            return self.finish()  # it was the approach of a visitor who has now been found
        blob = self._find_moving_blob(frame)
        ended = self.finish() if self._is_stretch_over(time) else None
        if blob:
            stretch = self._stretch = self._stretch or MotionStretch(time, time, frame, blob)
            stretch.end, self._latest_blob = time, blob
            if blob.w * blob.h > stretch.box.w * stretch.box.h:
                stretch.frame, stretch.box = frame, blob
        return ended

    def finish(self) -> MotionStretch | None:
        """End the current stretch, and return it if it is long enough."""
        stretch, self._stretch = self._stretch, None
        return stretch if stretch and stretch.end - stretch.start >= _MIN_DURATION_S else None

    def _is_stretch_over(self, time: float) -> bool:
        stretch = self._stretch
        if not stretch:
            return False
        if time - stretch.end > _STILL_TIMEOUT_S or time - self._occupied_time > _EMPTY_TIMEOUT_S:
            self._split_after_s = _FIRST_SPLIT_S
            return True
        if time - stretch.start > self._split_after_s:
            self._split_after_s *= 2
            return True
        return False

    def _find_moving_blob(self, frame: Frame) -> Box | None:
        tracker = self._tracker
        blobs = [
            blob
            for blob in tracker.find_foreground_boxes()
            if blob.h >= _MIN_HEIGHT_IN_HEADS * tracker.min_size
            and blob.w * blob.h >= _MIN_FRAME_FRACTION * frame.pixels.size
            and tracker.regions.includes(_estimate_head(blob))
        ]
        if blobs:
            self._occupied_time = frame.time
        moving = (
            blob
            for blob in blobs
            if all(_compute_iou(blob, box) < _MIN_STILL_IOU for box in self._reference_blobs)
            and not any(_is_attached(head, blob) for _, head in self._recent_heads)
        )
        largest = max(moving, key=lambda blob: blob.w * blob.h, default=None)
        if largest or not blobs:  # otherwise a slow movement adds up until it counts
            self._reference_blobs = blobs
        return largest


def _estimate_head(blob: Box) -> Box:
    """Regions apply to heads, and a person's head is at the top of their blob."""
    return Box(blob.x, blob.y, blob.w, min(blob.w / 2, blob.h))


def _is_attached(head: Box, blob: Box) -> bool:
    """Whether `blob` touches a column of three head widths from `head` downward."""
    return blob.compute_intersection(Box(head.x - head.w, head.y, 3 * head.w, 8 * head.h)) > 0


def _compute_iou(a: Box, b: Box) -> float:
    intersection = a.compute_intersection(b)
    return intersection / (a.w * a.h + b.w * b.h - intersection)
