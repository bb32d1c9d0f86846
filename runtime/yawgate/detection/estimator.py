"""Detects the heads in one image and predicts their pose."""

from collections.abc import Iterable
from typing import Any

from ..geometry import Box, Pixels
from ..head import Head
from ..inference.model import Model
from ..inference.prediction import PosePrediction
from ..inference.predictor import create_predictor
from ..io.files import PathLike
from ..io.images import GrayImage, ImageLike, to_gray, to_pixels
from .proposals import MIN_HEAD_SIZE, Proposal, load_proposal_network
from .verification import verify_proposals
from .verifier import load_verifier

CLOSE_UP_LOGIT = 5.0
"""On the proposal network's scale: the prior that an image without another head is a close-up."""
MIN_AVERAGED_SIZE = 64
"""In pixels. From this size on, the model's own noise limits the angles, so it is averaged out."""
MIN_GIVEN_BOX_OVERLAP = 0.3
"""A refined box that overlaps the caller's box less has moved to something else."""


class Estimator:
    """Head pose in single images. It keeps no state, so threads may share one, and it pickles.

    Args:
        model: The path of a model, a loaded `Model`, or None for the default model.

    Raises:
        ModelError: The model is missing, damaged or of a newer format.
    """

    def __init__(self, model: PathLike | Model | None = None) -> None:
        self.model = model if isinstance(model, Model) else Model(model)
        self.predictor = create_predictor(self.model)
        self.proposal_network = load_proposal_network(self.model.get_network("finder"))
        self.verifier = load_verifier(self.model.get_network("verifier"))

    def __reduce__(self) -> tuple[Any, ...]:
        return Estimator, (self.model,)

    def estimate(self, image: ImageLike, box: Iterable[float] | None = None) -> list[Head]:
        """Return the heads in `image`, in descending order of size times score.

        Args:
            image: A path, a PIL image, or a gray, RGB or RGBA uint8 array.
            box: A rough box on one head or face, as x, y, w, h in pixels. Detection is then
                skipped, and the result holds that head or nothing.

        Raises:
            InputError: The image is unreadable or too large, or the box is invalid or outside it.
        """
        frame = to_pixels(image)
        found = (
            self._detect_heads(to_gray(frame))
            if box is None
            else self._predict_at_box(frame, Box.from_values(box))
        )
        return [head.to_head() for head in sorted(found, key=lambda h: -h.box.w * h.score)]

    def _predict_at_box(self, frame: Pixels, box: Box) -> list[PosePrediction]:
        box.check_inside(frame)
        head = self.predictor.predict_precisely(frame, box.to_square())
        is_head = head.score >= self.predictor.thresholds.given_score
        return [head] if is_head and head.box.compute_overlap(box) > MIN_GIVEN_BOX_OVERLAP else []

    def _detect_heads(self, frame: GrayImage) -> list[PosePrediction]:
        height, width = frame.shape
        if min(height, width) < MIN_HEAD_SIZE:
            return []
        heads = self._verify(frame, self.proposal_network.propose(frame))
        # A close-up or a cut-out face leaves the proposal network no context.
        whole = Box.from_center(width / 2, height / 2, min(height, width))
        heads = heads or self._verify(frame, [Proposal(CLOSE_UP_LOGIT, whole)])
        return [self._refine_pose(frame, h) if h.box.w >= MIN_AVERAGED_SIZE else h for h in heads]

    def _refine_pose(self, frame: GrayImage, head: PosePrediction) -> PosePrediction:
        (prediction,) = self.predictor.predict(frame, [head.box], augment=True)
        return self.predictor.reduce_noise(frame, prediction)._replace(score=head.score)

    def _verify(self, frame: GrayImage, proposals: list[Proposal]) -> list[PosePrediction]:
        return verify_proposals(self.predictor, frame, proposals, verifier=self.verifier)
