"""Both papers' methods on the rendered chair turns, leaving one person out, scored on exact yaws.

python benchmarks/recipes.py [--validation]   with the flag, only train people are scored
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import DATA, rows, table

from yawgate import Box, Estimator
from yawgate.geometry import wrap_angle
from yawgate.inference.prediction import PosePrediction
from yawgate_train.data import keyframes
from yawgate_train.data.tables import KEY_VIEWS, read_entries, read_training_entries
from yawgate_train.data.views import View
from yawgate_train.evaluation.labels import FrameLabels
from yawgate_train.evaluation.leave_one_out import predict_leave_one_out
from yawgate_train.fitting.config import FitConfig
from yawgate_train.fitting.dataset import build_dataset
from yawgate_train.fitting.uniform_background import find_blobs_on_uniform_background

TABLE = DATA / "chair" / "sequences.csv"
TRUTH = FrameLabels.from_table(TABLE.with_name("truth.csv"))
VALIDATION = "--validation" in sys.argv
CONFIGS = {
    "Lin, pixels": FitConfig(features="pixels"),
    "Hu, pixels, direct": FitConfig("hu", "pixels", ellipse="direct"),
    "Hu, pixels, bootstrap": FitConfig("hu", "pixels"),
    "Lin, PCA": FitConfig(features="pca"),
    "Lin, LDA": FitConfig(features="lda"),
}


FRONT_BOXES: dict[Path, Box] = {}


def locate_by_projection(view: View) -> PosePrediction:
    """The paper's crop: the front view's projected box for the whole turn, with no network."""
    if view.entry.path not in FRONT_BOXES:
        blobs = find_blobs_on_uniform_background(view.frame)
        FRONT_BOXES[view.entry.path] = max(blobs, key=lambda blob: blob.bounding_box.h).head
    return PosePrediction(FRONT_BOXES[view.entry.path], view.yaw, 0, 30, 1, (1, 0), None)


def measure_configs() -> Iterator[list[object]]:
    entries = (read_training_entries if VALIDATION else read_entries)([TABLE])
    for name, config in CONFIGS.items():
        with_network, without_network = (
            TRUTH.relabel(
                predict_leave_one_out(build_dataset(entries, config, None, locate), config, None)
            ).summarize()
            for locate in (None, locate_by_projection)
        )
        errors = with_network["mean_error"].values()
        yield [
            name,
            *errors,
            with_network["training_seconds"],
            without_network["mean_error"]["360"],
        ]


def measure_keyframes() -> Iterator[list[object]]:
    errors = []
    for row in rows("chair/sequences.csv", "test"):
        video = (TABLE.parent / row["video"]).resolve()
        frames = keyframes.propose_keyframes(video, Estimator()).frames
        errors += [
            wrap_angle(TRUTH.yaws[video, frames[view]] - yaw) for view, yaw in KEY_VIEWS.items()
        ]
    yield ["Proposed keyframes", float(np.abs(errors).mean())]


if __name__ == "__main__":
    table(
        ["Recipe", "360°", "±90°", "±60°", "Training, s", "360°, projections alone"],
        measure_configs(),
    )
    if not VALIDATION:
        table(["On the six test people", "Mean error"], measure_keyframes())
