"""Hu, Huang and Ranganath's labels, from a turn's Isomap embedding (Lin et al., section 2.1)."""

import warnings
from contextlib import suppress

import numpy as np
from sklearn.manifold import Isomap

from yawgate import EllipseError, InputError, fit_ellipse
from yawgate.geometry import Floats, wrap_angle

from ..data.tables import Turn
from .config import EllipseMethod

_MIN_FRAMES = 24
"""With steps over 15°, a frame's nearest neighbours are no longer the next frames."""
_NEIGHBOR_FRACTIONS = 0.04, 0.025, 0.06, 0.015, 0.1
"""Of a turn's frames, likeliest first. Too few leave the loop open, and too many cut across it."""
_OFF_CENTER_COST = 0.25
"""In radii, for each radius that the points' mean lies off center. Uneven turns cause some."""
_ACCEPTED_COST = 0.08
"""In radii of scatter. No other fraction would do much better, so the search stops."""


def compute_embedding_yaws(turn: Turn, vectors: Floats, method: EllipseMethod) -> Floats:
    """Return each frame's yaw, using only the turn's direction and that it starts at the front."""
    if len(vectors) < _MIN_FRAMES:
        raise turn.row.make_error(
            f"{len(vectors)} frames with a head; Hu's method needs {_MIN_FRAMES}"
        )
    with turn.attribute_errors():
        radians = _embed_on_circle(vectors.astype(float), method)
    # Rotate the front frame to 0, and reverse the circle if it runs against the person's turn.
    angles = np.degrees(radians - radians[0])
    is_forward = np.sin(np.radians(angles)) @ np.sin(np.linspace(0, 2 * np.pi, len(angles))) > 0
    yaws: Floats = wrap_angle(angles * (turn.direction if is_forward else -turn.direction))
    return yaws


def _embed_on_circle(vectors: Floats, method: EllipseMethod) -> Floats:
    """Return each frame's angle on the ellipse of its roundest embedding, in radians."""
    attempts = []
    for fraction in _NEIGHBOR_FRACTIONS:
        isomap = Isomap(n_neighbors=max(3, round(fraction * len(vectors))), eigen_solver="dense")
        with warnings.catch_warnings(), suppress(EllipseError):
            warnings.simplefilter("ignore")  # Isomap connects a disconnected graph by itself
            points = isomap.fit_transform(vectors)
            fit = fit_ellipse(points, method, intervals=False, keep_strays=True)
            z = (points @ [1, 1j] - complex(*fit.center)) * np.exp(-1j * np.radians(fit.angle))
            z = z.real / fit.major + 1j * z.imag / fit.minor
            attempts.append((np.std(np.abs(z)) + _OFF_CENTER_COST * abs(z.mean()), np.angle(z)))
            if attempts[-1][0] < _ACCEPTED_COST:
                break
    if not attempts:
        raise InputError("its frames do not embed as a loop; it needs one whole turn")
    angles: Floats = min(attempts, key=lambda attempt: attempt[0])[1]
    return angles
