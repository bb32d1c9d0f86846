"""Tracking by detection: the steps that each frame of one continuous scene goes through."""

import logging
import math
from collections.abc import Callable
from functools import partial

from ..detection.estimator import Estimator
from ..detection.projection import Mask
from ..geometry import Box, Pixels, is_same_head
from ..inference.prediction import PosePrediction
from ..io.images import GrayImage
from .appearance import compute_descriptor
from .association import MAX_DROPOUT_S, VERIFIED_APPEARANCE_DISTANCE, associate, get_person_regions
from .background import BackgroundModel
from .confirmation import Confirmation, compute_context_logit
from .detector import Detector
from .pool import TrackPool
from .reference import ReferenceFrame
from .skipping import MAX_SKIP_S
from .track import Detection, Track

logger = logging.getLogger(__name__)

IDLE_INTERVAL_S, BUSY_INTERVAL_S = 0.13, 0.18
"""Between keyframes. A keyframe updates the background, runs inference on all moving heads in one
call, and detects new heads where the frame has changed. The first applies with nobody in view, and
while a head turns, which extrapolation follows poorly, unless there is a crowd."""
MIN_CROWD_TRACKS = 3
MIN_MOVED_CHECKS = 2
"""In a row, for a static head to count as moved. A raindrop or a flash lasts for one."""
REFERENCE_MAX_AGE_S = 10.0
"""The reference frame is renewed this often while nothing moves, to follow the daylight."""


