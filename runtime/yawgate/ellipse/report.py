"""Fits the points of a file, and formats the result."""

import logging
from typing import NamedTuple

from ..errors import EllipseError
from ..geometry import Floats
from ..io.files import PathLike
from .fit import PARAMETER_NAMES, Ellipse, Method, fit_ellipse
from .points import read_points

logger = logging.getLogger(__name__)

_MAX_LISTED_ROWS = 12
"""Outliers that fit in one line. The JSON output has all of them."""


class FileFit(NamedTuple):
    """A file's points (n, 2), their ellipse, and the rows of the outliers."""

    points: Floats
    ellipse: Ellipse
    outlier_rows: list[int]


def fit_point_file(path: PathLike, method: Method, keep_strays: bool) -> FileFit:
    """Fit a point file, and log the rows that were excluded. Raises InputError or EllipseError."""
    points, rows, total_row = read_points(path)
    try:
        ellipse = fit_ellipse(points, method, keep_strays=keep_strays)
    except EllipseError as error:
        raise EllipseError(f"{path}: {error}") from error
    if total_row:
        logger.warning("%s: left out row %d, which holds the totals of the others", path, total_row)
    if outlier_rows := [rows[index] for index in ellipse.strays]:
        listed = _format_rows(outlier_rows)
        logger.warning("%s: left out %s, far off the rest; see --keep-strays", path, listed)
    return FileFit(points, ellipse, outlier_rows)


def format_ellipse(ellipse: Ellipse) -> list[str]:
    """Return a line for each parameter, with its interval."""
    values = *ellipse.center, ellipse.major, ellipse.minor, ellipse.angle
    intervals, lines = ellipse.intervals, []
    for name, value in zip(PARAMETER_NAMES, values, strict=True):
        bounds = " (90%: {:.7g} to {:.7g})".format(*intervals[name]) if intervals else ""
        lines.append(f"{name:<9}{value:12.7g}{bounds}")
    if ellipse.poorly_determined:
        lines.append("These points determine the ellipse poorly; a longer arc would help most.")
    return lines


def save_plot(path: PathLike, fit: FileFit) -> None:
    """Write an image of the fit. Raises InputError if it cannot."""
    # Imported here, since only a plot needs Pillow.
    from ..io.images import save_image
    from .plot import plot_ellipse

    caption = "\n".join(" ".join(line.split()) for line in format_ellipse(fit.ellipse)[2:])
    save_image(plot_ellipse(fit.points, fit.ellipse, caption), path)


def _format_rows(rows: list[int]) -> str:
    listed = ", ".join(map(str, rows[:_MAX_LISTED_ROWS]))
    more = f" and {len(rows) - _MAX_LISTED_ROWS} more" if len(rows) > _MAX_LISTED_ROWS else ""
    return f"{'rows' if len(rows) > 1 else 'row'} {listed}{more}"
