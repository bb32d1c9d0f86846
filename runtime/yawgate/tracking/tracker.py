"""Reports the heads in the frames of one fixed camera, each with a stable id."""

import logging
import math
from collections.abc import Iterable

import numpy as np

from ..calibration.calibration import Calibration
from ..detection.estimator import Estimator
from ..detection.projection import find_blobs
from ..detection.proposals import MIN_HEAD_SIZE
from ..errors import InputError
from ..geometry import MAX_COORDINATE, Box, Pixels
from ..head import Head, IdLease
from ..inference.predictor import MIN_BOX_SIZE
from ..io.files import PathLike
from ..io.images import ImageLike, to_pixels
from .clock import MAX_FRAME_GAP_S, TimeUnitCheck, check_time, is_number
from .regions import Boxes, Regions
from .scene import Scene
from .track import Track

logger = logging.getLogger(__name__)


class Tracker:
    """Tracks the heads in the frames of one fixed camera. Use it from one thread.

    Args:
        estimator: The model to use. By default, the bundled one.
        calibration: A `Calibration` or its file, to set each head's `door_yaw` and `door_pitch`.
        roi: A box (x, y, w, h), or a list of them. Only heads whose center is in one are reported.
        ignore: The same, for heads that are not reported.
        min_size: The smallest head to report.
        mirror: Whether to flip frames left to right, after `rotate`.
        rotate: 0, 90, 180 or 270 degrees clockwise, to make frames upright.
        region_size: The upright frame's (width, height) in whose pixels `roi`, `ignore` and
            `min_size` are given; by default the first frame's. They scale with the frames.
        check_time_unit: Whether to reject times that look like milliseconds.

    Raises:
        InputError: An argument has the wrong type or is out of range.
        CalibrationError: The calibration is unreadable, or for another model or orientation.
    """

    def __init__(
        self,
        estimator: Estimator | None = None,
        calibration: Calibration | PathLike | None = None,
        *,
        roi: Boxes | None = None,
        ignore: Boxes | None = None,
        min_size: float = MIN_HEAD_SIZE,
        mirror: bool = False,
        rotate: int = 0,
        region_size: Iterable[float] | None = None,
        check_time_unit: bool = True,
    ) -> None:
        if not is_number(rotate) or rotate not in (0, 90, 180, 270):
            raise InputError(f"rotate must be 0, 90, 180 or 270, not {rotate!r}")
        if not is_number(min_size) or not MIN_BOX_SIZE <= min_size < MAX_COORDINATE:
            raise InputError(f"min_size must be {MIN_BOX_SIZE} pixels or more, not {min_size!r}")
        if not isinstance(estimator, Estimator | None):
            raise InputError(f"estimator must be an Estimator, not {estimator!r}")
        self.estimator = estimator or Estimator()
        self.min_size, self.mirror, self.rotate = min_size, mirror, int(rotate)
        self.regions = Regions.from_values(roi, ignore)
        """In pixels of the last frame. It may be replaced between frames, as may `calibration`."""
        if calibration is not None:
            if not isinstance(calibration, Calibration):
                calibration = Calibration.load(calibration)
            calibration.check(self.estimator.model, mirror, rotate)
        self.calibration = calibration
        self.excluded_heads: list[Head] = []
        """The last frame's heads that were outside the regions, or under `min_size`."""
        self._frame_size = None if region_size is None else _parse_size(region_size)
        self._min_size_scale = 1.0
        self._time_unit_check = TimeUnitCheck() if check_time_unit else None
        self._scene: Scene | None = None
        self._time, self._last_id = -math.inf, 0

    def reset(self) -> None:
        """Forget the tracks and the background. Ids are never used again."""
        if self._scene:
            self._scene.pool.end_all()
        self._scene, self._time, self.excluded_heads = None, -math.inf, []

    def upright(self, frame: ImageLike) -> Pixels:
        """Return a view of `frame` after `rotate` and `mirror`, as the heads' boxes refer to it."""
        pixels = to_pixels(frame)
        if self.rotate:
            pixels = np.rot90(pixels, -self.rotate // 90)
        return pixels[:, ::-1] if self.mirror else pixels

    def update(self, frame: ImageLike, time: float) -> list[Head]:
        """Return the heads in the next frame, lowest id first.

        Args:
            frame: A gray, RGB or RGBA uint8 array, a Pillow image, or a path.
            time: In seconds, on any steady clock.

        Raises:
            InputError: `frame` is no image, a region is outside it, or `time` is not in seconds.
        """
        pixels = self.upright(frame)
        self._advance_time(time)
        if self._scene is None or (pixels.shape[1], pixels.shape[0]) != self._frame_size:
            self._adapt_to_frame(pixels, time)
            self._scene = self._scene or Scene(self.estimator, pixels, time)
        min_size = max(self.min_size * self._min_size_scale, min(self.min_size, MIN_HEAD_SIZE))
        tracks = self._scene.update(pixels, time, min_size, self.regions.includes)
        self.excluded_heads = []
        return self._report_heads(pixels, tracks, time, min_size) if tracks else []

    def find_foreground_boxes(self) -> list[Box]:
        """Return the bounding boxes of what differed from the background at the last check."""
        if self._scene is None:
            return []
        background = self._scene.background
        blobs = find_blobs(background.foreground, background.downsampler.cell_size)
        return [blob.bounding_box for blob in blobs]

    def _advance_time(self, time: float) -> None:
        check_time(time)
        step = time - self._time
        if step < 0:
            self.reset()
        elif self._scene:
            tracks = self._scene.pool.tracks
            if self._time_unit_check and not self._time_unit_check.is_in_seconds:
                self._time_unit_check.update(step, any(not track.is_static for track in tracks))
            if step > MAX_FRAME_GAP_S:
                self._scene.pool.end_all()
        self._time = time

    def _adapt_to_frame(self, pixels: Pixels, time: float) -> None:
        height, width = pixels.shape[:2]
        old_width, old_height = self._frame_size or (width, height)
        x_scale, y_scale = width / old_width, height / old_height
        regions = self.regions.scale(x_scale, y_scale)
        regions.check_inside(pixels)
        self.regions, self._frame_size = regions, (width, height)
        self._min_size_scale *= y_scale
        if self._scene:
            self._scene.resize(pixels, x_scale, y_scale, time)

    def _report_heads(
        self, pixels: Pixels, tracks: list[Track], time: float, min_size: float
    ) -> list[Head]:
        for track in tracks:
            if track.id is None or track.lease.is_revoked:
                self._last_id += 1
                track.id, track.lease = self._last_id, IdLease()
                logger.debug("track %d confirmed at %.2f s", track.id, time)
        heads = [track.to_head(time) for track in tracks]
        if len(heads) > 1:
            heads.sort(key=lambda head: head.id or 0)
            boxes = tuple(head.box for head in heads)
            for index, head in enumerate(heads):
                head.neighbours = boxes[:index] + boxes[index + 1 :]
        included: list[Head] = []
        for head in heads:
            head.frame = pixels
            if self.calibration:
                head.door_yaw, head.door_pitch = self.calibration.to_door(head)
            is_included = head.box.w >= min_size and self.regions.includes(head.box)
            (included if is_included else self.excluded_heads).append(head)
        return included


def _parse_size(size: Iterable[float]) -> tuple[float, float]:
    sides = list(size) if isinstance(size, Iterable) else []
    if len(sides) != 2 or not all(is_number(n) and 1 <= n < MAX_COORDINATE for n in sides):
        raise InputError(f"region_size must be a width and a height in pixels, not {size!r}")
    return float(sides[0]), float(sides[1])
