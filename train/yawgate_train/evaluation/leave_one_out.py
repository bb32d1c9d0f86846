"""Leave-one-person-out cross-validation for each range of yaw, as in the paper."""

import time

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray

from yawgate.errors import InputError
from yawgate.geometry import Floats, compute_yaw, wrap_angle

from ..fitting.config import FitConfig
from ..fitting.dataset import Dataset, relabel_turns
from ..fitting.encoder import Encoder
from ..fitting.mappings import fit_mapping, fit_on_pixels
from ..fitting.samples import Samples
from ..fitting.spread import ConstantSpread
from ..progress import show_progress
from .metrics import RANGES, Predictions

MAX_FOLDS = 20
"""With more people, a fold holds several, or time would grow with the square of the data."""


def predict_leave_one_out(
    dataset: Dataset, config: FitConfig, encoder: Encoder | None, jobs: int = -1
) -> Predictions:
    """Predict each person by a fit on the other train people, in `jobs` processes."""
    start = time.process_time()
    relabel_turns(dataset, config)
    labeling_seconds, samples = time.process_time() - start, dataset.samples
    trainable = np.array([entry.split == "train" for entry in dataset.entries])
    people = np.unique(samples.person[trainable])
    folds = [np.isin(samples.person, people[k::MAX_FOLDS]) for k in range(MAX_FOLDS)][: len(people)]
    # Test and val people are never trained on, so they all share one fit.
    folds += [~trainable] if not trainable.all() else []
    tasks = (
        delayed(_predict_fold)(samples, trainable & ~fold, fold, config, encoder) for fold in folds
    )
    points, spreads = np.full((len(RANGES), len(samples), 2), np.nan), np.empty(len(samples))
    seconds = []
    results = show_progress(Parallel(jobs, return_as="generator")(tasks), "Folds", len(folds))
    for fold, (fold_points, spread, fold_seconds) in zip(folds, results, strict=True):
        points[:, fold], spreads[fold] = fold_points, spread
        seconds.append(fold_seconds)
    if not encoder:  # such a model's spread is a quantile of these same held-out errors
        errors = np.abs(wrap_angle(compute_yaw(points[0]) - samples.reference_yaw))
        for fold in folds:
            spreads[fold] = ConstantSpread.fit(errors[trainable & ~fold]).degrees
    return Predictions(
        dataset.entries,
        dataset.frame_numbers,
        samples.reference_yaw,
        compute_yaw(points[0]),
        spreads,
        points[0],
        dataset.boxes,
        yaw_by_range=compute_yaw(points),
        missed_count=len(dataset.missed),
        training_seconds=float(np.mean(seconds)) + labeling_seconds * trainable.mean(),
    )


def _predict_fold(
    samples: Samples,
    train: NDArray[np.bool_],
    test: NDArray[np.bool_],
    config: FitConfig,
    encoder: Encoder | None,
) -> tuple[Floats, Floats, float]:
    """Return the test rows' points by range, an encoder's spreads, and one fit's CPU seconds."""
    tested = samples[test]
    points, spreads = np.full((len(RANGES), len(tested), 2), np.nan), np.full(len(tested), np.nan)
    for index, limit in enumerate(RANGES.values()):
        start, rows = time.process_time(), samples[train & (np.abs(samples.yaw) <= limit)]
        try:
            result = fit_mapping(rows, config, encoder) if encoder else None
            regressor = result.regressor if result else fit_on_pixels(rows, config)
        except InputError:
            if index == 0:
                raise
            continue  # too few rows in this narrower range
        points[index] = regressor.predict_points(tested)
        if index == 0:
            spreads = result.fit_spread().predict(tested) if result else spreads
            seconds = time.process_time() - start
    return points, spreads, seconds
