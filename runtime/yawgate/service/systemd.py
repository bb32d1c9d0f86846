"""Tells systemd that the service is ready and alive, by the sd_notify protocol."""

import os
import socket
from contextlib import suppress

from ..sinks.base import DoorEvent, EventSink, Subscription
from ..sources.base import Source

SOCKET_VARIABLE = "NOTIFY_SOCKET"


class SystemdSink(EventSink):
    """It runs inline, so the watchdog expires if the frame loop hangs."""

    subscription = Subscription(frozenset({"state"}), inline=True)

    def __init__(self, source: Source) -> None:
        address = os.environ[SOCKET_VARIABLE]
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._source = source

    def open(self) -> None:
        self._notify("READY=1")

    def handle_event(self, event: DoorEvent) -> None:
        if not self._source.stuck:
            self._notify("WATCHDOG=1")

    def close(self) -> None:
        self._notify("STOPPING=1")

    def _notify(self, message: str) -> None:
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as connection:
            connection.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)
