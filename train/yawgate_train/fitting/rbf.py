"""The nonlinear interpolative mapping of Lin, Chang and Pai, section 2.2.3."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from yawgate.geometry import Floats, compute_nose_vector, compute_yaw, wrap_angle

from .basis import Basis


class RBFMapping(RegressorMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Maps features onto the circle with Gaussian radial basis functions, and decodes the yaw.

    Centres and widths are the clusters' means and variances (equations 5 and 6). The weights
    solve equation 8 by least squares. The yaw is atan2 of the mapped point (equation 12).

    Parameters
    ----------
    n_centers : the paper's M. Fewer are used if there are fewer distinct rows.
    width_scale : multiplies each width; 1 is the paper's.
    ridge : the penalty on the weights, for each sample; 0 is the paper's.
    random_state : seeds the clustering.

    Attributes
    ----------
    centers_ : (M, features)
    variances_ : (M,), the squared widths.
    weights_ : (M, 2), or (M, 3) if the labels had pitch.
    intercept_ : the paper's weight 0.
    """

    def __init__(
        self, n_centers: int = 8, width_scale: float = 1, ridge: float = 0, random_state: Any = 0
    ) -> None:
        self.n_centers = n_centers
        self.width_scale = width_scale
        self.ridge = ridge
        self.random_state = random_state

    @classmethod
    def from_parameters(cls, basis: Basis, weights: Floats, intercept: Floats) -> Self:
        """Return a mapping that is already fitted, with these parameters."""
        mapping = cls(len(basis.centers))
        mapping.centers_, mapping.variances_ = basis
        mapping.weights_, mapping.intercept_ = weights, intercept
        mapping.n_features_in_ = basis.centers.shape[1]
        return mapping

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit on features `X` (n, features) and `y`: yaw (n,), or yaw and pitch (n, 2), in degrees.

        Raises ValueError for a parameter or a `sample_weight` that is out of range.
        """
        if not (self.n_centers >= 1 and self.width_scale > 0 and self.ridge >= 0):
            raise ValueError("n_centers and width_scale must be positive, and ridge not negative")
        features, angles = validate_data(self, X, y, multi_output=True, y_numeric=True)
        if angles.shape[1:] != (2,):
            angles = column_or_1d(angles, warn=True)
        weight = np.ones(len(angles)) if sample_weight is None else np.asarray(sample_weight, float)
        if weight.shape != (len(angles),) or weight.min() < 0 or not 0 < weight.sum() < np.inf:
            raise ValueError("give a sample weight for each row: none negative, and not all zero")
        basis = Basis.from_clusters(
            features, weight, self.n_centers, self.width_scale, self.random_state
        )
        solution = basis.solve(
            features, compute_targets(angles), weight, self.ridge * weight.sum(), True
        )
        self.centers_, self.variances_ = basis
        self.weights_, self.intercept_ = solution[:-1], solution[-1]
        return self

    def compute_outputs(self, X: ArrayLike) -> Floats:
        """Return the mapped points (x1, x2), then the pitch if it was fitted."""
        check_is_fitted(self)
        features = validate_data(self, X, reset=False)
        basis = Basis(self.centers_, self.variances_)
        outputs: Floats = basis.compute_weighted_sum(features, self.weights_) + self.intercept_
        return outputs

    def transform(self, X: ArrayLike) -> Floats:
        """Return the mapped points, near cos(pitch) * (cos yaw, sin yaw)."""
        return self.compute_outputs(X)[:, :2]

    def predict(self, X: ArrayLike) -> Floats:
        """Return the yaw in degrees, in (-180, 180]."""
        return wrap_angle(compute_yaw(self.compute_outputs(X)))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: Any = None) -> float:
        """Return minus the mean absolute yaw error in degrees, so that higher is better."""
        errors = wrap_angle(self.predict(X) - np.column_stack([y])[:, 0])
        return -float(np.average(np.abs(errors), weights=sample_weight))

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the names of the columns of `transform`."""
        check_is_fitted(self)
        return np.array(["x1", "x2"], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # `score` is minus an error, never an R² over 0.5
        return tags

    # skl2onnx looks these three up on the estimator, so no registration imports it.

    def onnx_parser(self) -> Any:
        return lambda scope, inputs: ["yaw"]

    def onnx_shape_calculator(self) -> Any:
        from .converter import calculate_output_shape

        return calculate_output_shape

    def onnx_converter(self) -> Any:
        from .converter import convert_operator

        return convert_operator


def compute_targets(angles: Floats) -> Floats:
    """Return cos(pitch) * (cos yaw, sin yaw), then the pitch if `angles` has that column."""
    if angles.ndim == 1:
        return compute_nose_vector(angles.astype(float), 0)[:, :2]
    return np.column_stack([compute_nose_vector(*angles.astype(float).T)[:, :2], angles[:, 1]])
