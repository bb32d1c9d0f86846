"""The model's output for one crop, and the averaging of test-time augmentations."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..geometry import Box, compute_angle, wrap_angle
from ..head import Head


class PosePrediction(NamedTuple):
    """The fields have the meanings of `Head`'s. `box` already includes the model's correction."""

    box: Box
    yaw: float
    pitch: float
    spread: float
    score: float
    point: tuple[float, float]
    pose_class: int | None = None
    roll: float | None = None

    def to_head(self) -> Head:
        """Return the prediction as an untracked `Head`."""
        return Head(*self[:-1], roll=self.roll)

    def average_pose(self, others: Sequence["PosePrediction"]) -> "PosePrediction":
        """Return a copy with the mean pose of this prediction and `others`, from nearby boxes."""
        predictions = self, *others
        poses = zip(*((*p.point, p.pitch) for p in predictions), strict=True)
        x1, x2, pitch = (sum(values) / len(predictions) for values in poses)
        rolls = [p.roll for p in predictions if p.roll is not None]
        return self._replace(
            yaw=compute_angle(x1, x2), point=(x1, x2), pitch=pitch, roll=_average_angles(rolls)
        )

    def average_mirrored(self, mirrored: "PosePrediction", crop_box: Box) -> "PosePrediction":
        """Return the mean with `mirrored`, the prediction for the flipped crop at `crop_box`."""
        x1, x2 = (self.point[0] + mirrored.point[0]) / 2, (self.point[1] - mirrored.point[1]) / 2
        (x, y), (mirrored_x, mirrored_y) = self.box.center, mirrored.box.center
        center = (x - mirrored_x) / 2 + crop_box.center[0], (y + mirrored_y) / 2
        disagreement = abs(wrap_angle(self.yaw + mirrored.yaw))
        rolls = [] if self.roll is None or mirrored.roll is None else [self.roll, -mirrored.roll]
        return PosePrediction(
            Box.from_center(*center, (self.box.w + mirrored.box.w) / 2),
            compute_angle(x1, x2),
            (self.pitch + mirrored.pitch) / 2,
            max((self.spread + mirrored.spread) / 2, disagreement),
            (self.score + mirrored.score) / 2,
            (x1, x2),
            self.pose_class,
            _average_angles(rolls),
        )


def _average_angles(angles: Sequence[float]) -> float | None:
    if not angles:
        return None
    radians = [math.radians(angle) for angle in angles]
    return compute_angle(sum(map(math.cos, radians)), sum(map(math.sin, radians)))
