"""Assigns detections to tracks by one cost over position, size and appearance."""

import math
from collections.abc import Sequence
from operator import itemgetter

from ..geometry import Box, is_same_head, wrap_angle
from .appearance import compute_appearance_distance
from .track import Detection, Track

POSITION_TOLERANCE, MAX_SPEED = 0.7, 3.0
"""In box sizes from the predicted box, and what each second between two frames adds to that."""
LOST_POSITION_TOLERANCE = 1.7
"""In box sizes, for a track that has been lost for longer than a dropout."""
STOP_PENALTY = 0.3
"""A walker may have stopped. This fraction of the predicted travel then counts as an offset."""
MAX_HIDDEN_TRAVEL = 6.0
"""In box sizes. The further a lost head has walked, the likelier that a match is someone else."""
SIZE_TOLERANCE, LOST_SIZE_TOLERANCE, LONE_SIZE_TOLERANCE = 0.5, 0.4, 0.9
"""In log size. The box of long hair or a hood may jump; that is safest to allow in a lone track."""
GROWTH_RATE = 0.2
"""In log size a second. A visitor who approaches grows this fast at no cost."""
APPEARANCE_TOLERANCE = 0.5
"""For a track that was just visible. Appearance then mainly decides between rival tracks."""
VERIFIED_APPEARANCE_DISTANCE = 0.12
"""Two people are very seldom this alike. It is the tolerance for a track that simply vanished."""
STANDING_APPEARANCE_TOLERANCE, WALKING_APPEARANCE_TOLERANCE = 0.18, 0.41
"""For a track that was occluded. The second is for a head that emerges from behind a tracked
person, and has walked at `WALKING_SPEED` or turned by `TURN_DEG`. A lesser change gets a
tolerance between the two."""
WALKING_SPEED, TURN_DEG = 0.6, 60.0
"""The first is in box sizes a second."""
MAX_DROPOUT_S, MAX_LONE_DROPOUT_S = 0.32, 0.8
"""A track that is lost for longer is missing. The first allows for a blurred frame or two. The
second, for a bowed head, applies while nobody else is near and the box stays foreground."""


def associate(
    tracks: Sequence[Track], detections: Sequence[Detection], time: float, occluders: Sequence[Box]
) -> dict[Track, tuple[Detection, float]]:
    """Return each matched track's detection and appearance distance, greedily by lowest cost.

    No two matched detections are on one head, and no match has a cost over 1.
    """
    if not detections:
        return {}
    candidates, is_lone = [], len(tracks) == 1 and len(occluders) <= 1
    for track in tracks:
        max_dropout = (
            MAX_DROPOUT_S if track.was_occluded or track.was_exposed else MAX_LONE_DROPOUT_S
        )
        is_missing = track.is_lost and time - track.visible_time > max_dropout
        for detection in detections:
            cost = _compute_motion_cost(track, detection.prediction.box, time, is_missing, is_lone)
            if cost >= 1:
                continue
            distance = compute_appearance_distance(track.descriptor, detection.descriptor)
            tolerance = APPEARANCE_TOLERANCE
            if is_missing:
                stable = compute_appearance_distance(track.stable_descriptor, detection.descriptor)
                distance = min(distance, stable)
                tolerance = _get_missing_tolerance(track, detection, occluders)
            cost += (distance / tolerance) ** 2
            if cost < 1:
                # A tentative track may be a duplicate, and must not take a visitor's head.
                candidates.append((cost + (track.id is None), track, detection, distance))
    matches: dict[Track, tuple[Detection, float]] = {}
    for _, track, detection, distance in sorted(candidates, key=itemgetter(0)):
        box = detection.prediction.box
        taken = (other.prediction.box for other, _ in matches.values())
        if track not in matches and not any(is_same_head(box, other) for other in taken):
            matches[track] = detection, distance
    return matches


def may_reappear(track: Track, box: Box, time: float) -> bool:
    """Return whether `box` is where a standing visitor's occluded head would be."""
    is_waiting = track.lease.is_occluded and track.mean_speed < WALKING_SPEED
    return is_waiting and _compute_motion_cost(track, box, time, is_missing=True) < 1


def is_occluded(head: Box, other_heads: Sequence[Box]) -> bool:
    """Return whether `head` touches one of the `other_heads`, or the body under it."""
    return any(
        head.compute_intersection(region)
        for other in other_heads
        if not is_same_head(head, other)
        for region in get_person_regions(other)
    )


def get_person_regions(head: Box) -> tuple[Box, Box]:
    """Return the regions that a head with its hair, and its body, may fill."""
    return head.apply_correction(0, -0.1, 0.4), head.body()


def _get_missing_tolerance(track: Track, detection: Detection, occluders: Sequence[Box]) -> float:
    if not track.lease.is_occluded:
        return VERIFIED_APPEARANCE_DISTANCE
    if not (track.was_occluded and is_occluded(detection.prediction.box, occluders)):
        return STANDING_APPEARANCE_TOLERANCE
    turn = abs(wrap_angle(detection.prediction.yaw - track.stable_yaw))
    change = min(1, (track.mean_speed / WALKING_SPEED) ** 2 + (turn / TURN_DEG) ** 2)
    return (1 - change) * STANDING_APPEARANCE_TOLERANCE + change * WALKING_APPEARANCE_TOLERANCE


def _compute_motion_cost(
    track: Track, box: Box, time: float, is_missing: bool, is_lone: bool = False
) -> float:
    elapsed, size = time - track.observed_time, track.mean_size
    center, last, predicted = box.center, track.box.center, track.predict_box(time).center
    offset_if_stopped = math.dist(center, last) + STOP_PENALTY * math.dist(last, predicted)
    offset = min(math.dist(center, predicted), offset_if_stopped) / size
    growth = min(math.log(box.w / size), math.log(box.w / track.box.w), key=abs)
    growth -= min(max(growth, 0), GROWTH_RATE * elapsed)
    if not is_missing:
        size_tolerance = LONE_SIZE_TOLERANCE if is_lone else SIZE_TOLERANCE
        tolerance = POSITION_TOLERANCE + MAX_SPEED * elapsed
        return (offset / tolerance) ** 2 + (growth / size_tolerance) ** 2
    travel = track.mean_speed * elapsed / MAX_HIDDEN_TRAVEL
    return (offset / LOST_POSITION_TOLERANCE) ** 2 + (growth / LOST_SIZE_TOLERANCE) ** 2 + travel**2
