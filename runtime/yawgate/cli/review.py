"""yawgate review"""

from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..config import Section
from ..extras import import_extra
from .settings import ConfigFile, get_flag_values, load_config, with_settings
from .shell import Json, print_json, stop_on_signals


def _parse_start(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.strip()).astimezone()
    except (ValueError, OverflowError):
        raise typer.BadParameter("give a date and time, such as '2027-01-31 08:30:00'") from None


@with_settings(Section.TRACKING, Section.GATE, Section.SNAPSHOTS)
def review(
    context: typer.Context,
    paths: Annotated[
        list[Path], Argument(metavar="PATH...", help="Recordings, or directories of them.")
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="report.html", help="Write the report.")
    ] = None,
    config_path: ConfigFile = None,
    start: Annotated[
        datetime | None,
        Option(
            parser=_parse_start,
            metavar="TIME",
            help="When the first recording began, in ISO 8601; by default, its creation_time.",
        ),
    ] = None,
    name: Annotated[str | None, Option(help="The door's name, for the report's title.")] = None,
    as_json: Json = False,
    as_csv: Annotated[bool, Option("--csv", help="Print the visits as CSV on stdout.")] = False,
) -> None:
    """Report whom a door missed in recordings, and why."""
    if as_json and as_csv:
        raise typer.BadParameter("give --json or --csv, not both")
    if not (output or as_json or as_csv):
        raise typer.BadParameter("give -o report.html, --json or --csv")
    stop = stop_on_signals()
    import_extra("jinja2", "review", "yawgate review")
    from ..review.records import print_csv
    from ..review.runner import review_recordings

    config = load_config(context, config_path)
    # The file's save-best is the running door's directory, where old images would be evicted.
    save_best = get_flag_values(context).get("save_best")
    config = replace(config, name=name or config.name, save_best=save_best)
    rows = review_recordings(paths, config, output, start, stop)
    if as_csv:
        print_csv(rows)
    elif as_json:
        for row in rows:
            print_json(row)
