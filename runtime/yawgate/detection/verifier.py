"""The verifier: a network with a wider crop and no pose, which scores the last few candidates."""

from functools import lru_cache

import numpy as np

from ..errors import ModelError
from ..geometry import Box, Pixels
from ..inference.crop import Cropper, Offsets
from ..inference.session import open_session

VERIFIER_CROPPER = Cropper(80, 80, Offsets(0.4375, 0.4375, 0.4375, 0.4375))
"""The encoder's scale with a wider margin, which shows the shoulders, or a dog's ears."""


class Verifier:
    """Runs a serialized verifier. Raises ModelError if `graph` is not one."""

    def __init__(self, graph: bytes) -> None:
        try:
            self._session = open_session(graph)
            self.score_box(np.zeros((1, 1), np.uint8), Box(0, 0, 1, 1))
        except Exception as error:  # onnxruntime's errors share no narrower base class
            raise ModelError("the model's verifier file is damaged, or no verifier") from error

    def score_box(self, frame: Pixels, box: Box) -> tuple[float, Box]:
        """Return the logit that the square `box` holds a head, and the corrected box."""
        inputs = {"crop": VERIFIER_CROPPER(frame, box)[None, None]}
        logit, correction = self._session.run(["logit", "correction"], inputs)
        return logit.item(), box.apply_correction(*correction[0].tolist())


@lru_cache(maxsize=4)
def load_verifier(graph: bytes) -> Verifier:
    """Return a verifier that is shared by every caller with the same `graph`."""
    return Verifier(graph)
