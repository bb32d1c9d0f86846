"""The frozen network of an exported model, as the features of a new mapping."""

from collections.abc import Iterable
from itertools import repeat

import numpy as np
import onnx

from yawgate import Estimator
from yawgate.errors import ModelError
from yawgate.geometry import Floats
from yawgate.inference.model import Model
from yawgate.io.files import PathLike
from yawgate.io.images import ImageLike, to_pixels

from ..export.graphs import extract_subgraph
from .rbf import RBFMapping
from .rbf_onnx import read_parameters

_REQUIRED_OUTPUTS = "features", "spread", "score", "correction"


class Encoder:
    """The encoder of `model`, or of the default model. It can be pickled to worker processes.

    Args:
        model: A model file, or None for the default model.

    Attributes:
        mapping: The `RBFMapping` that the model came with.
        outputs: The names of the network's outputs, with `roll` if the model predicts it.

    Raises:
        ModelError: The model cannot be loaded, or has no encoder.
    """

    def __init__(self, model: PathLike | Model | None = None) -> None:
        self.estimator = Estimator(model)
        self.model = self.estimator.model
        if not set(_REQUIRED_OUTPUTS) <= set(self.model.outputs):
            raise ModelError(f"{self.model.name} has no encoder")
        self.outputs = [name for name in (*_REQUIRED_OUTPUTS, "roll") if name in self.model.outputs]
        parameters = read_parameters(onnx.load_from_string(self.model.graph))
        self.mapping = RBFMapping.from_parameters(*parameters)
        if len(self.mapping.intercept_) < 3:
            raise ModelError(
                f"{self.model.name} maps no pitch; use the model that it was made from"
            )

    def features(
        self, pictures: Iterable[ImageLike], boxes: Iterable[Iterable[float] | None] | None = None
    ) -> Floats:
        """Return the features of one head in each image, as an array (images, features).

        Args:
            pictures: Paths, arrays or PIL images.
            boxes: For each, a rough (x, y, w, h) in pixels, or None for the most prominent head.

        Returns:
            A row for each image, which is NaN if no head is found.

        Raises:
            InputError: An image or a box is invalid.
        """
        pairs = zip(pictures, repeat(None) if boxes is None else boxes, strict=boxes is not None)
        width, rows = self.mapping.n_features_in_, []
        for image, box in pairs:
            frame = to_pixels(image)
            if heads := self.estimator.estimate(frame, box):
                crop = self.model.cropper(frame, heads[0].box)
                rows.append(self.model.run(crop[None], ["features"])[0][0])
            else:
                rows.append(np.full(width, np.nan))
        return np.array(rows, np.float32).reshape(-1, width)

    def extract_network(self) -> onnx.ModelProto:
        """Return the graph from `crop` to `outputs`, without the mapping."""
        return extract_subgraph(onnx.load_from_string(self.model.graph), self.outputs)
