"""Detects mistakes in the training tables before the slow steps start."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from yawgate import Estimator
from yawgate.errors import InputError
from yawgate.geometry import Floats
from yawgate.io.images import open_image

from .tables import Entry, Label, Turn
from .turns import TurnSchedule
from .views import HeadLocator, View, read_key_views, sample_views

_SIGN_SAMPLE_SIZE = 48
"""Photos of each table. A wrong sign shows in nearly all of them."""
_MIN_SINE = 0.2
"""About 12° from the front or the back. Nearer, noise decides an angle's sign."""
_MAX_OPPOSITE_FRACTION = 0.8
"""Of the angles with a clear sign. Random labels disagree half of the time."""
_MIN_CLEAR_PHOTOS = 4
"""Fewer could all be the model's own errors."""
_RADIANS_BOUND = 3.2
"""Just over pi."""
_MAX_DISTINCT_SMALL_YAWS = 10
"""More distinct yaws than this, all under `_RADIANS_BOUND`, are in radians."""


def check_person_count(entries: Sequence[Entry], min_count: int) -> None:
    """Raise InputError if `entries` have fewer than `min_count` people."""
    count = len({entry.person for entry in entries})
    if count < min_count:
        table = entries[0].row.path
        raise InputError(
            f"{table}: too few people to train on: {count}, and this needs {min_count}"
        )


def check_entries(entries: Sequence[Entry], needs_keyframes: bool) -> None:
    """Raise InputError for an unreadable file, a keyframe out of range, or yaws in radians."""
    for turn in (entry for entry in entries if isinstance(entry, Turn)):
        if needs_keyframes and len(turn.keyframes) < 4:
            raise turn.row.make_error("right, back and left are empty; only --method hu allows it")
        TurnSchedule.from_turn(turn)
    for table, labels in _group_labels_by_table(entries).items():
        for label in {label.path: label for label in labels}.values():
            _check_image_header(label)
        yaws = {label.yaw for label in labels}
        if len(yaws) > _MAX_DISTINCT_SMALL_YAWS and max(map(abs, yaws)) < _RADIANS_BOUND:
            raise InputError(
                f"{table}: every yaw is within {_RADIANS_BOUND}; give degrees, not radians"
            )


def check_signs(entries: Sequence[Entry], estimator: Estimator) -> None:
    """Raise InputError if a table's yaw or pitch has the opposite sign to the predictions.

    `estimator` must undo the camera's distortion, or it can mispredict profiles.
    """
    locator = HeadLocator(estimator)
    for table, labels in _group_labels_by_table(entries).items():
        angles = _pair_angles(sample_views(labels, _SIGN_SAMPLE_SIZE), locator)
        for column, name, positive in ((0, "yaw", "nose to image right"), (1, "pitch", "nose up")):
            if _has_opposite_sign(angles[:, column], _MIN_CLEAR_PHOTOS):
                raise InputError(
                    f"{table}: the sign of {name} looks opposite to yawgate's, where positive is "
                    f"{positive}; negate the {name} column"
                )
    for turn in (entry for entry in entries if isinstance(entry, Turn)):
        # Both profiles must disagree, so a correct turn is decoded only as far as its first.
        profiles = (view for view in read_key_views(turn) if abs(view.yaw) == 90)
        opposite = (_has_opposite_sign(_pair_angles([v], locator)[:, 0], 1) for v in profiles)
        if len(turn.keyframes) > 1 and all(opposite):
            raise turn.row.make_error(
                "the sign looks opposite to yawgate's: right is the frame with the nose to "
                "image right; swap right and left"
            )


def _group_labels_by_table(entries: Sequence[Entry]) -> dict[Path, list[Label]]:
    tables = defaultdict(list)
    for entry in entries:
        if isinstance(entry, Label):
            tables[entry.row.path].append(entry)
    return tables


def _check_image_header(label: Label) -> None:
    try:
        Image.open(label.path).close()
    except (OSError, ValueError, Image.DecompressionBombError):
        with label.attribute_errors():
            open_image(label.path)  # it names the cause, or loads the plugin that was missing


def _pair_angles(views: Iterable[View], locator: HeadLocator) -> Floats:
    """Return an array (head, yaw or pitch, labelled or predicted)."""
    pairs = [(v.yaw, head.yaw, v.pitch, head.pitch) for v in views if (head := locator(v))]
    return np.array(pairs).reshape(-1, 2, 2)


def _has_opposite_sign(pairs: Floats, min_count: int) -> bool:
    sines = np.sin(np.radians(pairs))
    products = sines[(np.abs(sines) > _MIN_SINE).all(axis=1)].prod(axis=1)
    return bool(len(products) >= min_count and (products < 0).mean() > _MAX_OPPOSITE_FRACTION)
