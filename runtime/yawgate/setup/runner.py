"""Runs the setup page: the server on background threads, and the pipeline on this one."""

import logging
import os
import sys
import threading
import time
from functools import partial
from pathlib import Path
from socket import socket
from typing import Any

import segno

from ..errors import InputError
from ..log import escape_control_characters
from ..service.factory import create_source_config
from ..sources.factory import open_source
from .actions import SetupActions
from .address import is_loopback, list_origins, open_listener
from .config_file import ConfigFile
from .playback import PlaybackSource
from .server import SetupServer
from .session import SetupSession

logger = logging.getLogger(__name__)


def run_setup(
    path: Path,
    flags: dict[str, Any],
    address: tuple[str, int],
    idle_timeout_s: float,
    stop: threading.Event,
) -> None:
    """Serve the page until Finish, `stop`, or `idle_timeout_s` seconds without a request.

    Args:
        path: The door.toml to load, if it exists, and to save.
        flags: Settings from the command line, by `DoorConfig` field.
        address: The host and port to listen on.

    Raises:
        YawgateError: A setting is invalid, the address is in use, or the source cannot be read.
    """
    file = ConfigFile(path, flags)
    source_config = create_source_config(file.initial_draft.config)
    reopen = partial(open_source, source_config, announce=False)
    source = reopen()
    if not source.live:
        is_file = os.path.isfile(source_config.location)
        source = PlaybackSource(source, reopen if is_file else None, stop)
    session = SetupSession(source, file.initial_draft, file.estimator, stop)
    server = SetupServer(SetupActions(session, file, stop.set))
    with server.serve(listener := open_listener(*address)):
        _print_addresses(listener, server.token)
        watchdog = partial(_stop_when_idle, server, idle_timeout_s, stop)
        threading.Thread(target=watchdog, daemon=True).start()
        _run_pipeline(session, stop)

    if file.is_saved(session.draft):
        command, note = file.start_command
        for line in filter(None, (f"Wrote {path}. Start the door with: {command}", note)):
            print(escape_control_characters(line))
    elif session.draft != file.initial_draft:
        logger.warning("the last changes were not saved")


def _run_pipeline(session: SetupSession, stop: threading.Event) -> None:
    cause = "the source has ended"
    try:
        with session.dispatcher:
            session.pipeline.run(stop)
    except InputError as error:
        if not session.frame_size:
            raise
        logger.error("%s", error, exc_info=True)
        cause = str(error)
    with session.lock:
        session.mark_source_lost(cause)
    stop.wait()  # the installer's work can still be saved


def _stop_when_idle(server: SetupServer, timeout_s: float, stop: threading.Event) -> None:
    while (remaining := server.last_request_time + timeout_s - time.monotonic()) > 0:
        if stop.wait(remaining):
            return
    logger.warning("stopped after %g s without a viewer", timeout_s)
    stop.set()


def _print_addresses(listener: socket, token: str) -> None:
    first, *others = (f"{origin}/{token}/" for origin in list_origins(listener))
    print(f"Open {first}", *(f"  or {other}" for other in others), sep="\n")
    segno.make_qr(first).terminal(compact=sys.stdout.encoding.lower() == "utf-8", border=2)
    if is_loopback(listener):
        print("Only this machine can open it. For a phone, run again with --host 0.0.0.0.")
    else:
        print("Anyone on this network who has the address sees the camera. Ctrl-C stops it.")
    sys.stdout.flush()
