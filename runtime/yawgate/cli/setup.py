"""yawgate setup"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ..config import Section
from ..extras import import_extra
from .settings import get_flag_values, with_settings
from .shell import stop_on_signals


@with_settings(Section.SOURCE, Section.CAPTURE, Section.TRACKING)
def setup(
    context: typer.Context,
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="door.toml",
            help="What Save writes. If it exists, it is loaded first.",
        ),
    ],
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen; 0.0.0.0 lets a phone in.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 0,
    idle: Annotated[
        int,
        Option(min=1, max=10**6, metavar="SECONDS", help="Stop after this long without a viewer."),
    ] = 600,
) -> None:
    """Aim, calibrate and try a door from a phone's browser."""
    stop = stop_on_signals()
    for module in ("flask", "ifaddr", "segno", "tomlkit", "waitress"):
        import_extra(module, "setup", "the setup page")
    from ..setup.runner import run_setup

    run_setup(output, get_flag_values(context), (host, port), idle, stop)
