"""yawgate watch"""

from typing import Annotated

import typer

from ..config import ConfigError, Section
from ..errors import InputError
from .settings import ConfigFile, format_flag, load_config, with_settings
from .shell import stop_on_signals


@with_settings(
    Section.SOURCE,
    Section.CAPTURE,
    Section.TRACKING,
    Section.GATE,
    Section.SNAPSHOTS,
    Section.SERVICE,
)
def watch(
    context: typer.Context,
    config_file: ConfigFile = None,
    check: Annotated[
        bool,
        typer.Option("--check", help="Validate the settings, model and calibration, and exit."),
    ] = False,
) -> None:
    """Track visitors, live or in a file, and report who faces the door."""
    stop = stop_on_signals()
    from ..service.runner import check_config, run_service

    if not check:
        return run_service(load_config(context, config_file), stop=stop)
    try:
        check_config(config := load_config(context, config_file))
    except ConfigError as error:  # the check's result, status 1, and not wrong usage
        raise InputError(f"{format_flag(error.name)}: {error.reason}") from error
    if not config.json:
        print("The configuration is valid.")
