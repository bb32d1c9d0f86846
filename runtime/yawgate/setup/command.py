"""Builds the shell command that starts the saved door."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from ..io.urls import is_url_like, may_contain_secret


class StartCommand(NamedTuple):
    command: str
    note: str | None
    """What the user must fill in, if anything."""


def build_start_command(path: Path, saved_source: str | None, source: str | None) -> StartCommand:
    """Return a command that runs the door in any directory, from the shell that ran `setup`.

    Args:
        path: The door.toml.
        saved_source: The source in that file.
        source: The source that the page shows.
    """
    command = shlex.join([*_find_program(), "watch", "--config", os.path.abspath(path)])
    source, note, environment_source = source or "", None, os.environ.get("YAWGATE_SOURCE")
    if environment_source and environment_source != source:
        command = f"env -u YAWGATE_SOURCE {command}"  # it would override the file
    elif may_contain_secret(source) and source != saved_source:
        command = f"YAWGATE_SOURCE='CAMERA-URL' {command}"
        note = "Replace CAMERA-URL. It may hold a password, so it is neither saved nor shown."
    elif environment_source or not saved_source:
        location = source if source == "-" or is_url_like(source) else os.path.abspath(source)
        command = f"YAWGATE_SOURCE={shlex.quote(location)} {command}"
    if source == "-":
        command = f"CAMERA-COMMAND | {command}"
        note = "Replace CAMERA-COMMAND with the command that sends the frames now."
    return StartCommand(command, note)


def _find_program() -> list[str]:
    """A virtual environment's `yawgate` is often not on PATH."""
    script, on_path = Path(sys.argv[0]), shutil.which("yawgate")
    if script.stem != "yawgate" or not script.is_file():
        return [sys.executable, "-m", "yawgate"]
    return ["yawgate" if on_path and script.samefile(on_path) else os.path.abspath(script)]