class Scene:
    """The tracks and the background of one camera, from its first frame on."""

    def __init__(self, estimator: Estimator, frame: Pixels, time: float) -> None:
        luma = _get_luma(frame)
        self.pool = TrackPool()
        self.background = BackgroundModel(luma)
        self._estimator = estimator
        self._detector = Detector(estimator, self.background)
        self._reference = ReferenceFrame(luma, time)
        self._keyframe_time = self._check_time = -math.inf

    def resize(self, frame: Pixels, x_scale: float, y_scale: float, time: float) -> None:
        """Continue on frames like `frame`, whose sides are the last one's times these factors."""
        luma = _get_luma(frame)
        self.background = self.background.resize(luma)
        self._detector = Detector(self._estimator, self.background)
        self._reference = ReferenceFrame(luma, time)
        for track in self.pool.tracks:
            track.scale(x_scale, y_scale)

    def update(
        self, frame: Pixels, time: float, min_size: float, is_included: Callable[[Box], bool]
    ) -> list[Track]:
        """Return the confirmed tracks that `frame` shows.

        Args:
            frame: The upright frame.
            time: In seconds.
            min_size: The smallest new head, in pixels.
            is_included: Whether a head's box is inside the regions.
        """
        is_keyframe = time - self._keyframe_time >= self._get_keyframe_interval()
        if not is_keyframe and not self.pool.tracks:
            return []
        luma = _get_luma(frame)
        skipped, search_boxes = self._plan_inference(luma, time, is_keyframe)
        if not is_keyframe and not search_boxes:
            return [track for track in skipped if track.id]
        if is_keyframe:
            self._keyframe_time = time
        has_room = partial(self.pool.has_room, is_included=is_included)
        is_check_due = is_keyframe and not self._can_defer_check(time)
        people = self._check_motion(luma, time) if is_check_due else None
        known = [track.predict_box(time) for track in skipped]
        heads = self._detector.follow(frame, search_boxes)
        heads = [head for head in heads if not any(is_same_head(head.box, box) for box in known)]
        detections = _describe_heads(luma, heads)
        candidates = [track for track in self.pool.tracks if track not in skipped]
        occluders = [track.predict_box(time) for track in self.pool.tracks if not track.is_lost]
        matches = associate(candidates, detections, time, occluders)
        found: list[Detection] = []
        if is_check_due:
            known += [detection.prediction.box for detection, _ in matches.values()]
            heads = self._detector.detect(frame, time, known, people, min_size, has_room)
            found = _describe_heads(luma, heads)
            if found:
                matches = associate(candidates, detections + found, time, occluders)

        for track, (detection, distance) in matches.items():
            self._continue_track(frame, track, detection, distance, time)
        visible = [*skipped, *matches]
        for detection in found:
            box = detection.prediction.box
            is_new = not any(is_same_head(box, track.box) for track in visible)
            if is_new and box.w >= min_size and has_room(box):
                visible.append(self._start_track(luma, detection, time))
        for track in visible:
            track.visible_time = time
        if len(visible) < len(self.pool.tracks):
            self.pool.mark_lost(luma, visible, self.background, time)
        if is_check_due:
            self._update_static_tracks(luma, visible, time)
        return [
            track for track in visible if track.id or self.pool.is_ready(luma, track, visible, time)
        ]

    def _get_keyframe_interval(self) -> float:
        tracks = self.pool.tracks
        if len(tracks) >= MIN_CROWD_TRACKS or (tracks and not any(t.is_turning for t in tracks)):
            return BUSY_INTERVAL_S
        return IDLE_INTERVAL_S

    def _plan_inference(
        self, luma: GrayImage, time: float, is_keyframe: bool
    ) -> tuple[list[Track], dict[Track, Box]]:
        """Return the tracks that need no inference on this frame, and the boxes of the others."""
        self.pool.end_expired(time)
        skipped, search_boxes = [], {}
        for track in self.pool.tracks:
            box = track.predict_box(time)
            if track.can_skip_inference(luma, box, time, is_keyframe):
                track.visible_time = time
                skipped.append(track)
            elif not track.is_lost or is_keyframe:
                search_boxes[track] = box
        return skipped, search_boxes

    def _can_defer_check(self, time: float) -> bool:
        """Return whether the motion check can skip this keyframe, as a lone visitor allows."""
        if len(self.pool.tracks) != 1 or time - self._check_time >= MAX_SKIP_S:
            return False
        (track,) = self.pool.tracks
        return track.id is not None and not track.is_lost and not track.is_static

    def _check_motion(self, luma: GrayImage, time: float) -> Mask | None:
        """Update the background model, and return the cells of the tracked people, if any."""
        heads = [track.predict_box(time) for track in self.pool.tracks if not track.is_lost]
        boxes = [box for head in heads for box in get_person_regions(head)]
        people = self.background.create_mask(boxes) if boxes else None
        elapsed, self._check_time = time - self._check_time, time
        if self.background.update(luma, people, elapsed):
            logger.debug("the whole scene changed at %.2f s", time)
            self._detector.restart()
            for track in self.pool.tracks:  # the change may be someone who passes close to the lens
                track.was_occluded |= track.is_lost
            if self._reference.is_dark or any(track.is_static for track in self.pool.tracks):
                self._reference = ReferenceFrame(luma, time)
        return people

    def _continue_track(
        self, frame: Pixels, track: Track, detection: Detection, distance: float, time: float
    ) -> None:
        if track.is_lost or time - track.visible_time > MAX_DROPOUT_S:
            logger.debug(
                "track %s re-associated at %.2f s, distance %.2f", track.id, time, distance
            )
            track.lease.unverified_count += distance > VERIFIED_APPEARANCE_DISTANCE
        if not track.confirmation.is_confirmed:
            prediction = detection.prediction
            context = compute_context_logit(self._estimator.proposal_network, frame, prediction.box)
            track.confirmation.update(prediction, time - track.observed_time, context)
        track.update(_get_luma(frame), detection, distance, time)

    def _start_track(self, luma: GrayImage, detection: Detection, time: float) -> Track:
        prediction, found_score = detection.prediction, self._estimator.model.thresholds.found_score
        is_static = self._reference.shows_head(luma, prediction.box)
        track = Track(detection, time, Confirmation(prediction, found_score), is_static)
        self.pool.add(track)
        return track

    def _update_static_tracks(self, luma: GrayImage, visible: list[Track], time: float) -> None:
        for track in visible:
            if track.is_static:
                is_unchanged = self._reference.shows_head(luma, track.box)
                track.moved_count = 0 if is_unchanged else track.moved_count + 1
                track.is_static = track.moved_count < MIN_MOVED_CHECKS
        if (
            time - self._reference.time > REFERENCE_MAX_AGE_S
            and all(t.is_static and not t.is_lost and not t.moved_count for t in self.pool.tracks)
            and not self.background.foreground.any()
        ):
            self._reference = ReferenceFrame(luma, time)


def _describe_heads(luma: GrayImage, heads: list[PosePrediction]) -> list[Detection]:
    return [Detection(head, compute_descriptor(luma, head.box)) for head in heads]


def _get_luma(frame: Pixels) -> GrayImage:
    """Return a view of the gray or green channel, which is near enough for change and identity."""
    return frame if frame.ndim == 2 else frame[:, :, 1]
