"""Accumulates evidence on a tentative track, frame by frame, before it gets an id."""

from ..detection.proposals import ProposalNetwork
from ..detection.verification import compute_head_logit, compute_proposal_prior, logit
from ..geometry import Box, Pixels, compute_box_distance
from ..inference.prediction import PosePrediction

CONFIRMED_LOG_ODDS, MIN_LOG_ODDS = 2.7, -2.3
"""Above the model's detection threshold. A clear head is confirmed on its first frame."""
INDEPENDENT_INTERVAL_S = 0.15
"""Frames closer than this are nearly the same image, and share one observation's weight."""
MIN_TRAVEL = 0.8
"""In box sizes. Scenery that headlights, rain or a shaking camera disturb moves less."""
MOVING_MARGIN, STATIONARY_MARGIN = 0.6, 2.6
"""In logits above the detection threshold: what an observation must exceed to add evidence."""
CONTEXT_SIZE, MIN_CONTEXT_HEAD_SIZE = 4.0, 0.8
"""In box sizes: the side of the region given to the proposal network, and its `min_size`."""


class Confirmation:
    """A sequential test that a track is on a head.

    Detection runs several times a second, so it finds false heads by chance. A low-confidence one
    must keep its score, and a higher one while it stays where it was found.
    """

    def __init__(self, detection: PosePrediction, found_score: float) -> None:
        self._threshold = logit(found_score)
        self._log_odds = logit(detection.score) - self._threshold
        self._origin, self._margin = detection.box, STATIONARY_MARGIN

    @property
    def is_confirmed(self) -> bool:
        """Whether the evidence is sufficient."""
        return self._log_odds >= CONFIRMED_LOG_ODDS

    def update(self, prediction: PosePrediction, elapsed: float, context_logit: float) -> None:
        """Add a prediction that was made `elapsed` seconds after the last."""
        if compute_box_distance(self._origin, prediction.box) > MIN_TRAVEL:
            self._margin = MOVING_MARGIN
        evidence = compute_head_logit(prediction) + context_logit - self._threshold - self._margin
        weight = min(1, elapsed / INDEPENDENT_INTERVAL_S)
        self._log_odds = max(MIN_LOG_ODDS, self._log_odds + weight * evidence)


def compute_context_logit(network: ProposalNetwork, frame: Pixels, box: Box) -> float:
    """Return the proposal network's prior for `box`. It knows long hair by the shoulders below."""
    region = Box.from_center(*box.center, CONTEXT_SIZE * box.w)
    proposals = network.propose(frame, MIN_CONTEXT_HEAD_SIZE * box.w, region)
    return compute_proposal_prior(box, proposals)
