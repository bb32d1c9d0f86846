"""Proposes the keyframes of a turn from a model's predictions."""

import math
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter
from sklearn.isotonic import isotonic_regression

from yawgate import Estimator, Tracker
from yawgate.errors import InputError
from yawgate.geometry import Floats, compute_box_distance, compute_nose_vector, compute_yaw
from yawgate.inference.crop import Cropper, Offsets
from yawgate.inference.prediction import PosePrediction
from yawgate.io.images import GrayImage
from yawgate.io.video import read_video

from .views import MAX_BOX_JUMP

Track: TypeAlias = dict[int, PosePrediction]
"""One head's predictions by frame number."""
THUMBNAIL_CROPPER = Cropper(160, 160, Offsets(0.3, 0.3, 0.3, 0.3))
_MIN_FRAMES = 16
"""Of a track: four for each quadrant."""
_MIN_FRAME_INTERVAL_S = 0.06
"""About 15 frames a second are tracked. The errors of closer frames are the same."""
_CROPS_PER_TURN = 48
"""From which the camera's distortion is estimated."""
_MEDIAN_WINDOW = 7
"""Frames of the median filter that removes single front-back flips."""
_SMOOTHING_DEGREES = 10.0
"""The model's errors are correlated over about this much of a turn."""
_REST_TOLERANCE = 5.0
"""Degrees from the first and the last yaw, within which the person is not turning."""
_MAX_START_YAW = 20.0
"""Degrees. If a video starts further into a turn, its next front view is used."""
_MIN_TURN_DEGREES = 280.0
"""From the front: just past the last key view."""
_START_MARGIN = 1.0
"""Degrees. It makes `front` the last frame at rest, and `end` the first."""


@dataclass
class KeyframeProposal:
    """`frames` and `thumbnails` are keyed by the key views' names, and `end`."""

    video: Path
    frames: dict[str, int]
    thumbnails: dict[str, GrayImage]
    crops: list[GrayImage]
    """Model inputs from all around the turn."""


def propose_keyframes(video: Path, estimator: Estimator) -> KeyframeProposal:
    """Find the key views of the track that turns furthest in `video`.

    Raises:
        InputError: The video is unreadable, or no single track makes a whole turn.
    """
    tracks = [track for track in _track_heads(video, estimator) if len(track) >= _MIN_FRAMES]
    if not tracks:
        raise InputError(f"{video}: no head was tracked for {_MIN_FRAMES} frames")
    curves = [_fit_turn_curve(np.array([head.yaw for head in track.values()])) for track in tracks]
    heads, (curve, direction) = max(zip(tracks, curves, strict=True), key=lambda t: np.ptp(t[1][0]))
    start = 0 if curve[0] < _MAX_START_YAW else 360
    if curve[-1] < start + _MIN_TURN_DEGREES:
        subject = "its head turns" if len(tracks) == 1 else f"its {len(tracks)} tracks turn at most"
        raise InputError(
            f"{video}: {subject} {np.ptp(curve):.0f} degrees; it needs one person's whole turn in "
            "one direction, starting from the front"
        )
    views = "front", *("right", "back", "left")[::direction], "end"
    angles = np.clip(start + 90 * np.arange(5), curve[0] + _START_MARGIN, curve[-1] - _START_MARGIN)
    numbers = list(heads)
    keyframes = np.interp(angles, curve, numbers).round().astype(int).tolist()
    proposal = KeyframeProposal(video, dict(zip(views, keyframes, strict=True)), {}, [])
    cropped = set(np.linspace(keyframes[0], keyframes[-1], _CROPS_PER_TURN, False, dtype=int))
    for frame in read_video(video):
        box = heads[numbers[bisect_right(numbers, frame.number) - 1]].box
        if frame.number in cropped:
            proposal.crops.append(estimator.model.cropper(frame.pixels, box))
        for view in (view for view, number in proposal.frames.items() if number == frame.number):
            proposal.thumbnails[view] = THUMBNAIL_CROPPER(frame.pixels, box)
        if frame.number == keyframes[-1]:
            break
    return proposal


def _track_heads(video: Path, estimator: Estimator) -> list[Track]:
    """Return the tracks in the order in which they start."""
    tracker = Tracker(estimator)
    tracks: dict[int | None, Track] = defaultdict(dict)
    next_time = -math.inf
    for frame in read_video(video):
        if frame.time >= next_time:
            next_time = frame.time + _MIN_FRAME_INTERVAL_S
            for head in tracker.update(frame.pixels, frame.time):
                # The tracker's own yaw is filtered over time, so it would lag behind the turn.
                prediction = estimator.predictor.predict_precisely(frame.pixels, head.box)
                tracks[head.id][frame.number] = prediction
    return _join_tracks(list(tracks.values()))


def _join_tracks(tracks: list[Track]) -> list[Track]:
    """Join a track that was lost where it started to the next one that starts there.

    The tracker can lose the back of a head. A person who has walked is never joined to another.
    """
    joined: list[Track] = []
    for track in tracks:
        start = min(track)
        for earlier in joined:
            boxes = earlier[min(earlier)].box, earlier[max(earlier)].box
            distance = max(compute_box_distance(box, track[start].box) for box in boxes)
            if max(earlier) < start and distance < MAX_BOX_JUMP:
                earlier.update(track)
                break
        else:
            joined.append(track)
    return joined


def _fit_turn_curve(yaws: Floats) -> tuple[Floats, int]:
    """Return a smooth, increasing fit to the angle turned, and the direction (±1)."""
    points = median_filter(compute_nose_vector(yaws, 0), (_MEDIAN_WINDOW, 1), mode="nearest")
    curve = np.unwrap(compute_yaw(points), period=360)
    direction = 1 if curve[-1] > curve[0] else -1
    curve, count = isotonic_regression(direction * curve), len(curve)
    is_moving = (curve > curve[0] + _REST_TOLERANCE) & (curve < curve[-1] - _REST_TOLERANCE)
    sigma = max(1, is_moving.sum() * _SMOOTHING_DEGREES / 360)
    curve = gaussian_filter1d(np.pad(curve, count, "reflect", reflect_type="odd"), sigma)
    return curve[count:-count], direction
