"""Calibrates a fitted model's spread on its held-out errors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from yawgate.geometry import Floats

from ..export.graphs import GraphBuilder
from .adaptation import ResidualModel
from .basis import Basis
from .config import FitConfig
from .rbf import RBFMapping
from .rbf_onnx import add_activations
from .samples import Samples

COVERAGE = 0.9
"""The fraction of the errors that should be within the spread."""
MIN_SPREAD, MAX_SPREAD = 1.0, 180.0
"""Degrees: the bounds of the default model's spread."""
_MIN_TURN_SPREAD = 15.0
"""Degrees. A turn's labels follow the predictions, so they cannot justify narrowing below it."""
_QUANTILE_ROUNDS = 12
"""Of reweighted least squares, which then changes the spread by under 1%."""
_DATA_WEIGHT = 20.0
"""Against the regularization that holds the factor at 1. Less leaves a wrong spread too narrow."""
_MIN_RESIDUAL = 0.05
"""In log spread. It bounds the weight of rows near the quantile, for stability."""


@dataclass(frozen=True)
class ConstantSpread:
    """The spread of a model without an encoder, or a lower bound on an encoder's."""

    degrees: float

    @classmethod
    def fit(cls, errors: Floats) -> Self:
        """Return the spread that covers `COVERAGE` of the absolute `errors`."""
        return cls(float(np.clip(np.quantile(errors, COVERAGE), MIN_SPREAD, MAX_SPREAD)))

    def predict(self, samples: Samples) -> Floats:
        """Return each sample's spread, in degrees."""
        return np.full(len(samples), self.degrees)

    def add_to_graph(self, graph: GraphBuilder, encoder_spread: str | None) -> None:
        """Add the output `spread`. `encoder_spread` names the encoder's tensor, if there is one."""
        # Yaw times 0 gives the constant a row for each crop.
        spread = encoder_spread or graph.add_node("Mul", "yaw", [0.0])
        graph.add_node("Clip", spread, self.degrees, MAX_SPREAD, name="spread")


@dataclass(frozen=True)
class ScaledSpread:
    """The encoder's spread, times a factor that is 1 away from the data."""

    basis: Basis
    weights: Floats
    """Of the factor's logarithm."""

    @classmethod
    def fit(
        cls, samples: Samples, errors: Floats, mirror: bool, base: RBFMapping, config: FitConfig
    ) -> Self:
        """Fit the factor to the absolute `errors` by quantile regression."""
        spread = samples.predicted_spread
        floor = np.where(samples.is_from_turn, np.minimum(spread, _MIN_TURN_SPREAD), MIN_SPREAD)
        model = ResidualModel(samples, mirror, base, config)
        targets = np.log(np.maximum(errors, floor) / spread)[model.sample_index, None]
        weights: Floats = np.zeros((len(model.basis.centers), 1))
        for _ in range(_QUANTILE_ROUNDS):
            residuals = (targets - model.basis.compute_weighted_sum(model.features, weights))[:, 0]
            slopes = np.where(residuals > 0, COVERAGE, 1 - COVERAGE)
            row_weight = slopes / np.maximum(np.abs(residuals), _MIN_RESIDUAL)
            weights = model.solve(targets, _DATA_WEIGHT * row_weight)
        return cls(model.basis, weights)

    def predict(self, samples: Samples) -> Floats:
        """Return each sample's spread, in degrees."""
        factor = np.exp(self.basis.compute_weighted_sum(samples.vectors[:, 0], self.weights)[:, 0])
        return np.clip(samples.predicted_spread * factor, MIN_SPREAD, MAX_SPREAD)

    def add_to_graph(self, graph: GraphBuilder, encoder_spread: str | None) -> None:
        """Add the output `spread`. `encoder_spread` names the encoder's tensor."""
        assert encoder_spread
        add = graph.add_node
        activations = add_activations(graph, "features", self.basis)
        factor = add("Exp", add("MatMul", activations, self.weights))
        add("Clip", add("Mul", encoder_spread, factor), MIN_SPREAD, MAX_SPREAD, name="spread")
