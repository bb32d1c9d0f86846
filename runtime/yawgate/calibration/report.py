"""Formats a calibration's report as text, and plots its ellipse."""

from typing import Any

from ..ellipse.fit import Ellipse
from ..ellipse.plot import plot_ellipse
from ..geometry import Floats
from ..io.files import PathLike
from ..io.images import save_image

_ANGLE_LABELS = {
    "side_angle": "Side angle",
    "tilt": "Tilt",
    "tilt_from_pitch": "  by the pitch",
    "tilt_from_ellipse": "  by the ellipse",
    "roll": "Roll",
    "fov": "Field of view",
}


def format_report(report: dict[str, Any]) -> list[str]:
    """Return the lines that `yawgate calibrate` prints for a calibration's `report`."""
    lines = []
    for name, label in _ANGLE_LABELS.items():
        if angle := report.get(name):
            number = "{:.1f}" if name == "fov" else "{:+.1f}"
            degrees, *bounds = map(number.format, [angle["degrees"], *(angle["interval"] or ())])
            interval = " (90%: {} to {})".format(*bounds) if bounds else ""
            lines.append(f"{label:<17}{degrees:>6} degrees{interval}")
    if "turn_seen" in report:
        lines.append(f"{'Turn seen':<17}{report['turn_seen']:6} degrees")
    if "visitors" in report:
        lines.append(f"{'Visitors':<17}{report['visitors']:6} stood facing the door")
    if report.get("conflict"):
        advice = "Record more visitors" if "visitors" in report else "Repeat with a level head"
        lines.append(f"The pitch and the ellipse disagree, so the intervals are wide. {advice}.")
    return lines


def save_plot(
    path: PathLike, report: dict[str, Any], points: Floats, ellipse: Ellipse | None
) -> None:
    """Write an image of the `points` (n, 2) and their fit. Raises InputError if it cannot."""
    caption = ["The nose from above, with the camera to the right", *format_report(report)[:2]]
    save_image(plot_ellipse(points, ellipse, "\n".join(caption)), path)
