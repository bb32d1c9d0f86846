"""Predicts the pose at given boxes, and refines rough boxes with the model's corrections."""

from collections.abc import Sequence
from dataclasses import replace

from ..geometry import Box, Pixels, compute_angle, compute_box_distance
from .model import Model
from .prediction import PosePrediction

BOX_TOLERANCE = 0.1
"""In box sizes. A prediction whose correction is smaller came from a sufficiently exact box."""
PRECISE_BOX_TOLERANCE = 0.04
"""In box sizes. Another pass from a box this close would only give different noise."""
MAX_AVERAGING_DISTANCE = 0.08
"""In box sizes. A prediction from a box this close is as good as one from a jittered box."""
JITTERS = (0.0, 0.04, 0.08), (0.0, -0.04, -0.08)
"""Box corrections. None is horizontal, so that a mirrored image gives exactly the negated yaw."""
MAX_REFINEMENT_STEPS = 4
"""Passes for one box. A box that still moves after these is on no head."""
FINE_SAMPLES = 3
"""Samples along each side of a crop pixel, where accuracy matters more than time."""
EDGE_TOLERANCE = 0.1
"""In box sizes: how far past the frame's side a center may lie. Half a face still gives a pose."""
MIN_BOX_SIZE = 10
"""In pixels. A smaller box has too little detail for a pose."""
_REQUIRED_OUTPUTS = "point", "pitch", "spread", "score", "correction"
_OPTIONAL_OUTPUTS = "class", "roll"


