"""The life cycle of tracks: start, confirmation, loss and end."""

import logging
from collections.abc import Callable

from ..geometry import Box, is_same_head
from ..inference.predictor import is_in_frame
from ..io.images import GrayImage
from .association import MAX_HIDDEN_TRAVEL, is_occluded, may_reappear
from .background import BackgroundModel
from .reflection import ReflectionFilter
from .track import Track

logger = logging.getLogger(__name__)

MAX_TRACKS = 32
"""Inside the regions, and as many again outside them. It bounds the time of a frame."""
LOST_TRACK_TIMEOUT_S, OCCLUDED_TRACK_TIMEOUT_S = 1.0, 4.0
"""Since a head was visible. An occlusion of 3 s also hides part of the head before and after."""
MIN_COVERED_FRACTION = 0.3
"""Of a lost head's box: the foreground that may be hiding it."""
MIN_IN_FRAME_FRACTION = 0.9
"""Of a new head's box. One that the frame's edge cuts more may be leaving, so it is seen twice."""
REAPPEARANCE_DELAY_S = 0.6
"""A new head where a standing visitor was occluded waits this long for an id. It is partly hidden
at first, and the visitor's track can claim it once it is clear."""


class TrackPool:
    """The live tracks of one scene, oldest first."""

    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._reflections = ReflectionFilter()
        self._is_at_limit = False

    def has_room(self, box: Box, is_included: Callable[[Box], bool]) -> bool:
        """Return whether a head in `box` can get a track. Static heads count as outside."""
        if len(self.tracks) < MAX_TRACKS:
            self._is_at_limit = False
            return True
        inside_count = sum(is_included(t.box) and not t.is_static for t in self.tracks)
        if not is_included(box):
            return len(self.tracks) - inside_count < MAX_TRACKS
        has_room = inside_count < MAX_TRACKS and len(self.tracks) < 2 * MAX_TRACKS
        if not has_room and not self._is_at_limit:
            self._is_at_limit = True
            logger.warning("the limit of %d tracked heads is reached; more are missed", MAX_TRACKS)
        return has_room

    def add(self, track: Track) -> None:
        """Start a tentative track."""
        self.tracks.append(track)
        logger.debug(
            "tentative track started at %.2f s in (%.0f, %.0f, %.0f, %.0f), static: %s",
            *(track.start_time, *track.box, track.is_static),
        )

    def is_ready(self, luma: GrayImage, track: Track, visible: list[Track], time: float) -> bool:
        """Return whether a tentative track may get an id."""
        if self._reflections.is_reflection(luma, track, visible, time):
            return False
        if time - track.start_time < REAPPEARANCE_DELAY_S and any(
            other.id and may_reappear(other, track.box, time) for other in self.tracks
        ):
            return False
        is_cut = track.box.compute_overlap(Box.from_frame(luma)) < MIN_IN_FRAME_FRACTION
        return track.confirmation.is_confirmed and not (is_cut and time == track.start_time)

    def mark_lost(
        self, luma: GrayImage, visible: list[Track], background: BackgroundModel, time: float
    ) -> None:
        """Record, for each track that is not `visible`, whether something may be hiding it."""
        occluders = [track.box for track in visible]
        for track in [track for track in self.tracks if track not in visible]:
            if not track.is_lost:
                logger.debug("track %s lost at %.2f s", track.id, time)
            track.is_lost, box = True, track.predict_box(time)
            is_behind_head = any(is_same_head(box, other) for other in occluders)
            is_behind_person = is_behind_head or is_occluded(box, occluders)
            track.was_occluded |= is_behind_person and not track.was_exposed
            is_covered = background.compute_coverage(box) >= MIN_COVERED_FRACTION
            track.was_exposed |= track.is_in_background or not is_covered
            track.lease.is_occluded = track.was_occluded or not track.was_exposed
            # Whoever enters next at the same edge is someone else.
            if not is_in_frame(box, luma) or (is_behind_person and track.id is None):
                self._end(track)

    def end_expired(self, time: float) -> None:
        """End the tracks that have been lost for too long, or would have walked too far."""
        for track in [track for track in self.tracks if track.is_lost]:
            elapsed = time - track.visible_time
            timeout = OCCLUDED_TRACK_TIMEOUT_S if track.lease.is_occluded else LOST_TRACK_TIMEOUT_S
            if elapsed > timeout or track.mean_speed * elapsed > MAX_HIDDEN_TRAVEL:
                self._end(track)

    def end_all(self) -> None:
        """End every track."""
        for track in list(self.tracks):
            self._end(track)

    def _end(self, track: Track) -> None:
        logger.debug("track %s ended, last visible at %.2f s", track.id, track.visible_time)
        track.lease.is_occluded = False
        self._reflections.forget(track)
        self.tracks.remove(track)
