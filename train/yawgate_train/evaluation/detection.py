"""Scores a head detector on labelled photos with ignore boxes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from yawgate.geometry import Box, Pixels
from yawgate.io.images import to_pixels

from ..data.scenes import Scene

COUNTED_SIZE = 32
"""In pixels. A smaller head may be detected, but is no miss."""
_MAX_SIZE_RATIO = 2
"""Between a detection and the head that it matches."""


@dataclass
class DetectionResults:
    """Each row keeps its score, so that the metrics can be computed at any threshold."""

    heads: list[tuple[float, float]] = field(default_factory=list)
    """The labelled yaw, and the best score of a detection on that head."""
    reports: list[tuple[float, bool]] = field(default_factory=list)
    """Each detection's score, and whether it is false. Those in ignore boxes are omitted."""
    empty_photos: list[float] = field(default_factory=list)
    """The best score in each photo without a head."""

    def add(self, scene: Scene, detections: list[tuple[Box, float]]) -> None:
        """Record one photo's detections, each a box and a score."""
        for label in scene.labels:
            if label.box and label.box.w >= COUNTED_SIZE:
                scores = [score for box, score in detections if _is_match(box, label.box)]
                self.heads.append((label.yaw, max(scores, default=-1)))
        for box, score in detections:
            if (is_false := is_false_positive(box, scene)) or _matches_any_head(box, scene):
                self.reports.append((score, is_false))
        if not scene.labels and not scene.ignored:
            self.empty_photos.append(max((score for _, score in detections), default=-1))

    def compute_metrics(self, min_score: float = 0) -> dict[str, float]:
        """Return percentages at `min_score`. Fronts are within ±60°, and backs beyond ±120°."""
        yaw, scores = np.array(self.heads).reshape(-1, 2).T
        found = scores >= min_score
        return {
            "found": _to_percent(found),
            "fronts": _to_percent(found[np.abs(yaw) <= 60]),
            "backs": _to_percent(found[np.abs(yaw) > 120]),
            "false": _to_percent([false for score, false in self.reports if score >= min_score]),
            "empty": _to_percent([score >= min_score for score in self.empty_photos]),
        }


def evaluate_detector(
    scenes: Iterable[Scene], detect: Callable[[Pixels], list[tuple[Box, float]]]
) -> DetectionResults:
    """Run `detect`, which returns boxes with scores, on each photo."""
    results = DetectionResults()
    for scene in scenes:
        results.add(scene, detect(to_pixels(scene.path)))
    return results


def is_false_positive(detection: Box, scene: Scene) -> bool:
    """Return whether `detection` is neither on a labelled head nor in an ignore box."""
    is_ignored = any(box.contains(*detection.center) for box in scene.ignored)
    return not is_ignored and not _matches_any_head(detection, scene)


def _matches_any_head(detection: Box, scene: Scene) -> bool:
    return any(label.box and _is_match(detection, label.box) for label in scene.labels)


def _is_match(detection: Box, head: Box) -> bool:
    ratio = detection.w / head.w
    return head.contains(*detection.center) and 1 / _MAX_SIZE_RATIO <= ratio <= _MAX_SIZE_RATIO


def _to_percent(flags: ArrayLike) -> float:
    return 100 * float(np.asarray(flags).mean()) if np.size(flags) else 0.0
