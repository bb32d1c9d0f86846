"""Adds basis functions to an encoder's mapping, which correct it only where there is data."""

import numpy as np

from yawgate.geometry import Floats, compute_yaw, wrap_angle

from .basis import Basis
from .config import FitConfig
from .rbf import RBFMapping, compute_targets
from .samples import Samples

_MIN_VARIANCE_RATIO = 0.02
"""Of the base mapping's median variance. Narrower functions would overfit single images."""
_MAX_LABEL_GAP = 15.0
"""Degrees. A yaw further than this from every label is not covered by the data."""
_UNCOVERED_WEIGHT, _COVERED_WEIGHT = 2.0, 0.2
"""Of the data's weight: how strongly the correction is held to zero at the base's centers."""
_HUBER_DEGREES = 30.0
"""A larger error has no more influence than this one, so a few flipped heads change nothing."""


class ResidualModel:
    """Least squares on new basis functions at the samples, regularized to zero elsewhere."""

    def __init__(self, samples: Samples, mirror: bool, base: RBFMapping, config: FitConfig) -> None:
        self.features, self.yaw, self.sample_index = samples.flatten_copies(mirror)
        row_count, defaults = len(self.yaw), config.defaults
        center_count = config.get_center_count(len(samples))
        basis = Basis.from_clusters(
            self.features, np.ones(row_count), center_count, defaults.width_scale, config.seed
        )
        min_variance = _MIN_VARIANCE_RATIO * np.median(base.variances_)
        self.basis = basis._replace(variances=np.maximum(basis.variances, min_variance))
        self._penalty = defaults.ridge * row_count
        # The base's centers represent the data that it was trained on.
        self._anchors, labels = base.centers_, np.unique(np.round(self.yaw))
        gap = np.abs(wrap_angle(base.predict(base.centers_)[:, None] - labels)).min(axis=1)
        relative_weight = np.where(gap > _MAX_LABEL_GAP, _UNCOVERED_WEIGHT, _COVERED_WEIGHT)
        self._anchor_weight = relative_weight * row_count / len(gap)

    def solve(self, residuals: Floats, row_weight: Floats) -> Floats:
        """Return the basis functions' weights for `residuals` (rows, outputs)."""
        features = np.concatenate([self.features, self._anchors])
        targets = np.concatenate([residuals, np.zeros((len(self._anchors), residuals.shape[1]))])
        row_weight = np.concatenate([row_weight, self._anchor_weight])
        return self.basis.solve(features, targets, row_weight, self._penalty, intercept=False)


def adapt_mapping(
    samples: Samples, mirror: bool, base: RBFMapping, config: FitConfig
) -> RBFMapping:
    """Return `base` plus a correction fitted on `samples`, and on their mirror images if asked."""
    model = ResidualModel(samples, mirror, base, config)
    outputs, pitch = base.compute_outputs(model.features), samples.pitch[model.sample_index]
    error = wrap_angle(model.yaw - compute_yaw(outputs))
    # Without a pitch label the point is only rotated, so a correct yaw has no residual.
    rotated = (outputs[:, :2] @ [1, 1j]) * np.exp(1j * np.radians(error))
    targets = np.where(
        np.isfinite(pitch)[:, None],
        compute_targets(np.column_stack([model.yaw, pitch])),
        np.column_stack([rotated.real, rotated.imag, outputs[:, 2]]),
    )
    row_weight = _HUBER_DEGREES / np.maximum(np.abs(error), _HUBER_DEGREES)
    weights = model.solve(targets - outputs, row_weight / row_weight.mean())
    centers, variances = model.basis
    basis = Basis(np.vstack([base.centers_, centers]), np.concatenate([base.variances_, variances]))
    return RBFMapping.from_parameters(basis, np.vstack([base.weights_, weights]), base.intercept_)
