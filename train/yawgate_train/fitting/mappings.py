"""Fits a mapping and its spread on samples, and cross-validates them by person."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from yawgate.errors import InputError
from yawgate.geometry import Floats, compute_yaw, wrap_angle

from .adaptation import adapt_mapping
from .config import FitConfig
from .encoder import Encoder
from .pixels import PixelFeatures
from .rbf import RBFMapping
from .samples import Samples, average_with_mirror
from .spread import ConstantSpread, ScaledSpread

MAX_FRONTAL_YAW = 60.0
"""Degrees, within which a door's decisions are made."""
_MAX_VALIDATED_HEADS = 12_000
"""More would not change a cross-validation, which takes several fits."""
_MIN_GAIN = 0.1
"""Degrees of mean error. A correction that gains less is noise, and is discarded."""
_CHANCE_GAIN = 0.5
"""Degrees in addition, divided by the number of people: a few can share an error by chance."""
_MAX_FRONTAL_LOSS = 0.1
"""Degrees of mean error that a gain at other yaws may cost frontal heads."""
_MAX_MIRROR_OFFSET = 3.0
"""Degrees between the labels' zero and the camera's axis, beyond which mirroring blurs them."""
_MIN_YAW_RANGE = 30.0
"""Degrees. On less, a mapping of pixels learns the people and not the angle."""
_MIN_HEADS = 4
"""Two centers, with a width each."""


@dataclass(frozen=True)
class PoseRegressor:
    """A feature extractor and a mapping: the path from a crop to its yaw."""

    extractor: Encoder | PixelFeatures
    mapping: RBFMapping
    symmetric: bool = False
    """Whether `Estimator` may average a crop with its mirror image."""

    def predict_points(self, samples: Samples) -> Floats:
        """Return each sample's point (x1, x2), as `Estimator` would."""
        vectors = samples.vectors[:, 0]
        if isinstance(self.extractor, PixelFeatures):
            vectors = self.extractor.transform(vectors)
        points = self.mapping.transform(vectors)
        if self.symmetric:
            return average_with_mirror(points, self.mapping.transform(samples.vectors[:, 1]))
        return points

    def compute_errors(self, samples: Samples) -> Floats:
        """Return each sample's absolute yaw error, in degrees."""
        return np.abs(wrap_angle(compute_yaw(self.predict_points(samples)) - samples.reference_yaw))


@dataclass(frozen=True)
class CrossValidationResult:
    """A regressor fitted on all the data, and the held-out `errors` of `samples`, a subset."""

    regressor: PoseRegressor
    samples: Samples
    errors: Floats
    config: FitConfig

    def fit_spread(self, rows: NDArray[np.bool_] | None = None) -> ConstantSpread | ScaledSpread:
        """Return a spread that covers the errors of `rows`, by default all."""
        rows = np.ones(len(self.samples), bool) if rows is None else rows
        extractor, errors = self.regressor.extractor, self.errors[rows]
        if not isinstance(extractor, Encoder):
            return ConstantSpread.fit(errors)
        mirror = self.regressor.symmetric
        return ScaledSpread.fit(self.samples[rows], errors, mirror, extractor.mapping, self.config)

    def cross_validate_spread(self) -> Floats:
        """Return each sample's spread, from a fit that held it out."""
        return self.samples.cross_validate(lambda f: self.fit_spread(~f).predict(self.samples[f]))


def fit_mapping(
    samples: Samples, config: FitConfig, encoder: Encoder | None
) -> CrossValidationResult:
    """Fit on encoder features, or on pixels. Raises InputError if there is too little data."""
    _check_head_count(samples)
    if config.centers and config.centers > len(samples):
        raise InputError(
            f"{config.centers} centres need as many heads, and there are {len(samples)}"
        )
    rows = np.random.default_rng(0).permutation(len(samples))[:_MAX_VALIDATED_HEADS]
    subset = samples[np.sort(rows)]
    if encoder:
        return _fit_on_encoder(samples, subset, config, encoder)
    regressor = fit_on_pixels(samples, config)

    def compute_fold_errors(fold: NDArray[np.bool_]) -> Floats:
        try:
            return fit_on_pixels(subset[~fold], config).compute_errors(subset[fold])
        except InputError:  # too little data without this fold
            return np.full(fold.sum(), 180.0)

    errors = subset.cross_validate(compute_fold_errors)
    return CrossValidationResult(regressor, subset, errors, config)


def fit_on_pixels(samples: Samples, config: FitConfig) -> PoseRegressor:
    """Fit `PixelFeatures` and a new mapping. Raises InputError if there is too little data."""
    _check_head_count(samples)
    if np.ptp(wrap_angle(samples.yaw - samples.yaw[0])) < _MIN_YAW_RANGE:
        raise InputError(
            f"the labels span under {_MIN_YAW_RANGE:g} degrees of yaw, too little to fit on pixels"
        )
    mirror = abs(np.median(wrap_angle(samples.yaw - samples.predicted_yaw))) <= _MAX_MIRROR_OFFSET
    vectors, angles, sample_index = samples.flatten_copies(bool(mirror))
    if np.isfinite(samples.pitch).all():
        angles = np.column_stack([angles, samples.pitch[sample_index]])
    defaults, center_count = config.defaults, config.get_center_count(len(samples))
    extractor = PixelFeatures(config.features).fit(vectors, angles)
    mapping = RBFMapping(center_count, defaults.width_scale, defaults.ridge, config.seed)
    return PoseRegressor(extractor, mapping.fit(extractor.transform(vectors), angles))


def _check_head_count(samples: Samples) -> None:
    if len(samples) < _MIN_HEADS:
        raise InputError(f"too few heads to fit on: {len(samples)}")


def _fit_on_encoder(
    samples: Samples, subset: Samples, config: FitConfig, encoder: Encoder
) -> CrossValidationResult:
    """Keep the encoder's mapping, unless a corrected one cross-validates better on `subset`."""
    base, symmetric = encoder.mapping, encoder.model.symmetric

    def adapt(rows: Samples, mirror: bool) -> PoseRegressor:
        return PoseRegressor(encoder, adapt_mapping(rows, mirror, base, config), mirror)

    def cross_validate(mirror: bool) -> Floats:
        return subset.cross_validate(lambda f: adapt(subset[~f], mirror).compute_errors(subset[f]))

    regressor = PoseRegressor(encoder, base, symmetric)
    errors = regressor.compute_errors(subset)
    for mirror in [True, False] if symmetric else [False]:
        if _is_improvement(errors - (new_errors := cross_validate(mirror)), subset):
            regressor, errors = adapt(samples, mirror), new_errors
    return CrossValidationResult(regressor, subset, errors, config)


def _is_improvement(gain: Floats, samples: Samples) -> bool:
    frontal_gain = gain[np.abs(samples.reference_yaw) <= MAX_FRONTAL_YAW]
    is_harmless = not len(frontal_gain) or frontal_gain.mean() >= -_MAX_FRONTAL_LOSS
    return bool(is_harmless and gain.mean() > _MIN_GAIN + _CHANCE_GAIN / samples.person_count)
