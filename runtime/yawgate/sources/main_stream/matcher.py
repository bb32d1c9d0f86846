"""Finds the main-stream frame that shows the same moment as a visitor's best frame."""

import math
import os
import threading
import time
from collections.abc import Callable
from dataclasses import replace

from ...config import ConfigError
from ...errors import InputError
from ...gate.best_frame import BestFrame
from ...geometry import Box, Pixels, is_same_head
from ...io.urls import is_url_like
from ...io.video import Frame
from ...tracking.tracker import Tracker
from ..base import Source
from ..config import SourceConfig
from ..live import LiveSource
from .readers import FileReader, LiveReader, log_failure
from .template import FaceTemplate, Match

MAX_LEAD_S, MAX_LAG_S = 1.0, 2.0
"""By which the main stream may run ahead of the substream, and behind it."""
_MIN_CORRELATION_GAIN = 0.005
"""From one frame to the next. Less is noise, and not worth waiting for another frame."""
_NEIGHBORHOOD_SIZE = 3.5
"""In head sizes: the crop, and all of any head that reaches into it."""


class FrameMatchError(InputError):
    """The main stream has no usable frame of a visitor."""


class MainStream:
    """A main stream, rotated and mirrored as `tracker`'s frames are. Call it from one thread."""

    def __init__(
        self, reader: LiveReader | FileReader, tracker: Tracker, stop: threading.Event
    ) -> None:
        self._reader, self._stop = reader, stop
        self._upright, self._estimator = tracker.upright, tracker.estimator
        self._lead_s = 0.0  # at the last match

    def find_frame(self, best_frame: BestFrame, deadline: float) -> BestFrame | None:
        """Return the main-stream frame that matches `best_frame`.

        If there is none by `deadline` (time.monotonic), log the cause and return None.
        """

        def should_continue() -> bool:
            return time.monotonic() < deadline and not self._stop.is_set()

        try:
            return self._make_best_frame(best_frame, *self._search(best_frame, should_continue))
        except Exception as error:  # no failure here may cost the event its substream image
            if not self._stop.is_set():
                log_failure(self._reader.name, error)
            return None

    def close(self) -> None:
        """Disconnect, or close the file."""
        self._reader.close()

    def _search(self, best: BestFrame, should_continue: Callable[[], bool]) -> tuple[Frame, Match]:
        """The streams' latencies differ by an unknown time, so the face identifies the moment."""
        template, end = FaceTemplate(best.image, best.head.box), best.time + MAX_LAG_S
        buffer = self._reader.get_buffer(end)
        if not buffer:
            raise FrameMatchError("it has not connected yet")
        found: tuple[Frame, Match] | None = None
        last_time, peak = -math.inf, template.min_correlation
        for frame in buffer.decode_from(best.time - self._lead_s, should_continue):
            if frame.time < best.time - MAX_LEAD_S:
                continue
            if frame.time > end:
                break
            match, last_time = template.match(self._upright(frame.pixels)), frame.time
            gain, peak = match.correlation - peak, max(peak, match.correlation)
            is_past_peak = found and gain < _MIN_CORRELATION_GAIN
            # A still face matches many frames, and the nearest in time is then chosen.
            is_nearer = found and abs(frame.time - best.time) < abs(found[0].time - best.time)
            if gain > (-_MIN_CORRELATION_GAIN if is_nearer else 0):
                found = frame, match
            if is_past_peak and frame.time >= best.time:
                break
        if found:
            self._lead_s = max(0.0, best.time - found[0].time)
            return found
        if last_time >= best.time:
            raise FrameMatchError(
                f"it does not show the visitor of t={best.time:.2f} s: no frame correlates by "
                f"{template.min_correlation:.2f}, so it is frozen, late or another view"
            )
        if should_continue():
            raise FrameMatchError(f"none of its frames in the buffer is of t={best.time:.2f} s")
        raise FrameMatchError(
            "it has stalled, or its keyframes are too far apart to decode in time"
        )

    def _make_best_frame(self, best: BestFrame, frame: Frame, match: Match) -> BestFrame:
        box = match.transform.apply(best.head.box).to_square()
        if box.w <= best.head.box.w:
            raise FrameMatchError("its frames are no larger than the source's")
        tracked = [match.transform.apply(other).to_square() for other in best.head.neighbours]
        neighbors = *tracked, *self._detect_neighbors(self._upright(frame.pixels), box)
        head = replace(best.head, box=box, neighbours=neighbors)
        return BestFrame(self._upright(frame.to_rgb()), head, best.time, best.quality)

    def _detect_neighbors(self, image: Pixels, head_box: Box) -> list[Box]:
        """A head that was too small to track may be large enough to recognize here."""
        x, y, w, h = map(round, Box.from_center(*head_box.center, _NEIGHBORHOOD_SIZE * head_box.w))
        left, top = max(x, 0), max(y, 0)
        heads = self._estimator.estimate(image[top : y + h, left : x + w])
        boxes = (head.box._replace(x=head.box.x + left, y=head.box.y + top) for head in heads)
        return [box for box in boxes if not is_same_head(box, head_box)]


def open_main_stream(
    location: str, source: Source, config: SourceConfig, tracker: Tracker, stop: threading.Event
) -> MainStream:
    """Open the main stream at `location`, for the substream `source` that `config` describes.

    Raises:
        ConfigError: `location` is invalid, or is not live as `source` is. It is not quoted.
    """
    try:
        return MainStream(_open_reader(replace(config, location=location), source), tracker, stop)
    except InputError as error:
        raise ConfigError("picture_source", str(error)) from error


def _open_reader(config: SourceConfig, source: Source) -> LiveReader | FileReader:
    if isinstance(source, LiveSource):
        if not is_url_like(config.location):
            raise InputError("the source is live, so this must be the URL of a stream")
        return LiveReader(config, source.get_time)
    if not os.path.isfile(config.location):
        raise InputError("the source is a recording, so this must be a file of it too")
    return FileReader(config)
