"""yawgate calibrate"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import BadParameter, Option

from ..config import Section
from ..log import escape_control_characters
from .settings import ConfigFile, load_config, with_settings
from .shell import Json, print_json, stop_on_signals


@with_settings(Section.CAPTURE, Section.TRACKING)
def calibrate(
    context: typer.Context,
    output: Annotated[Path, Option("--output", "-o", metavar="site.json")],
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE",
            help="A video file, a camera or a URL, as for watch. --from-visits also takes "
            "several recordings, and directories.",
        ),
    ] = None,
    from_visits: Annotated[
        bool, Option("--from-visits", help="Use ordinary visitors in place of a turn.")
    ] = False,
    fov: Annotated[
        float | None,
        Option(metavar="DEGREES", help="The upright image's horizontal field of view."),
    ] = None,
    side_angle: Annotated[
        float | None,
        Option(help="Without a source: degrees from the camera to the door, to image right."),
    ] = None,
    tilt: Annotated[
        float | None, Option(help="Without a source: degrees that the camera looks down.")
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE.png", help="Draw the fit.")] = None,
    config_file: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Measure how the camera is mounted. Face the door for two seconds, then turn on the spot.

    Where nobody can turn, give --from-visits, or give --side-angle and --tilt and no source.
    """
    from ..calibration.calibration import Calibration
    from ..calibration.report import format_report, save_plot
    from ..io.outputs import CALIBRATION, IMAGE, check_output
    from ..service.calibration import record_turn, record_visits

    sources, has_angles = sources or [], (side_angle, tilt) != (None, None)
    if has_angles and (sources or from_visits or plot):
        raise BadParameter("given angles need no source, and leave no fit to --plot.")
    if len(sources) > 1 and not from_visits:
        raise BadParameter("a turn has one source; several need --from-visits.")
    if plot and plot.resolve() == output.resolve():
        raise BadParameter("it would overwrite the calibration.", param_hint="--plot")
    config = load_config(context, config_file)
    config = replace(config, source=sources[0]) if sources else config
    inputs = [*sources, config.source, config.model, config.source_ca, config_file]
    check_output(output, CALIBRATION, inputs)
    if plot:
        check_output(plot, IMAGE, inputs)

    if has_angles:
        calibration = Calibration.from_angles(
            side_angle or 0.0, tilt or 0.0, mirror=config.mirror, rotate=config.rotate, fov=fov
        )
    else:
        stop = stop_on_signals()
        calibrator = (
            record_visits(config, sources, fov, stop)
            if from_visits
            else record_turn(config, fov, stop)
        )
        calibration = calibrator.finish()
    calibration.save(output)
    if as_json:
        print_json({"output": str(output), **calibration.report})
    else:
        print(*format_report(calibration.report), sep="\n")
        name = escape_control_characters(output)
        print(f"Wrote {name}; give it to yawgate watch as --calibration.")
    if plot:
        save_plot(plot, calibration.report, calibrator.points, calibrator.ellipse)
