"""Measures the thresholds in a model's metadata on validation photos."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from yawgate import Estimator
from yawgate.geometry import Box, is_same_head, wrap_angle
from yawgate.inference.metadata import Thresholds
from yawgate.inference.model import Model
from yawgate.io.images import to_gray, to_pixels

from ..data.scenes import Scene
from ..evaluation.detection import COUNTED_SIZE, DetectionResults, is_false_positive
from ..progress import show_progress

DEFAULT_THRESHOLDS = Thresholds(0.9, 0.8, 0.7, 0.25, 0.1, 0.15, 11.0, pitch_gain=1.0)
"""For a run with too few validation heads. They are typical of an encoder that is trained here."""
_MIN_HEAD_COUNT = 100
"""Percentiles of fewer heads are noise."""
_MISSED_HEAD_PERCENTS = 0.5, 2, 8
"""Of the labeled heads: those that score under `given_score`, `keep_score` and `expected_score`."""
_MISSED_PROPOSAL_PERCENT = 2
"""Of the proposed heads: those that score under `hopeless_score`."""
_SURE_FALSE_PERCENT = 2
"""Of the false proposals: those that reach `sure_score`."""
_JITTER_DEGREES = 0.85
"""At `doubtful_spread`, averaging over jittered boxes typically moves the yaw this far."""
_FOUND_SCORES = np.arange(0.5, 0.995, 0.005).round(3).tolist()
_MAX_FALSE_PERCENT, _MAX_EMPTY_PERCENT = 1.5, 2.5
"""At `found_score`: of the detections in photos with people, and of the photos without any."""


def measure_thresholds(model: Model, scenes: Sequence[Scene]) -> Thresholds:
    """Return the thresholds that suit `model`, or its own if `scenes` have too few heads.

    `model` is a draft: its `thresholds` attribute is overwritten.
    """
    thresholds = model.thresholds
    if sum(len(_get_counted_boxes(scene)) for scene in scenes) < _MIN_HEAD_COUNT:
        return thresholds
    estimator = Estimator(model)
    predictor = estimator.predictor
    head_scores, proposal_scores, false_scores, jitter_ratios = [], [], [], []
    for scene in show_progress(scenes, "Measuring thresholds"):
        frame, boxes = to_gray(to_pixels(scene.path)), _get_counted_boxes(scene)
        for head in predictor.predict(frame, boxes):
            head_scores.append(head.score)
            jitter = wrap_angle(predictor.reduce_noise(frame, head).yaw - head.yaw)
            jitter_ratios.append(abs(jitter) / head.spread)
        proposals = [box for _, box in estimator.proposal_network.propose(frame)]
        predictions = predictor.predict(frame, proposals)
        false_scores += [p.score for p in predictions if is_false_positive(p.box, scene)]
        for box in boxes:
            if scores := [p.score for p in predictions if is_same_head(p.box, box)]:
                proposal_scores.append(max(scores))
    given, keep, expected = np.percentile(head_scores, _MISSED_HEAD_PERCENTS)
    sure = max(expected, np.percentile(false_scores or [0], 100 - _SURE_FALSE_PERCENT))
    hopeless = np.percentile(proposal_scores or [0], _MISSED_PROPOSAL_PERCENT)
    spread = min(_JITTER_DEGREES / (np.median(jitter_ratios) + 1e-6), 180)
    measured = np.round([_FOUND_SCORES[0], sure, expected, keep, given, hopeless, spread], 2)
    model.thresholds = Thresholds(*measured.tolist(), pitch_gain=thresholds.pitch_gain)  # type: ignore[misc]
    return replace(model.thresholds, found_score=_measure_found_score(model, scenes))


def _measure_found_score(model: Model, scenes: Sequence[Scene]) -> float:
    """Return the lowest score, from the model's own upward, that keeps false detections rare."""
    estimator, with_people, empty = Estimator(model), DetectionResults(), DetectionResults()
    for scene in show_progress(scenes, "Measuring found_score"):
        results = with_people if scene.labels or scene.ignored else empty
        results.add(scene, [(head.box, head.score) for head in estimator.estimate(scene.path)])
    for score in _FOUND_SCORES:
        is_precise = with_people.compute_metrics(score)["false"] <= _MAX_FALSE_PERCENT
        if is_precise and empty.compute_metrics(score)["empty"] <= _MAX_EMPTY_PERCENT:
            break
    return float(score)


def _get_counted_boxes(scene: Scene) -> list[Box]:
    boxes = [label.box.to_square() for label in scene.labels if label.box]
    return [box for box in boxes if box.w >= COUNTED_SIZE]
