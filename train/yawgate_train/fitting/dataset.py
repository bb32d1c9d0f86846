"""Crops the heads of a table into samples, and labels them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yawgate import Box, Estimator
from yawgate.errors import InputError
from yawgate.geometry import Floats, compute_yaw, wrap_angle
from yawgate.inference.crop import Cropper
from yawgate.inference.prediction import PosePrediction

from ..data.tables import KEY_VIEWS, Entry, Turn
from ..data.turn_labels import estimate_turn_yaws
from ..data.views import HeadLocator, View, read_views
from .config import FitConfig
from .encoder import Encoder
from .hu import compute_embedding_yaws
from .offsets import estimate_crop_offsets
from .pixels import PAPER_CROP_SIZE
from .samples import Samples, average_with_mirror

_MAX_AUGMENTED_ROWS = 60_000
"""Jittered copies are made only up to this total; beyond it, real rows give the same variety."""
_BOX_JITTER = 0.03
"""In box sizes: the standard deviation of a tracked box."""
_MIN_HEADS = 8
"""Two for each fold."""


@dataclass(frozen=True)
class Dataset:
    """Samples, with the entry, frame number and head box of each."""

    samples: Samples
    cropper: Cropper
    entries: list[Entry]
    frame_numbers: NDArray[np.int64]
    boxes: Floats
    missed: list[Entry]
    """An entry for each image in which no head was found."""


def build_dataset(
    entries: Sequence[Entry],
    config: FitConfig,
    encoder: Encoder | None,
    locate_head: Callable[[View], PosePrediction | None] | None = None,
) -> Dataset:
    """Return the encoder's features of each head, or without an encoder the paper's crops.

    Turns are labelled at a constant speed. Raises InputError if too few heads are found.
    """
    locate_head = locate_head or HeadLocator(encoder.estimator if encoder else Estimator())
    per_quadrant, copies = config.defaults.frames_per_quadrant, config.defaults.copies
    capacity = sum(4 * per_quadrant if isinstance(entry, Turn) else 1 for entry in entries)
    if encoder:
        cropper = encoder.model.cropper
        vectors = np.empty((capacity, copies, encoder.mapping.n_features_in_), np.float32)
    else:
        offsets = estimate_crop_offsets([entry for entry in entries if entry.split == "train"])
        cropper = Cropper(*PAPER_CROP_SIZE, offsets)
        copies = max(1, min(copies, _MAX_AUGMENTED_ROWS // capacity))
        vectors = np.empty((capacity, copies, cropper.width * cropper.height), np.uint8)
    rng, table = np.random.default_rng(config.seed), np.empty((capacity, 9))
    found: list[Entry] = []
    missed: list[Entry] = []
    for view in read_views(entries, "Cropping", config.method == "lin", per_quadrant):
        head = locate_head(view)
        if head is None:
            missed.append(view.entry)
            continue
        crops = np.array(list(_augment_crop(cropper, view, head.box, copies, rng)))
        rows = encoder.model.run(crops, ["features"])[0] if encoder else crops.reshape(copies, -1)
        vectors[len(found)] = rows
        table[len(found)] = (
            view.frame_number,
            view.yaw,
            view.pitch,
            head.yaw,
            head.spread,
            *head.box,
        )
        found.append(view.entry)
    if len(missed) > len(found):
        raise missed[0].row.make_error(f"no head found here, nor in {len(missed) - 1} other images")
    if len(found) < _MIN_HEADS:
        path = entries[0].row.path
        raise InputError(f"{path}: too few heads: {len(found)}, and a fit needs {_MIN_HEADS}")

    vectors, table = vectors[: len(found)], table[: len(found)]
    frame_numbers, yaw, pitch, predicted_yaw, spread = table[:, :5].T
    if encoder:  # from the stored features, so that an unchanged mapping has the same errors
        points, mirrored = (encoder.mapping.transform(vectors[:, copy]) for copy in (0, 1))
        points = average_with_mirror(points, mirrored) if encoder.model.symmetric else points
        predicted_yaw[:] = compute_yaw(points)
    person = np.unique([entry.person for entry in found], return_inverse=True)[1]
    is_from_turn = np.array([isinstance(entry, Turn) for entry in found])
    samples = Samples(vectors, person, yaw, pitch, yaw.copy(), is_from_turn, predicted_yaw, spread)
    return Dataset(samples, cropper, found, frame_numbers.astype(np.int64), table[:, 5:], missed)


def relabel_turns(dataset: Dataset, config: FitConfig) -> None:
    """Replace the constant-speed labels in place: `reference_yaw`, and `yaw` if `config` asks."""
    samples, start = dataset.samples, 0
    for turn, group in groupby(dataset.entries):
        rows = slice(start, start := start + len(list(group)))
        if not isinstance(turn, Turn):
            continue
        if config.method == "hu":
            yaws = compute_embedding_yaws(turn, samples.vectors[rows, 0], config.ellipse)
            samples.yaw[rows] = samples.reference_yaw[rows] = yaws
        if len(turn.keyframes) == len(KEY_VIEWS):
            predictions = samples.predicted_yaw[rows], samples.predicted_spread[rows]
            yaws = estimate_turn_yaws(turn, dataset.frame_numbers[rows], *predictions)
            samples.reference_yaw[rows] = wrap_angle(yaws)
        if config.method == "lin" and config.features == "encoder":
            samples.yaw[rows] = samples.reference_yaw[rows]


def _augment_crop(
    cropper: Cropper, view: View, box: Box, count: int, rng: np.random.Generator
) -> Iterator[NDArray[Any]]:
    """Yield the crop, its mirror image, and then such pairs at jittered boxes."""
    for copy in range(count):
        moved = box.apply_correction(*rng.normal(0, _BOX_JITTER, 3).tolist()) if copy > 1 else box
        if copy % 2 == 0:
            yield cropper(view.frame, moved)
        else:  # the offsets may differ left and right, so the crop moves before it is flipped
            shift = (cropper.offsets.left - cropper.offsets.right) * moved.w
            yield cropper(view.frame, moved._replace(x=moved.x + shift))[:, ::-1]
