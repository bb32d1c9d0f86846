"""Turns a mapping that a user has fitted on `Encoder.features` into a model file."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from yawgate.errors import InputError
from yawgate.geometry import Floats, wrap_angle
from yawgate.io.files import PathLike, write_file
from yawgate.io.outputs import MODEL, check_output

from ..export.provenance import migrate_provenance
from .assembly import build_graph, serialize_model
from .encoder import Encoder
from .mappings import PoseRegressor
from .rbf import RBFMapping
from .spread import ConstantSpread

_LINEARITY_TOLERANCE = 1e-3
"""Of the outputs' range. It is above float32 rounding, and below any useful nonlinearity."""


def save_model(
    mapping: RBFMapping | Pipeline,
    path: PathLike,
    X: ArrayLike,
    y: ArrayLike,
    encoder: Encoder | None = None,
) -> None:
    """Write a model that `Estimator` opens: the encoder, then `mapping`.

    Args:
        mapping: Fitted, alone or after linear steps in a pipeline, such as scaling and PCA.
        path: The model file to write.
        X: Features of people that the mapping was not fitted on.
        y: Their yaws in degrees. The model's spread covers at least 90% of the errors on them.
        encoder: The one that computed the features; None is the default model's.

    Raises:
        InputError: A step is not linear, `X` or `y` is invalid, or `path` cannot be written.
    """
    encoder = encoder or Encoder()
    check_output(path, MODEL, [encoder.model.name])
    last = mapping[-1] if isinstance(mapping, Pipeline) else mapping
    if not isinstance(last, RBFMapping):
        raise InputError("the mapping must be an RBFMapping, or a Pipeline that ends in one")
    check_is_fitted(last)
    features, yaw = np.asarray(X, float), np.column_stack([y])[:, 0]
    width = encoder.mapping.n_features_in_
    if features.shape != (len(yaw), width) or mapping.n_features_in_ != width:
        raise InputError(
            f"the mapping and X need this encoder's {width} features, and y an angle a row"
        )
    if not (np.isfinite(features).all() and np.isfinite(yaw).all()):
        raise InputError("X or y holds NaN; leave out the images without a head")
    steps = mapping[:-1] if isinstance(mapping, Pipeline) and len(mapping) > 1 else None
    affine = _to_affine(steps, features) if steps else None
    spread = ConstantSpread.fit(np.abs(wrap_angle(mapping.predict(features) - yaw)))
    graph, outputs = build_graph(PoseRegressor(encoder, last), spread, affine)
    model = serialize_model(
        graph,
        outputs,
        encoder.model.cropper,
        last.n_features_in_,
        encoder.model,
        method="custom",
        features="encoder",
        centers=len(last.centers_),
        symmetric=False,
        trained_on=migrate_provenance(encoder.model.metadata["trained_on"]),
    )
    write_file(path, model)


def _to_affine(steps: Any, features: Floats) -> tuple[Floats, Floats]:
    """Return the matrix and bias that are equivalent to `steps`."""
    mean = features.mean(axis=0, keepdims=True)
    at_mean = np.asarray(steps.transform(mean))
    matrix = np.asarray(steps.transform(mean + np.eye(mean.size))) - at_mean
    bias, expected = (at_mean - mean @ matrix)[0], np.asarray(steps.transform(features))
    if np.abs(features @ matrix + bias - expected).max() > _LINEARITY_TOLERANCE * np.ptp(expected):
        raise InputError("the steps before the RBFMapping must be linear, as scaling and PCA are")
    return matrix, bias
