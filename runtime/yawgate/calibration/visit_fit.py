"""Estimates the camera's extrinsics from visits: the stops, and the arcs pooled into one turn."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..geometry import Floats, compute_yaw
from .angle import SIGMAS_90
from .door_direction import FACING_SIGMAS_DEG, MIN_VISITS, Stops, compute_required_count
from .elongation import fit_sector_ellipse, is_usable, measure_elongation
from .extrinsics import Measurements
from .lens import Lens
from .lens_search import select_lens
from .pitch_plane import GAIN_SIGMA, PitchPlane, fit_pitch_plane
from .samples import POSITION, SPREAD, compute_axis_noses
from .sectors import Sectors, get_sector
from .up_vector import estimate_up_vector
from .visit_recorder import VisitSamples

_ARC_RADIUS, _LENS_ARC_RADIUS = 0.25, 0.6
"""In half widths of the frame. Further from where visitors face the door, the line of sight
differs, or its correction is uncertain, so the arcs are not used."""
_MIN_SECTORS = 8
"""On a shorter pooled arc, a tilt and a bowed head look the same."""
_MAX_LEVEL_PITCH_DEG = 15.0
"""A person whose head is further from level is reading a phone, and their arc is not used."""
_MAX_STOP_BOW_DEG = 12.0
"""If the stops are significantly further than this below the arcs, all were looking at phones."""
_SYSTEMATIC_ARC_ERROR = 0.4
"""Of one person's error in a sector: the part that is common to all visitors."""
_SYSTEMATIC_YAW_SIGMA_DEG, _SYSTEMATIC_PITCH_SIGMA_DEG = 1.2, 1.5
"""The error in the mean pose at a door that more visitors do not reduce."""
_SHARED_SIGMA_DEG = 1.0
"""People bow slightly as they walk, which biases both measurements of the tilt."""
_PRIOR_VISITS = 3
"""The weight of `FACING_SIGMAS_DEG` against the visitors' own scatter."""
_PRIOR_PLANE = PitchPlane(np.zeros(2), np.diag([10.0, math.radians(8)]) ** 2)
"""Any tilt, and a roll of several degrees. The stops alone cannot separate the two."""
_RESAMPLE_COUNT = 40
"""Of the visits, for the ellipse: a standard deviation to within an eighth."""


