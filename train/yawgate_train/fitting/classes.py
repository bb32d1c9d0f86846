"""Pose classes: a linear SVM over the mapped points. Class k of N is centred on k * 360 / N."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from yawgate.calibration.sectors import get_sector
from yawgate.geometry import Floats, compute_nose_vector

from ..export.graphs import GraphBuilder

_MAX_POINTS = 10_000
"""More would not move the boundaries."""
_IDEAL_YAWS = np.arange(0.25, 360, 0.5)
"""Points of an ideal circle are added to the data, so that every class has some."""
_SVM_C = 10
"""Classes are adjacent on the circle, so a soft margin would eliminate narrow ones."""
_SVM_TOLERANCE = 0.01
"""It moves a boundary by less than a degree."""


def add_classes(graph: GraphBuilder, points: Floats, yaw: Floats, count: int) -> None:
    """Fit `count` classes on mapped `points` and their labels `yaw`, and add the output `class`."""
    step = len(yaw) // _MAX_POINTS + 1
    labels = get_sector(np.concatenate([yaw[::step], _IDEAL_YAWS]), count)
    svm = LinearSVC(C=_SVM_C, multi_class="crammer_singer", tol=_SVM_TOLERANCE, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        svm.fit(np.vstack([points[::step], compute_nose_vector(_IDEAL_YAWS, 0)[:, :2]]), labels)
    weights, bias = svm.coef_, svm.intercept_
    if count == 2:
        weights, bias = np.vstack([-weights, weights]), np.concatenate([-bias, bias])
    graph.add_node(
        "ArgMax", graph.add_node("Gemm", "point", weights, bias, transB=1), axis=1, name="class"
    )
