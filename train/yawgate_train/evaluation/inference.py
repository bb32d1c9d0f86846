"""Runs models on a table's heads through `Estimator.estimate`, exactly as users do."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from joblib import effective_n_jobs

from yawgate import Estimator
from yawgate.bulk.pool import map_in_processes
from yawgate.geometry import Floats

from ..data.tables import Entry
from ..data.views import group_by_file, read_file_views
from ..fitting.config import FitConfig
from ..progress import show_progress
from .metrics import Predictions

_NO_HEAD = (np.nan,) * 8


def predict_entries(
    estimators: Sequence[Estimator], entries: Sequence[Entry], config: FitConfig, jobs: int
) -> list[Predictions]:
    """Return each estimator's predictions on the frames that a fit with `config` would select."""
    groups = group_by_file(entries)
    predict = partial(_predict_file, estimators, config)
    results = map_in_processes(predict, groups, min(effective_n_jobs(jobs), len(groups)))
    row_entries: list[Entry] = []
    tables = []
    for group, (indices, table) in show_progress(results, "Predicting", len(groups)):
        row_entries += (group[index] for index in indices)
        tables.append(table)
    return [
        Predictions(
            row_entries, t[:, 0].astype(int), t[:, 1], t[:, 2], t[:, 3], t[:, 4:6], t[:, 6:]
        )
        for t in np.concatenate(tables).swapaxes(0, 1)
    ]


def _predict_file(
    estimators: Sequence[Estimator], config: FitConfig, entries: list[Entry]
) -> tuple[list[int], Floats]:
    """Return each view's index in `entries`, and an array (views, estimators, values).

    The values are the frame number, the label, the yaw, the spread, the point and the box.
    """
    index_by_id, indices, rows = {id(entry): i for i, entry in enumerate(entries)}, [], []
    for view in read_file_views(
        entries, config.method == "lin", config.defaults.frames_per_quadrant
    ):
        indices.append(index_by_id[id(view.entry)])
        for estimator in estimators:
            with view.entry.attribute_errors():
                heads = estimator.estimate(view.frame, view.box)
            values = [(head.yaw, head.spread, *(head.point or ()), *head.box) for head in heads]
            rows.append((view.frame_number, view.yaw, *(values[0] if values else _NO_HEAD)))
    return indices, np.reshape(rows, (len(indices), len(estimators), -1))