class VisitFit:
    """The door's direction, and whether enough visitors agree on it.

    Args:
        visits: At least one must have a stop in `stops`.
        stops: The visits' weighted stops.
        lens: The lens, if its field of view is known.
    """

    def __init__(self, visits: Sequence[VisitSamples], stops: Stops, lens: Lens | None) -> None:
        self._visits = visits
        self.direction, self.fov, self._front_sigma_deg = select_lens(stops, lens)
        self.required_count = compute_required_count(stops, self.direction)
        self.visit_count = self.direction.visit_count
        if self.visit_count >= MIN_VISITS and self._are_stops_bowed():
            self.visit_count = 0

    def measure(self, pitch_gain: float) -> Measurements:
        """Combine the stops' pitch, the arcs' pitch and the arcs' ellipse."""
        front = self.direction.front
        yaw_sigma, pitch_sigma = self._compute_standard_errors()
        stop_sigma = math.hypot(pitch_sigma, _SYSTEMATIC_PITCH_SIGMA_DEG)
        plane = _PRIOR_PLANE.add_level_nose(front, stop_sigma)
        arcs = [arc for index, arc in self._arcs.items() if self._is_level(index, plane)]
        sectors = _pool_arcs(arcs or [np.append(front, 0)[None]])
        ellipse, refits = None, []
        if len(sectors.noses) >= _MIN_SECTORS:
            plane = plane.add_measurement(_fit_pooled_plane(sectors))
            ellipse = fit_sector_ellipse(sectors)
        if ellipse and is_usable(ellipse):
            resamples = np.random.default_rng(0).choice(len(arcs), (_RESAMPLE_COUNT, len(arcs)))
            pooled = (_pool_arcs([arcs[index] for index in indices]) for indices in resamples)
            refits = [fit for turn in pooled if (fit := fit_sector_ellipse(turn, intervals=False))]
        draws = plane.draw_angles(pitch_gain, GAIN_SIGMA / math.sqrt(self.visit_count))
        elongation = measure_elongation(ellipse, sectors, refits)
        up = estimate_up_vector(
            draws, elongation, math.hypot(_SHARED_SIGMA_DEG, self._front_sigma_deg)
        )
        side_sigma = math.hypot(yaw_sigma, _SYSTEMATIC_YAW_SIGMA_DEG, self._front_sigma_deg)
        return Measurements(sectors, ellipse, up, front, SIGMAS_90 * side_sigma)

    def _compute_standard_errors(self) -> list[float]:
        """Of the mean yaw and pitch of the visitors who faced the door, in degrees."""
        weights, count = self.direction.facing, self.direction.facing.sum()
        squares = weights @ self.direction.residuals**2
        prior_squares = _PRIOR_VISITS * np.square(FACING_SIGMAS_DEG)
        return list(np.sqrt((squares + prior_squares) / (count - 1 + _PRIOR_VISITS) / count))

    @cached_property
    def _arcs(self) -> dict[int, Floats]:
        """By visit index, rows of a nose and its spread: in each sector, the nearest to a stop."""
        lens = self.direction.lens
        stop_positions = self.direction.samples[self.direction.facing > 0.5][:, POSITION]
        arcs = {}
        for index, (_, arc) in enumerate(self._visits):
            distances = np.linalg.norm(arc[:, None, POSITION] - stop_positions, axis=2).min(axis=1)
            near_count = (distances < (_LENS_ARC_RADIUS if lens else _ARC_RADIUS)).sum()
            near = arc[np.argsort(distances)[:near_count]]
            noses = compute_axis_noses(near, lens)
            _, first = np.unique(get_sector(compute_yaw(noses)), return_index=True)
            if len(first):
                arcs[index] = np.column_stack([noses, near[:, SPREAD]])[first]
        return arcs

    def _is_level(self, index: int, plane: PitchPlane) -> bool:
        """Whether the visit's head was level along its arc, and at each of its stops."""
        stops = compute_axis_noses(self._visits[index].stops, self.direction.lens)
        arc_elevation = np.median(_compute_elevations(self._arcs[index][:, :3], plane))
        elevations = np.append(_compute_elevations(stops, plane), arc_elevation)
        return bool(np.abs(elevations).max() <= _MAX_LEVEL_PITCH_DEG)

    def _are_stops_bowed(self) -> bool:
        sectors = _pool_arcs([*self._arcs.values()]) if self._arcs else None
        if sectors is None or len(sectors.noses) < _MIN_SECTORS:
            return False
        plane, front = _fit_pooled_plane(sectors), self.direction.front
        _, variance = plane.predict_rise(front)
        margin = SIGMAS_90 * math.degrees(math.sqrt(variance / (1 + plane.slopes @ plane.slopes)))
        return bool(_compute_elevations(front, plane) < -_MAX_STOP_BOW_DEG - margin)


def _pool_arcs(arcs: Sequence[Floats]) -> Sectors:
    rows = np.vstack(arcs)
    return Sectors.from_samples(rows[:, :3], rows[:, 3])


def _fit_pooled_plane(sectors: Sectors) -> PitchPlane:
    error_scale = np.sqrt(_SYSTEMATIC_ARC_ERROR**2 + 1 / sectors.sample_counts)
    return fit_pitch_plane(sectors, error_scale)


def _compute_elevations(noses: Floats, plane: PitchPlane) -> Floats:
    """Degrees above the plane."""
    up = np.append(-plane.slopes, 1)
    return np.asarray(np.degrees(np.arcsin((noses @ up / np.linalg.norm(up)).clip(-1, 1))))
