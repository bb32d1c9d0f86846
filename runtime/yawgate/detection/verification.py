"""Turns proposals into distinct heads, by combining the logits of the networks."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..geometry import Box, Pixels, is_same_head
from ..inference.prediction import PosePrediction
from ..inference.predictor import PosePredictor
from .proposals import MIN_HEAD_SIZE, MIN_PROPOSAL_LOGIT, Proposal
from .verifier import Verifier

# benchmarks/verification.py fits the weights and the bias, by logistic regression on val rows.
PROPOSAL_WEIGHT = 0.4
"""On a proposal's logit. That network sees the shoulders and the body, which the crop does not."""
SPREAD_WEIGHT, REFERENCE_SPREAD_DEG = 0.3, 20.0
"""On the log of the spread over the reference. What only resembles a head has no clear yaw."""
CANDIDATE_WEIGHT, VERIFIER_WEIGHT, VERIFIER_BIAS = 0.62, 0.62, 0.05
"""A verified candidate's total: its logit so far and the verifier's, weighted, plus the bias."""
RECOVERABLE_LOGIT, VERIFIER_RECOVERABLE_LOGIT = 1.5, 2.5
"""What a second pass, and the verifier, can gain. Weaker candidates are dropped before them."""
MIN_SIDE_DISTANCE = 0.25
"""In box sizes, from its center to the frame's side. The verifier misses heads cut deeper."""
SIZE_TOLERANCE = 0.85
"""A fraction of the minimum head size: a box is no more exact than that."""
MAX_OVERLAP = 0.5
"""Of the smaller box. Two heads that share more are one, or one is a part of the other."""


class Candidate(NamedTuple):
    """A proposal after box refinement."""

    logit: float
    """The sum of `prior` and the prediction's head logit."""
    prior: float
    prediction: PosePrediction


def verify_proposals(
    predictor: PosePredictor,
    frame: Pixels,
    proposals: Sequence[Proposal],
    known: Iterable[Box] = (),
    min_size: float = MIN_HEAD_SIZE,
    verifier: Verifier | None = None,
) -> list[PosePrediction]:
    """Return the heads that `proposals` lead to, each with the score of its total logit.

    Heads at the `known` boxes, and those under `min_size` pixels, are omitted. Without a
    `verifier`, a second, augmented pass of the pose model decides, which is less accurate.
    """
    taken, heads = list(known), []
    rejected: list[Box] = []
    min_logit = logit(predictor.thresholds.found_score)
    recoverable = VERIFIER_RECOVERABLE_LOGIT if verifier else RECOVERABLE_LOGIT
    for total, prior, head in find_candidates(predictor, frame, proposals, taken, min_size):
        if total < min_logit - recoverable:
            break
        if not _is_distinct(head.box, taken) or any(is_same_head(head.box, b) for b in rejected):
            continue
        side_distance = min(head.box.center[0], frame.shape[1] - head.box.center[0])
        if verifier and side_distance >= MIN_SIDE_DISTANCE * head.box.w:
            verifier_logit, box = verifier.score_box(frame, head.box)
            total = CANDIDATE_WEIGHT * total + VERIFIER_WEIGHT * verifier_logit + VERIFIER_BIAS
            head = head._replace(box=box)
        else:
            (head,) = predictor.predict(frame, [head.box], augment=True)
            total = (total + prior + compute_head_logit(head)) / 2
        if total >= min_logit and _is_distinct(head.box, taken):
            heads.append(head._replace(score=1 / (1 + math.exp(-total))))
            taken.append(head.box)
        else:
            rejected.append(head.box)
    return heads


def find_candidates(
    predictor: PosePredictor,
    frame: Pixels,
    proposals: Sequence[Proposal],
    known: Sequence[Box] = (),
    min_size: float = MIN_HEAD_SIZE,
) -> list[Candidate]:
    """Refine the boxes of `proposals`, and return those that remain, best first."""
    min_size *= SIZE_TOLERANCE
    boxes = [box for _, box in proposals if box.w >= SIZE_TOLERANCE * min_size]
    boxes = [box for box in boxes if not any(is_same_head(box, other) for other in known)]
    candidates = []
    for prediction in predictor.refine_boxes(frame, boxes, predictor.thresholds.hopeless_score):
        if prediction.box.w >= min_size:
            prior = compute_proposal_prior(prediction.box, proposals)
            candidates.append(Candidate(prior + compute_head_logit(prediction), prior, prediction))
    return sorted(candidates, key=lambda candidate: -candidate.logit)


def compute_proposal_prior(box: Box, proposals: Iterable[Proposal]) -> float:
    """Return the weighted logit of the best of `proposals` that is on the head at `box`."""
    logits = (proposal.logit for proposal in proposals if is_same_head(proposal.box, box))
    return PROPOSAL_WEIGHT * max(logits, default=MIN_PROPOSAL_LOGIT)


def compute_head_logit(prediction: PosePrediction) -> float:
    """Return the log-odds that one prediction is of a head, from its score and its spread."""
    spread_penalty = SPREAD_WEIGHT * math.log(prediction.spread / REFERENCE_SPREAD_DEG)
    return logit(prediction.score) - spread_penalty


def logit(score: float) -> float:
    """Return the log-odds of a score from 0 to 1. It is finite at both ends."""
    return math.log((score + 1e-6) / (1 - score + 1e-6))


def _is_distinct(box: Box, others: Iterable[Box]) -> bool:
    return all(box.compute_overlap(other) < MAX_OVERLAP for other in others)
