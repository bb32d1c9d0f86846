"""Prints events: JSON Lines for programs, or text for people."""

import json
import math
import os
import select
import shutil
import time
from typing import Any

from ..config import DoorConfig
from ..errors import describe_error
from ..log import escape_control_characters
from .base import (
    DEFAULT_EVENTS,
    DoorEvent,
    EventSink,
    FatalSinkError,
    SinkContext,
    SinkError,
    Subscription,
)

_STDOUT = 1
_ERASE_LINE = "\r\x1b[K"
_STATUS_INTERVAL_S = 0.1
"""A terminal's status line could not be read if it changed faster."""


class StdoutSink(EventSink):
    """In a terminal, the text form also keeps a status line with the current heads."""

    def __init__(self, config: DoorConfig, context: SinkContext) -> None:
        self._context, self._as_json = context, config.json
        self._has_status_line = not config.json and not config.frames and os.isatty(_STDOUT)
        self._status_time = -math.inf
        frame_events = {"frame"} if config.frames or self._has_status_line else set()
        self.subscription = Subscription(DEFAULT_EVENTS | frame_events, images=False)

    def handle_event(self, event: DoorEvent) -> None:
        prefix = _ERASE_LINE if self._has_status_line else ""
        if not (self._has_status_line and event.name == "frame"):
            line = json.dumps(event.fields) if self._as_json else _format_event(event.fields)
            self._write(f"{prefix}{line}\n", event.expiry)
        elif (now := self._context.clock.monotonic()) - self._status_time > _STATUS_INTERVAL_S:
            self._status_time = now
            status = f"{event.fields['time']:8.1f} s  {_format_details(event.fields)}"
            status = status[: shutil.get_terminal_size().columns - 1]
            self._write(f"{prefix}{status}\r", event.expiry)  # a log line then overwrites it

    def close(self) -> None:
        if self._has_status_line:
            self._write(_ERASE_LINE, math.inf)

    def _write(self, text: str, expiry: float) -> None:
        data = text.encode(errors="backslashreplace")
        try:
            # Wait for room first: a line cannot be dropped once it is blocked in `write`.
            if self._context.shutdown.wait_for(_wait_until_writable, expiry):
                while data:
                    data = data[os.write(_STDOUT, data) :]
        except BrokenPipeError:
            self._context.shutdown.stop.set()  # the reader has finished, as `head` does
        except OSError as error:
            # A recording's events are the result that was asked for; a live door has other uses.
            error_type = SinkError if self._context.source.live else FatalSinkError
            raise error_type(f"cannot write to stdout: {describe_error(error)}") from error


def _wait_until_writable(timeout_s: float) -> bool:
    return os.name != "posix" or bool(select.select([], [_STDOUT], [], timeout_s)[1])


def _format_event(fields: dict[str, Any]) -> str:
    timestamp = f"{fields['time']:8.1f} s"
    if "unix_time" in fields:
        local_time = time.localtime(fields["unix_time"])
        timestamp = time.strftime("%Y-%m-%d %H:%M:%S", local_time) + timestamp
    details = escape_control_characters(_format_details(fields))
    return f"{timestamp}  {fields['event']:<12} {details}".rstrip()


def _format_details(fields: dict[str, Any]) -> str:
    if "heads" in fields:
        heads = (_format_head(head) + " facing" * head["facing"] for head in fields["heads"])
        return " | ".join(heads) or "nobody"
    if "status" in fields:
        reply = fields.get("error") or json.dumps(fields["body"])
        return f"#{fields['id']}  {fields['status'] or 'failed'}  {reply}"
    if "head" not in fields:
        return str(fields.get("cause", ""))
    details = _format_head(fields["head"])
    if "visit" in fields:
        details += _format_visit(fields["visit"])
    saved_path = fields.get("best", {}).get("path")
    return f"{details}  saved {saved_path}" if saved_path else details


def _format_visit(visit: dict[str, Any]) -> str:
    outcome = "faced" if visit["faced"] else f"never faced, blocked by {visit['blocked_by']}"
    closest = f"closest yaw {visit['closest_yaw']:+.0f}, longest dwell {visit['longest_dwell']:.1f}"
    return f"  after {visit['seconds']:.1f} s: {outcome} ({closest} s)"


def _format_head(head: dict[str, Any]) -> str:
    names = "yaw", "door_yaw", "pitch", "door_pitch"
    angles = (f"{name} {head[name]:+4.0f}" for name in names if head[name] is not None)
    return "  ".join((f"#{head['id']}", *angles))
