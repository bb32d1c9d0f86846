"""Fits the weights of detection/verification.py on the val rows, and shows where heads are lost.

python benchmarks/verification.py --validation [--model M.onnx]
"""

import math

import numpy as np
from accuracy import ESTIMATOR, IS_VALIDATION, to_percent
from common import table
from people import select_scenes
from sklearn.linear_model import LogisticRegression

from yawgate import Box
from yawgate.detection import verification
from yawgate.geometry import is_same_head
from yawgate.io.images import to_gray, to_pixels
from yawgate_train.data.scenes import Scene
from yawgate_train.evaluation.detection import COUNTED_SIZE, is_false_positive

STAGES = "Proposed", "Refined", "Sent to the verifier", "Reported"
EVEN_ODDS_SCORE = 0.85
"""The score of a verified candidate that is as likely a head as not."""


def is_on_head(box: Box, head: Box) -> bool:
    return head.contains(*box.center) and 0.5 <= box.w / head.w <= 2


def collect_rows(scene: Scene) -> tuple[list[list[float]], list[list[bool]]]:
    """Return the features and the truth of each candidate, and the stages that each head passes."""
    frame = to_gray(to_pixels(scene.path))
    proposals = ESTIMATOR.proposal_network.propose(frame)
    candidates = verification.find_candidates(ESTIMATOR.predictor, frame, proposals)
    rows, seen = [], []
    for total, prior, head in candidates:
        is_head = any(is_on_head(head.box, label.box) for label in scene.labels)
        is_labeled = is_head or is_false_positive(head.box, scene)
        if is_labeled and not any(is_same_head(head.box, box) for box in seen):
            inputs = verification.logit(head.score), prior / verification.PROPOSAL_WEIGHT
            verifier_logit, _ = ESTIMATOR.verifier.score_box(frame, head.box)
            rows.append([*inputs, -math.log(head.spread), total, verifier_logit, is_head])
        seen.append(head.box)
    min_logit = verification.logit(ESTIMATOR.model.thresholds.found_score)
    min_logit -= verification.VERIFIER_RECOVERABLE_LOGIT
    stages = (
        [proposal.box for proposal in proposals],
        [candidate.prediction.box for candidate in candidates],
        [candidate.prediction.box for candidate in candidates if candidate.logit >= min_logit],
        [head.box for head in ESTIMATOR.estimate(frame)],
    )
    heads = [label.box for label in scene.labels if label.box.w >= COUNTED_SIZE]
    return rows, [[any(is_on_head(b, head) for b in boxes) for boxes in stages] for head in heads]


def main() -> None:
    results = [collect_rows(s) for name in ("wild", "negatives") for s in select_scenes(name)]
    rows, passes = (np.array(sum(parts, [])) for parts in zip(*results, strict=True))
    table(["Stage", "Heads, %"], zip(STAGES, map(to_percent, passes.T), strict=True))
    if not IS_VALIDATION:
        return
    first = LogisticRegression().fit(rows[:, :3], rows[:, 5])
    second = LogisticRegression().fit(rows[:, 3:5], rows[:, 5])
    names = (
        "PROPOSAL_WEIGHT",
        "SPREAD_WEIGHT",
        "CANDIDATE_WEIGHT",
        "VERIFIER_WEIGHT",
        "VERIFIER_BIAS",
    )
    # Both totals are on the scale of the encoder's logit, so that one found_score serves both.
    fitted = (
        np.array([*first.coef_[0, 1:], *second.coef_[0], *second.intercept_]) / first.coef_[0, 0]
    )
    fitted[-1] += verification.logit(EVEN_ODDS_SCORE)
    current = (getattr(verification, name) for name in names)
    table(["Weight", "Fitted", "In use"], zip(names, fitted.tolist(), current, strict=True))


if __name__ == "__main__":
    main()
