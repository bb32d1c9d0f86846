"""Gaussian radial basis functions: their placement by k-means, and their least-squares weights."""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from sklearn.cluster import KMeans
from sklearn.utils import check_random_state, gen_batches

from yawgate.geometry import Floats

_BATCH_ROWS = 4096
"""Rows at a time, so that memory does not grow with the samples."""
_MAX_CLUSTERED_ROWS = 20_000
"""Rows. More would not move the centres, and k-means is the slowest step."""
_KMEANS_STEPS = 30
"""The weights compensate for centres that have not fully converged."""
_MIN_VARIANCE_RATIO = 0.01
"""Of the typical variance. A tighter cluster is one repeated row, and takes the typical width."""
_MIN_TYPICAL_RATIO = 1e-3
"""Of the data's own variance, for when every cluster is one row."""
_SINGULAR_CUTOFF = 1e-6
"""Of the largest singular value. Smaller ones give weights too large for float32 to sum."""


class Basis(NamedTuple):
    """`centers` (M, features), and their `variances` (M,)."""

    centers: Floats
    variances: Floats

    @classmethod
    def from_clusters(
        cls, features: Floats, weight: Floats, count: int, width_scale: float, seed: Any
    ) -> "Basis":
        """Return the means and variances of up to `count` clusters (equations 5 and 6)."""
        random = check_random_state(seed)
        rows = np.flatnonzero(weight)
        if len(rows) > _MAX_CLUSTERED_ROWS:
            rows = random.choice(rows, _MAX_CLUSTERED_ROWS, replace=False)
        sample, weight = _merge_duplicate_rows(features[rows].astype(np.float32), weight[rows])
        count = min(count, len(sample))
        kmeans = KMeans(count, n_init=1, max_iter=_KMEANS_STEPS, random_state=random)
        cluster = kmeans.fit_predict(sample, sample_weight=weight)
        centers = kmeans.cluster_centers_
        squared = np.square(sample - centers[cluster]).sum(axis=1)
        sizes = np.bincount(cluster, weight, count)
        variances = np.bincount(cluster, weight * squared, count) / np.where(sizes, sizes, 1)
        floor = _MIN_TYPICAL_RATIO * float(sample.var(axis=0).sum())
        typical = max(float(np.average(squared, weights=weight)), floor) or 1.0
        variances = np.where(variances > _MIN_VARIANCE_RATIO * typical, variances, typical)
        return cls(centers.astype(float), variances * width_scale**2)

    def compute_activations(self, features: Floats) -> Floats:
        """Evaluate Lin et al.'s equation 1, with the minus sign that their print lacks."""
        origin = self.centers.mean(axis=0)
        x, centers = features - origin, self.centers - origin
        squared = np.square(x).sum(axis=1)[:, None] - 2 * x @ centers.T
        activations: Floats = np.exp(
            (squared + np.square(centers).sum(axis=1)) / -2 / self.variances
        )
        return activations

    def compute_weighted_sum(self, features: Floats, weights: Floats) -> Floats:
        """Return the activations times `weights` (M, outputs), in batches."""
        batches = gen_batches(len(features), _BATCH_ROWS)
        return np.concatenate(
            [self.compute_activations(features[rows]) @ weights for rows in batches]
        )

    def solve(
        self, features: Floats, targets: Floats, weight: Floats, penalty: float, intercept: bool
    ) -> Floats:
        """Solve equation 8 by an incremental QR. The `intercept`, if any, is the last row."""
        count = len(self.centers)
        unknowns = count + intercept
        triangle = np.sqrt(penalty) * np.eye(count, unknowns + targets.shape[1])
        for rows in gen_batches(len(features), _BATCH_ROWS):
            activations = self.compute_activations(features[rows])
            ones = np.ones((len(activations), int(intercept)))
            block = np.hstack([activations, ones, targets[rows]]) * np.sqrt(weight[rows, None])
            triangle = np.linalg.qr(np.vstack([triangle, block]), mode="r")
        weights: Floats = linalg.lstsq(
            triangle[:, :unknowns], triangle[:, unknowns:], _SINGULAR_CUTOFF
        )[0]
        return weights


def _merge_duplicate_rows(rows: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Return each row once, in a fixed order, so that a weight of 2 equals a row given twice."""
    as_bytes = np.ascontiguousarray(rows).view(np.dtype((np.void, rows[0].nbytes))).ravel()
    _, first, inverse = np.unique(as_bytes, return_index=True, return_inverse=True)
    return rows[first], np.bincount(inverse, weight).astype(float)
