"""Features without a network: the paper's pixels, or their projected edges."""

from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils import gen_batches

from yawgate.calibration.sectors import get_sector
from yawgate.errors import InputError
from yawgate.geometry import Floats
from yawgate.inference.session import open_session

from ..export.graphs import GraphBuilder

PAPER_CROP_SIZE = 35, 40
"""Pixels wide and high."""
_MAX_FITTED_ROWS = 20_000
"""Rows. More would not move the projection."""
_COMPONENTS = {"pca": 40, "lda": 150}
"""Principal components. LDA takes more, since it picks the useful directions among them."""
_MIN_ROWS_PER_COMPONENT = 4
"""With fewer, the last components are noise."""
_LDA_SECTORS = 24
"""15° each: finer than the error of these features."""
_DISCRIMINANTS = 10
"""Later ones tell people apart, not angles."""
_CONTRAST_FLOOR = 0.002
"""In standard deviations of the crop. The root is steep at 0, where engines would disagree."""


class PixelFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Flat 35x40 crops as they are (`pixels`), or their edge strengths, projected (`pca`, `lda`).

    Edges differ less than grey levels between one person's skin and hair and another's.
    LDA's classes are sectors of yaw. It runs on principal components, which keeps it stable.
    """

    def __init__(self, kind: str = "pixels") -> None:
        self.kind = kind

    def fit(self, X: NDArray[Any], y: Floats) -> Self:
        """Fit the projection on flat crops `X`. The first column of `y` is yaw, in degrees."""
        self.n_features_in_ = X.shape[1]
        if self.kind == "pixels":
            return self
        chosen = np.random.default_rng(0).permutation(len(X))[:_MAX_FITTED_ROWS]
        edges, yaw = _compute_edges(X[chosen]), np.column_stack([y])[chosen, 0]
        count = min(_COMPONENTS[self.kind], len(edges) // _MIN_ROWS_PER_COMPONENT + 1)
        pca = PCA(count, svd_solver="covariance_eigh")
        reduced = pca.fit_transform(edges)
        self.mean_, self.matrix_ = pca.mean_, pca.components_.T
        if self.kind == "lda":
            sectors = get_sector(yaw, _LDA_SECTORS)
            if len(set(sectors)) >= len(sectors):
                raise InputError(f"too few heads for LDA: {len(sectors)}")
            lda = LinearDiscriminantAnalysis().fit(reduced, sectors)
            self.matrix_ = self.matrix_ @ lda.scalings_[:, :_DISCRIMINANTS]
        return self

    def transform(self, X: NDArray[Any]) -> NDArray[Any]:
        """Return the features of flat crops."""
        if self.kind == "pixels":
            return X
        batches = gen_batches(len(X), 4096)
        return np.concatenate([(_compute_edges(X[b]) - self.mean_) @ self.matrix_ for b in batches])

    def add_to_graph(self, graph: GraphBuilder) -> None:
        """Add the nodes from `crop` to `features`."""
        if self.kind == "pixels":
            graph.add_node("Flatten", graph.add_float_cast("crop"), name="features")
        else:
            bias = -self.mean_ @ self.matrix_
            graph.add_node(
                "Gemm", _add_edges(graph), self.matrix_.T, bias, transB=1, name="features"
            )


def _add_edges(graph: GraphBuilder) -> str:
    """Add the square root of the contrast in four directions, averaged over cells of 3x3 pixels."""
    kernels = np.zeros((4, 1, 3, 3))
    for kernel, (y, x) in zip(kernels, [(0, 1), (1, 0), (0, 0), (0, 2)], strict=True):
        kernel[0, y, x], kernel[0, 2 - y, 2 - x] = -1, 1
    contrast = graph.add_node(
        "Abs",
        graph.add_node("Conv", graph.add_standardization("crop"), kernels, kernel_shape=[3, 3]),
    )
    strength = graph.add_node("Sqrt", graph.add_node("Add", contrast, [_CONTRAST_FLOOR]))
    return graph.add_node(
        "Flatten", graph.add_node("AveragePool", strength, kernel_shape=[3, 3], strides=[3, 3])
    )


@cache
def _open_edge_session() -> Any:
    """Fitting runs the same nodes that are exported, so the two cannot differ."""
    graph = GraphBuilder("edges")
    outputs = {_add_edges(graph): ["edges"]}
    return open_session(
        graph.build_model("crop", [1, *PAPER_CROP_SIZE[::-1]], outputs).SerializeToString()
    )


def _compute_edges(crops: NDArray[np.uint8]) -> Floats:
    batches = (
        crops[b].reshape(-1, 1, *PAPER_CROP_SIZE[::-1]) for b in gen_batches(len(crops), 256)
    )
    return np.concatenate([_open_edge_session().run(None, {"crop": batch})[0] for batch in batches])
