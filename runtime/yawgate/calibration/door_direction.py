"""Finds the direction that standing visitors face, by fitting a mixture model to their stops.

A visitor faces the door with a level head, looks down at a phone, or looks anywhere else. Nobody
looks as far up as phone users look down, so they are identified even as a majority.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..geometry import Floats, compute_yaw
from .extrinsics import MAX_SIDE_ANGLE_DEG
from .lens import Lens
from .samples import NOSE, SIZE, PoseSample, compute_axis_noses, normalize_noses
from .visit_recorder import MAX_STOPS

MIN_VISITS = 2
"""One visitor cannot be checked against another."""
_PROFILE_YAW_DEG, _MIN_PROFILE_VISITS = 55.0, 6
"""Two people who wait in profile are more likely to be bystanders than to face the door."""
FACING_SIGMAS_DEG = 8.0, 7.0
"""Of the yaw and pitch of visitors who face the door, the model's error included."""
_PHONE_PITCH_DEG, _PHONE_SIGMAS_DEG = -30.0, (20.0, 10.0)
"""The mean pitch of a person who reads a phone, and the standard deviations of yaw and pitch."""
_PHONE_FRACTION, _OTHER_FRACTION = 0.25, 0.25
"""Priors: of the stops toward the door, and of all standing visitors."""
_PHONE_PRIOR_VISITS = 6
"""The weight of `_PHONE_FRACTION` against the fraction that is observed at this door."""
_OTHER_DENSITY = 1 / (160 * 60)
"""Per square degree: uniform over the poses that show a face."""
_NEAR_SIZE_FRACTION, _NEAR_PERCENTILE, _NEARNESS_EXPONENT = 0.8, 90, 4
"""The camera is at the door, so a stop counts less as its head is smaller than that fraction of
the visitors' large heads: at half their size, it counts 15%."""
_EARLIER_STOP_WEIGHT = 0.6
"""Of a stop that is not the visit's last. People queue first, and face the door afterwards."""
_CAMERA_CONE_DEG = 15.0
"""A visitor who looks this near to the camera is no evidence against the door's direction."""
_MAX_SEEDS, _REFINED_SEEDS, _EM_ITERATIONS = 32, 3, 6
"""Stops tried as the direction, how many of the best are refined, and for how many steps."""
_TINY = 1e-12


class Stops(NamedTuple):
    """The stops of each visit, as (visits, MAX_STOPS). Unused entries have a weight of 0."""

    samples: Floats
    weights: Floats
    """From 0 to 1: the relative prior that the stop faced the door."""
    nearness: Floats
    """From 0 to 1, for each visit: the relative prior that it was at the door at all."""

    @classmethod
    def from_visits(cls, visit_stops: Sequence[Floats]) -> "Stops":
        """Pad and weight the stops of each visit, which are rows of `PoseSample`."""
        samples = np.zeros((len(visit_stops), MAX_STOPS, len(PoseSample._fields)))
        samples[..., 0] = 1
        weights = np.zeros(samples.shape[:2])
        for index, stops in enumerate(visit_stops):
            samples[index, : len(stops)] = stops
            yaws = compute_yaw(stops)
            frontal = np.flatnonzero(np.abs(yaws) <= MAX_SIDE_ANGLE_DEG)
            # Cameras are mounted to see faces, so a profile is less likely to face the door.
            weights[index, frontal] = np.cos(np.radians(yaws[frontal]))
            weights[index, frontal[:-1]] *= _EARLIER_STOP_WEIGHT
        samples[..., NOSE] = normalize_noses(samples[..., NOSE])
        sizes = samples[..., SIZE]
        large = np.percentile(sizes[weights > 0], _NEAR_PERCENTILE) if weights.any() else 1
        nearness = np.minimum(1, sizes / (_NEAR_SIZE_FRACTION * large)) ** _NEARNESS_EXPONENT
        return cls(samples, weights * nearness, nearness.max(axis=1))


class DoorDirection(NamedTuple):
    """The fitted mixture, with each visit represented by its most likely stop."""

    lens: Lens | None
    front: Floats
    """The unit nose vector of a head that faces the door, at the center of the frame."""
    log_likelihood: float
    samples: Floats
    residuals: Floats
    """(visits, 2): each visit's yaw and pitch relative to `front`, in degrees."""
    facing: Floats
    """The probability that each visitor faced the door."""
    other: Floats
    """The probability that each one neither faced the door nor looked down toward it."""

    @property
    def visit_count(self) -> int:
        """The number of visitors who faced the door."""
        return int((self.facing > 0.5).sum())


