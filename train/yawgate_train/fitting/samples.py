"""The arrays that a mapping is fitted on, and cross-validation by person."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from yawgate.geometry import Floats

_FOLD_COUNT = 4
"""Each fit then has three quarters of the people, which is close enough to all."""
_BLOCK_ROWS = 8
"""A single person's rows are held out in blocks, since adjacent frames are nearly the same."""


@dataclass(frozen=True)
class Samples:
    """Each array has a row for each head. Angles are in degrees."""

    vectors: NDArray[Any]
    """(heads, copies, values): crops or encoder features. Odd copies are mirrored."""
    person: NDArray[np.intp]
    yaw: Floats
    """The labels to fit."""
    pitch: Floats
    """NaN where the table has none."""
    reference_yaw: Floats
    """The labels to validate against. They differ from `yaw` under the papers' methods."""
    is_from_turn: NDArray[np.bool_]
    """Whether the label is estimated from a turn, and not given by a table."""
    predicted_yaw: Floats
    predicted_spread: Floats
    """Of the model that located the head."""

    def __len__(self) -> int:
        return len(self.yaw)

    def __getitem__(self, rows: NDArray[Any]) -> Self:
        return replace(self, **{name: array[rows] for name, array in vars(self).items()})

    @property
    def person_count(self) -> int:
        """The number of distinct people."""
        return len(np.unique(self.person))

    def flatten_copies(self, mirror: bool) -> tuple[NDArray[Any], Floats, NDArray[np.intp]]:
        """Return each copy's values, yaw and sample index; mirrored copies only if `mirror`."""
        vectors = self.vectors if mirror else self.vectors[:, ::2]
        head_count, copy_count, value_count = vectors.shape
        signs = np.where(mirror & (np.arange(copy_count) % 2 == 1), -1, 1)
        yaw = np.outer(self.yaw, signs).ravel()
        return vectors.reshape(-1, value_count), yaw, np.arange(head_count).repeat(copy_count)

    def cross_validate(self, predict_fold: Callable[[NDArray[np.bool_]], Floats]) -> Floats:
        """Return a value for each row. `predict_fold(mask)` gives those of the held-out rows."""
        groups = self.person
        if self.person_count == 1:
            groups = np.arange(len(self)) // min(_BLOCK_ROWS, len(self) // _FOLD_COUNT)
        folds = np.unique(groups, return_inverse=True)[1] % _FOLD_COUNT
        values = np.empty(len(self))
        for fold in np.unique(folds):
            values[folds == fold] = predict_fold(folds == fold)
        return values


def average_with_mirror(points: Floats, mirrored_points: Floats) -> Floats:
    """Average the points of crops and of their mirror images, as `Estimator` does."""
    return (points + mirrored_points * [1, -1]) / 2
