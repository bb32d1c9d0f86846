"""Detects heads: at the tracks' predicted boxes, and where the frame has changed."""

import math
from collections.abc import Callable

import numpy as np

from ..detection.estimator import Estimator
from ..detection.projection import Mask, find_blobs
from ..detection.proposals import Proposal
from ..detection.verification import MAX_OVERLAP, verify_proposals
from ..geometry import Box, Pixels, compute_box_distance
from ..inference.prediction import PosePrediction
from ..inference.predictor import BOX_TOLERANCE, is_in_frame
from .background import BackgroundModel, find_differences
from .track import Track

FULL_FRAME_DELAYS_S = 0.0, 0.5, 2.0
"""People in a new scene are part of its background, so it is searched whole after each of these."""
RETRY_INTERVAL_S = 2.0
"""Foreground in which no head was found is searched again after this, even if it is unchanged."""
LONE_BODY_INTERVAL_S = 0.75
"""Between searches of the only body in view, which seldom hides a new head. With the dwell, someone
who steps in front of it still faces within 1.5 s. In a crowd, bodies are searched every time."""
MIN_OCCLUDER_SIZE = 0.45
"""Of the smallest tracked head. Whoever is in front of a body is nearer, but may be a child."""
MIN_CHANGED_AREA, MIN_CHANGED_CELLS = 0.6, 4
"""Change worth a search: this fraction of the smallest head's box, and more cells than noise."""
MIN_COVERAGE = 0.1
"""Of a box. A proposal with less change is scenery, or was rejected by an earlier search. A
low-confidence head with less foreground has slid onto the scenery."""
BLOB_LOGIT, MAX_BLOBS = 2.0, 4
"""The proposal logit given to the top of a foreground blob, and the blobs tried, largest first."""
_UNSEARCHED = -255
"""A gray level that differs from every real one."""