def fit_door_direction(stops: Stops, lens: Lens | None) -> DoorDirection:
    """Maximize the likelihood by expectation-maximization. Some stop must have a weight."""
    noses = compute_axis_noses(stops.samples, lens)
    # A sample of the stops, weighted without replacement.
    keys = stops.weights / np.random.default_rng(0).exponential(size=stops.weights.shape)
    seeds = np.argsort(-keys, axis=None)[: min(_MAX_SEEDS, np.count_nonzero(keys))]
    fronts = noses.reshape(-1, 3)[seeds]
    phone_fractions = np.full(len(fronts), _PHONE_FRACTION)
    for _ in range(_EM_ITERATIONS):
        _, ratios = _evaluate_mixture(fronts, phone_fractions, noses, stops.weights)
        totals = ratios.sum(axis=0)
        maxima = totals.max(axis=2, keepdims=True)
        best = np.argsort(-np.log(maxima).sum(axis=(1, 2)))[:_REFINED_SEEDS]
        # A visit has one vote, which goes to its most likely stop.
        facing, phone, _ = (ratios / totals * (totals == maxima))[:, best]
        fronts = np.einsum("fvs,vsk->fk", facing, noses) + _TINY * fronts[best]
        fronts /= np.linalg.norm(fronts, axis=1, keepdims=True)
        phone_counts = phone.sum(axis=(1, 2)) + _PHONE_FRACTION * _PHONE_PRIOR_VISITS
        phone_fractions = phone_counts / ((facing + phone).sum(axis=(1, 2)) + _PHONE_PRIOR_VISITS)
    residuals, ratios = _evaluate_mixture(fronts[:1], phone_fractions[:1], noses, stops.weights)
    # Where no stop is explained, the totals tie, and the one with the largest weight is chosen.
    totals = ratios[:, 0].sum(axis=0)
    chosen = np.arange(len(noses)), (totals + _TINY * stops.weights).argmax(axis=1)
    facing, _, other = (ratio[chosen] / totals[chosen] for ratio in ratios[:, 0])
    log_likelihood = float(np.log(totals[chosen]).sum())
    return DoorDirection(
        lens, fronts[0], log_likelihood, stops.samples[chosen], residuals[0][chosen], facing, other
    )


def compute_required_count(stops: Stops, direction: DoorDirection) -> int:
    """Return how many visitors must face the door, given those who faced elsewhere.

    They must outnumber the largest rival group by its sampling error, and half of all the others.
    """
    avoids_camera = stops.samples[..., 0] < math.cos(math.radians(_CAMERA_CONE_DEG))
    is_other = (direction.other > 0.5)[:, None] & avoids_camera
    shows_profile = abs(compute_yaw(direction.front)) > _PROFILE_YAW_DEG
    minimum = _MIN_PROFILE_VISITS if shows_profile else MIN_VISITS
    weights, rival_count = stops.weights * is_other, 0.0
    if weights.any():
        rival = fit_door_direction(stops._replace(weights=weights), direction.lens)
        rival_count = float(weights.max(axis=1)[rival.facing > 0.5].sum())
    other_count = float(stops.nearness[is_other.any(axis=1)].sum())
    return math.ceil(max(minimum, rival_count + math.sqrt(rival_count), other_count / 2))


def _evaluate_mixture(
    fronts: Floats, phone_fractions: Floats, noses: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """For each front and stop: the residuals, and the likelihoods of facing, phone and other."""
    # Roll is taken as 0 here: it only rotates the residuals about `front`.
    toward, _, rise = fronts.T
    ups = np.column_stack([-rise, np.zeros(len(fronts)), toward]) / np.hypot(toward, rise)[:, None]
    axes = np.stack([fronts, np.cross(ups, fronts), ups])
    ahead, right, up = (axes @ noses.reshape(-1, 3).T).reshape(3, len(fronts), *weights.shape)
    yaw, pitch = np.degrees(np.arctan2(right, ahead)), np.degrees(np.arcsin(up.clip(-1, 1)))
    priors, fractions = (1 - _OTHER_FRACTION) * weights, phone_fractions[:, None, None]
    ratios = np.empty((3, *yaw.shape))  # relative to `_OTHER_DENSITY`
    ratios[0] = (1 - fractions) * _compute_density(yaw, pitch, FACING_SIGMAS_DEG)
    ratios[1] = fractions * _compute_density(yaw, pitch - _PHONE_PITCH_DEG, _PHONE_SIGMAS_DEG)
    ratios[:2] *= priors / _OTHER_DENSITY
    ratios[2] = 1 - priors.max(axis=1, keepdims=True)
    return np.stack([yaw, pitch], axis=-1), ratios


def _compute_density(yaw: Floats, pitch: Floats, sigmas: tuple[float, float]) -> Floats:
    exponent = (yaw / sigmas[0]) ** 2 + (pitch / sigmas[1]) ** 2
    return np.asarray(np.exp(-exponent / 2) / (math.tau * math.prod(sigmas)))