class PosePredictor:
    """Runs a model that has an encoder, and so scores and corrects its own boxes.

    Boxes are squares, in pixels of the frame. Frames are gray or color uint8 arrays.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self.cropper, self.thresholds = model.cropper, model.thresholds
        self._fine_cropper = replace(self.cropper, samples=FINE_SAMPLES)
        self._has_class, self._has_roll = (name in model.outputs for name in _OPTIONAL_OUTPUTS)
        self._outputs = *_REQUIRED_OUTPUTS, *(n for n in _OPTIONAL_OUTPUTS if n in model.outputs)

    def predict(
        self, frame: Pixels, boxes: Sequence[Box], augment: bool = False
    ) -> list[PosePrediction]:
        """Return a prediction for each box, from one call of the int8 model.

        With `augment`, crops are sampled more finely and averaged with their mirror images.
        """
        return self._infer(self._model.int8, frame, boxes, augment) if boxes else []

    def refine_boxes(
        self, frame: Pixels, boxes: Sequence[Box], min_score: float
    ) -> list[PosePrediction]:
        """Apply the model's corrections until each box converges, and return the last predictions.

        A box is dropped when it scores under `min_score`, leaves the frame, or joins another.
        """
        converged: list[PosePrediction] = []
        for remaining_steps in reversed(range(MAX_REFINEMENT_STEPS)):
            moving: list[Box] = []
            for box, prediction in zip(boxes, self.predict(frame, boxes), strict=True):
                corrected = prediction.box
                if prediction.score < min_score or not is_in_frame(corrected, frame):
                    continue
                if not remaining_steps or compute_box_distance(box, corrected) < BOX_TOLERANCE:
                    converged.append(prediction)
                elif all(compute_box_distance(corrected, b) > 2 * BOX_TOLERANCE for b in moving):
                    moving.append(corrected)
            boxes = moving
        return converged

    def predict_precisely(self, frame: Pixels, box: Box) -> PosePrediction:
        """Return the most exact prediction near `box`: the float model, augmented, converged."""
        nearby: list[PosePrediction] = []
        for remaining_steps in reversed(range(MAX_REFINEMENT_STEPS)):
            (prediction,) = self._infer(self._model, frame, [box], augment=True)
            distance, box = compute_box_distance(box, prediction.box), prediction.box
            if distance < PRECISE_BOX_TOLERANCE or not remaining_steps:
                break
            if distance < MAX_AVERAGING_DISTANCE:
                nearby.append(prediction)
        if prediction.spread > self.thresholds.doubtful_spread:
            nearby += self._infer(self._model, frame, _jitter_box(box), augment=True)
        return prediction.average_pose(nearby)

    def reduce_noise(self, frame: Pixels, prediction: PosePrediction) -> PosePrediction:
        """Return `prediction` with half the noise in its angles, by averaging jittered boxes."""
        jittered = self.predict(frame, _jitter_box(prediction.box), augment=True)
        return prediction.average_pose(jittered)

    def _infer(
        self, model: Model, frame: Pixels, boxes: Sequence[Box], augment: bool
    ) -> list[PosePrediction]:
        cropper = self._fine_cropper if augment else self.cropper
        crops = [cropper(frame, box) for box in boxes]
        mirror = augment and model.symmetric
        if mirror:
            crops += [crop[:, ::-1] for crop in crops]
        predictions = []
        for index, row in enumerate(model.run_rows(crops, self._outputs)):
            (x1, x2), (pitch,), (spread,), (score,), correction, *optional = row
            predictions.append(
                PosePrediction(
                    boxes[index % len(boxes)].apply_correction(*correction),
                    compute_angle(x1, x2),
                    pitch,
                    spread,
                    score,
                    (x1, x2),
                    optional[0][0] if self._has_class else None,
                    optional[-1][0] if self._has_roll else None,
                )
            )
        if not mirror:
            return predictions
        mirrored = predictions[len(boxes) :]
        return list(map(PosePrediction.average_mirrored, predictions, mirrored, boxes))


class PoseOnlyPredictor(PosePredictor):
    """Runs a model on plain pixels. It gives only a pose, so the default model gives the boxes."""

    def __init__(self, pose_model: Model) -> None:
        super().__init__(Model())
        self._pose_model = pose_model
        names = "yaw", "point", "spread", "pitch", "class"
        self._pose_outputs = tuple(name for name in names if name in pose_model.outputs)

    def predict(
        self, frame: Pixels, boxes: Sequence[Box], augment: bool = False
    ) -> list[PosePrediction]:
        return [self._replace_pose(frame, p) for p in super().predict(frame, boxes, augment)]

    def predict_precisely(self, frame: Pixels, box: Box) -> PosePrediction:
        return self._replace_pose(frame, super().predict_precisely(frame, box))

    def reduce_noise(self, frame: Pixels, prediction: PosePrediction) -> PosePrediction:
        return prediction

    def _replace_pose(self, frame: Pixels, prediction: PosePrediction) -> PosePrediction:
        crop = self._pose_model.cropper(frame, prediction.box)
        (values,) = self._pose_model.run_rows([crop], self._pose_outputs)
        pose = dict(zip(self._pose_outputs, values, strict=True))
        return prediction._replace(
            yaw=pose["yaw"][0],
            spread=pose["spread"][0],
            point=tuple(pose["point"]),
            pitch=pose.get("pitch", [prediction.pitch])[0],
            pose_class=pose.get("class", [None])[0],
            roll=None,
        )


def create_predictor(model: Model) -> PosePredictor:
    """Return the kind of predictor that the outputs of `model` need."""
    return PosePredictor(model) if "correction" in model.outputs else PoseOnlyPredictor(model)


def is_in_frame(box: Box, frame: Pixels) -> bool:
    """Return whether the position and the size of `box` allow a prediction in `frame`."""
    x, y = box.center
    height, width = frame.shape[:2]
    tolerance = EDGE_TOLERANCE * box.w
    is_inside = -tolerance <= x <= width + tolerance and 0 <= y <= height
    return is_inside and MIN_BOX_SIZE <= box.w <= 2 * min(width, height)


def _jitter_box(box: Box) -> list[Box]:
    return [box.apply_correction(*jitter) for jitter in JITTERS]
