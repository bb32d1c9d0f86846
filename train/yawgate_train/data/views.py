"""Decodes the frames that a table's rows name, and locates the head in each."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from yawgate import Box, Estimator
from yawgate.geometry import compute_box_distance
from yawgate.inference.prediction import PosePrediction
from yawgate.io.images import GrayImage, to_pixels
from yawgate.io.video import read_video

from ..progress import show_progress
from .tables import KEY_VIEWS, Entry, Label, Turn
from .turns import TurnSchedule

_MAX_SAMPLED_TURNS = 8
"""A sampled turn is decoded whole. So many people average out the shapes of their heads."""
_MIN_TRACKED_SCORE = 0.3
"""At the previous frame's box. Under it, detection runs on the whole frame."""
MAX_BOX_JUMP = 1.5
"""In box sizes, between two views of a turn. A head that is further away is another person."""
_MIN_LABEL_OVERLAP = 0.3
"""With the table's box. With less, refinement has moved onto another object."""


class View(NamedTuple):
    """One labelled head: a row of `labels.csv`, or a frame of a turn."""

    entry: Entry
    frame_number: int
    frame: GrayImage
    yaw: float
    pitch: float = math.nan
    box: Box | None = None
    """As the table gives it."""


def read_views(
    entries: Sequence[Entry], description: str, by_quadrant: bool, frames_per_quadrant: int
) -> Iterator[View]:
    """Yield the views of `entries` under a progress bar."""
    for group in show_progress(group_by_file(entries), description):
        yield from read_file_views(group, by_quadrant, frames_per_quadrant)


def group_by_file(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Return the entries of each image or video."""
    groups: dict[Path, list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry.path].append(entry)
    return list(groups.values())


def read_file_views(
    entries: Sequence[Entry], by_quadrant: bool, frames_per_quadrant: int
) -> Iterator[View]:
    """Yield the views of entries that share one file. An image is decoded once."""
    image = None
    for entry in entries:
        if isinstance(entry, Label):
            with entry.attribute_errors():
                image = to_pixels(entry.path) if image is None else image
            pitch = math.nan if entry.pitch is None else entry.pitch
            yield View(entry, 0, image, entry.yaw, pitch, entry.box)
        elif isinstance(entry, Turn):
            schedule = TurnSchedule.from_turn(entry)
            frames = schedule.select_frames(by_quadrant, frames_per_quadrant)
            yaws = schedule.interpolate_yaws(frames)
            yield from read_video_views(entry, dict(zip(frames, yaws, strict=True)))


def sample_views(entries: Sequence[Entry], count: int) -> Iterator[View]:
    """Yield about `count` views, spread over the rows and around each turn."""
    order = np.random.default_rng(0).permutation(len(entries))[:count]
    chosen = [entries[index] for index in order.tolist()]
    if all(isinstance(entry, Turn) for entry in chosen):
        chosen = chosen[:_MAX_SAMPLED_TURNS]
    return read_views(chosen, "Checking", False, math.ceil(count / 4 / len(chosen)))


def read_key_views(turn: Turn) -> Iterator[View]:
    """Yield the views at the turn's keyframes, in the video's order."""
    return read_video_views(turn, {n: KEY_VIEWS[view] for view, n in turn.keyframes.items()})


def read_video_views(turn: Turn, yaw_by_frame: dict[int, float]) -> Iterator[View]:
    """Yield a view of each frame in `yaw_by_frame`, and decode no further than the last."""
    last = max(yaw_by_frame)
    with turn.attribute_errors():
        for frame in read_video(turn.path):
            if frame.number in yaw_by_frame:
                yield View(turn, frame.number, frame.pixels, yaw_by_frame[frame.number])
            if frame.number == last:
                return


class HeadLocator:
    """Finds each view's head. In a turn, that is the first frame's most prominent head."""

    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator
        self._entry: Entry | None = None
        self._last_box: Box | None = None

    def __call__(self, view: View) -> PosePrediction | None:
        if view.entry is not self._entry:
            self._entry, self._last_box = view.entry, None
        heads = self._refine_box(view, view.box) if view.box else self._track_head(view.frame)
        self._last_box = heads[0].box if heads else self._last_box
        return heads[0] if heads else None

    def _refine_box(self, view: View, box: Box) -> list[PosePrediction]:
        with view.entry.attribute_errors():
            box.check_inside(view.frame)
        heads = self._estimator.predictor.refine_boxes(view.frame, [box.to_square()], 0)
        return [head for head in heads if head.box.compute_overlap(box) > _MIN_LABEL_OVERLAP]

    def _track_head(self, frame: GrayImage) -> list[PosePrediction]:
        predictor, last = self._estimator.predictor, self._last_box
        if last and (tracked := predictor.refine_boxes(frame, [last], _MIN_TRACKED_SCORE)):
            return tracked
        for head in self._estimator.estimate(frame):
            if not last or compute_box_distance(last, head.box) < MAX_BOX_JUMP:
                return predictor.predict(frame, [head.box])
        return []