class Detector:
    """Runs the pose model on tracks, and the proposal network where the background has changed."""

    def __init__(self, estimator: Estimator, background: BackgroundModel) -> None:
        self._estimator, self.background = estimator, background
        self._searched_image = background.image.copy()
        self._body_search_time = self._retry_time = -math.inf
        self._full_frame_time, self._full_frame_count = -math.inf, 0

    def restart(self) -> None:
        """Schedule the full-frame searches of a new scene."""
        self._full_frame_count = 0

    def follow(self, frame: Pixels, search_boxes: dict[Track, Box]) -> list[PosePrediction]:
        """Return the heads at the tracks' predicted boxes, from one model call for all of them."""
        if not search_boxes:
            return []
        predictor = self._estimator.predictor
        thresholds = predictor.thresholds
        heads: list[PosePrediction] = []
        moved: list[Box] = []
        predictions = predictor.predict(frame, list(search_boxes.values()))
        for (track, box), prediction in zip(search_boxes.items(), predictions, strict=True):
            min_score = thresholds.expected_score if track.is_lost else thresholds.hopeless_score
            if prediction.score < min_score or not is_in_frame(prediction.box, frame):
                continue
            if compute_box_distance(box, prediction.box) > 2 * BOX_TOLERANCE:
                moved.append(prediction.box)
            else:
                heads.append(prediction)
        heads += predictor.refine_boxes(frame, moved, thresholds.hopeless_score)
        return [
            head
            for head in heads
            if head.score >= thresholds.sure_score
            or (
                head.score >= thresholds.keep_score
                and self.background.compute_coverage(head.box) > MIN_COVERAGE
            )
        ]

    def detect(
        self,
        frame: Pixels,
        time: float,
        known: list[Box],
        people: Mask | None,
        min_size: float,
        has_room: Callable[[Box], bool],
    ) -> list[PosePrediction]:
        """Return verified heads other than `known`. Call it after each update of the background.

        Args:
            frame: The upright frame.
            time: In seconds.
            known: The boxes of the heads that tracks have in this frame.
            people: The cells of the tracked heads and their bodies, if there are any.
            min_size: The smallest head, in pixels.
            has_room: Whether a head in a box could get a track. No other proposal is verified.
        """
        for box in known:  # what is behind a head has not been searched
            self._searched_image[self.background.downsampler.to_cells(box)] = _UNSEARCHED
        if self._is_full_frame_due(time):
            proposals = self._estimator.proposal_network.propose(frame, min_size)
        else:
            proposals = self._propose_in_changes(frame, time, known, people, min_size)
        proposals = [
            proposal
            for proposal in proposals
            if all(proposal.box.compute_overlap(box) < MAX_OVERLAP for box in known)
            and has_room(proposal.box)
        ]
        if not proposals:
            return []
        predictor, verifier = self._estimator.predictor, self._estimator.verifier
        return verify_proposals(predictor, frame, proposals, known, min_size, verifier)

    def _is_full_frame_due(self, time: float) -> bool:
        count = self._full_frame_count
        if count == len(FULL_FRAME_DELAYS_S):
            return False
        # Flashing lights restart the scene often, so even the first search keeps its distance.
        if time - self._full_frame_time < FULL_FRAME_DELAYS_S[max(count, 1)]:
            return False
        self._full_frame_time, self._full_frame_count = time, count + 1
        return True

    def _propose_in_changes(
        self, frame: Pixels, time: float, known: list[Box], people: Mask | None, min_size: float
    ) -> list[Proposal]:
        background = self.background
        foreground = background.foreground
        if people is None and not np.count_nonzero(foreground):
            return []
        unexplained = foreground if people is None else foreground & ~people
        is_body_search_due = people is not None and (
            len(known) != 1 or time - self._body_search_time >= LONE_BODY_INTERVAL_S
        )
        if not is_body_search_due and not self._can_hold_head(unexplained, min_size):
            return []
        changed = foreground & find_differences(background.image, self._searched_image)
        if time - self._retry_time >= RETRY_INTERVAL_S:
            self._retry_time = time
            changed |= unexplained
        proposals = []
        if self._can_hold_head(cells := changed & unexplained, min_size):
            proposals += self._propose_around(frame, cells, min_size)
            if people is None:  # projections cannot separate people who overlap
                proposals += self._propose_blob_tops()
        if is_body_search_due:
            self._body_search_time = time
            smallest = min((box.w for box in known), default=min_size)
            # The finest pyramid level is most of the cost, and larger heads do not need it.
            size = max(min(smallest, 2 * min_size), MIN_OCCLUDER_SIZE * smallest, min_size)
            cells = changed & ~unexplained & ~background.create_mask(known)
            if self._can_hold_head(cells, min_size):
                proposals += self._propose_around(frame, cells, size)
        return [
            proposal
            for proposal in proposals
            if background.compute_coverage(proposal.box, changed) > MIN_COVERAGE
        ]

    def _can_hold_head(self, cells: Mask, size: float) -> bool:
        head_cells = (size / self.background.downsampler.cell_size) ** 2
        return int(np.count_nonzero(cells)) >= max(MIN_CHANGED_AREA * head_cells, MIN_CHANGED_CELLS)

    def _propose_around(self, frame: Pixels, cells: Mask, min_size: float) -> list[Proposal]:
        np.copyto(self._searched_image, self.background.image, where=cells)
        x, y, w, h = self.background.downsampler.compute_bounding_box(cells)
        margin = min_size  # the network needs all of a head, and some context
        region = Box(x - margin, y - margin, w + 2 * margin, h + 2 * margin)
        return self._estimator.proposal_network.propose(frame, min_size, region)

    def _propose_blob_tops(self) -> list[Proposal]:
        blobs = find_blobs(self.background.foreground, self.background.downsampler.cell_size)
        blobs.sort(key=lambda blob: -blob.bounding_box.w * blob.bounding_box.h)
        return [Proposal(BLOB_LOGIT, blob.head) for blob in blobs[:MAX_BLOBS]]
