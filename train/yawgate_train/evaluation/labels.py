"""The yaws of video frames that a model is scored against: exact ones, or estimates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from yawgate.errors import InputError
from yawgate.geometry import wrap_angle

from ..data.tables import Turn, parse_path, read_table
from ..data.turn_labels import estimate_turn_yaws
from ..data.turns import TurnSchedule
from ..fitting.config import FitConfig
from ..fitting.dataset import build_dataset
from ..fitting.distortion import adapt_to_camera
from ..fitting.encoder import Encoder
from .metrics import Predictions


@dataclass(frozen=True)
class FrameLabels:
    """Yaws in degrees by resolved video path and frame number, and the table that they are of."""

    source: Path
    yaws: dict[tuple[Path, int], float]

    @classmethod
    def from_table(cls, path: Path) -> Self:
        """Read a table with the columns video, frame and yaw."""
        yaws = {}
        for row in read_table(path, "video", "frame", "yaw"):
            key = parse_path(row, "video").resolve(), int(row.get_number("frame"))
            yaws[key] = wrap_angle(row.get_number("yaw"))
        return cls(path, yaws)

    @classmethod
    def estimate(cls, turns: Sequence[Turn]) -> Self:
        """Label `turns` as a fit on the default encoder does, whichever model is evaluated."""
        dataset = build_dataset(turns, FitConfig(), adapt_to_camera(Encoder(), turns)[0])
        yaws: dict[tuple[Path, int], float] = {}
        for turn in turns:
            rows = np.array([entry is turn for entry in dataset.entries])
            samples, numbers = dataset.samples[rows], dataset.frame_numbers[rows]
            if not len(samples):
                raise turn.row.make_error("no head was found in this turn")
            curve = estimate_turn_yaws(
                turn, numbers, samples.predicted_yaw, samples.predicted_spread
            )
            knots, video = TurnSchedule.from_turn(turn).knots, turn.path.resolve()
            frames = range(knots[0], knots[-1] + 1)
            labels = wrap_angle(np.interp(frames, numbers, curve))
            yaws |= {(video, frame): yaw for frame, yaw in zip(frames, labels, strict=True)}
        return cls(turns[0].row.path, yaws)

    def relabel(self, predictions: Predictions) -> Predictions:
        """Return `predictions` with these labels for video frames. Photos keep their own."""
        entries, numbers = predictions.entries, predictions.frame_numbers.tolist()
        paths = {path: path.resolve() for path in {entry.path for entry in entries}}
        rows = zip(entries, numbers, predictions.labels, strict=True)
        try:
            labels = [self.yaws[paths[e.path], n] if isinstance(e, Turn) else y for e, n, y in rows]
        except KeyError as error:
            video, frame = error.args[0]
            raise InputError(f"{self.source}: no row for frame {frame} of {video.name}") from None
        return replace(predictions, labels=np.array(labels))
