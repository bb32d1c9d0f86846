"""One HTTP request to one server, with a limit on its whole duration and on the reply's size."""

import socket
import threading
from base64 import b64encode
from contextlib import closing, suppress
from http.client import HTTPException
from pathlib import Path
from typing import Any, NamedTuple

from .. import __version__
from ..errors import describe_error
from ..extras import import_extra
from .base import EVENT_LIFETIME_S, SinkError
from .endpoint import parse_endpoint
from .shutdown import Clock

REQUEST_TIMEOUT_S = 5.0
"""For the whole exchange. A name that comes later may be of someone who has gone."""
MAX_REPLY_BYTES = 64_000
"""Room for a face's embedding. A reply is published as an event, and must stay the size of one."""


class Reply(NamedTuple):
    status: int
    cookies: list[str]
    """Each as NAME=VALUE."""
    body: bytes


class HttpTransport:
    """It follows no redirect and uses no proxy, so a face goes only to the server of `url`.

    If `ca_file` holds the server's own certificate, that identifies the server, whatever host
    name is in it.

    Raises:
        ConfigError: `url` or `ca_file` is invalid.
    """

    def __init__(self, url: str, ca_file: Path | None, clock: Clock) -> None:
        ports = {"http": 80, "https": 443}
        self.url, self._tls_context = parse_endpoint("post", url, ports, ca_file)
        self.urllib3, self._clock = import_extra("urllib3", "http", "--post"), clock
        self._pinned_certificates = b"".join(ca_file.read_bytes().split()) if ca_file else b""

    def post(self, target: str, body: bytes, headers: dict[str, str], expiry: float) -> Reply:
        """Send `body`, unless the monotonic time `expiry` passes before there is a connection.

        Raises:
            SinkError: There is no complete reply.
        """
        self._check_expiry(expiry)
        deadline = self._clock.monotonic() + REQUEST_TIMEOUT_S
        try:
            with closing(self._create_connection()) as connection:
                connection.connect()
                self._verify_host_name(connection.sock)
                self._check_expiry(expiry)
                # A socket's timeout is for each read, so a slow stream of bytes would defeat it.
                remaining_s = deadline - self._clock.monotonic()
                timer = threading.Timer(remaining_s, _abort_socket, [connection.sock])
                timer.daemon = True
                timer.start()
                try:
                    return _exchange_messages(connection, target, body, headers)
                finally:
                    timer.cancel()
                    if self._clock.monotonic() >= deadline:
                        raise TimeoutError
        except (OSError, ValueError, HTTPException, self.urllib3.exceptions.HTTPError) as error:
            raise SinkError(_describe_failure(error)) from error

    def _create_connection(self) -> Any:
        connections, address = self.urllib3.connection, (self.url.host, self.url.port)
        if not self._tls_context:
            return connections.HTTPConnection(*address, timeout=REQUEST_TIMEOUT_S)
        return connections.HTTPSConnection(
            *address,
            timeout=REQUEST_TIMEOUT_S,
            ssl_context=self._tls_context,
            assert_hostname=False if self._pinned_certificates else None,
        )

    def _verify_host_name(self, connection: Any) -> None:
        """With a `ca_file`, the handshake has verified the chain but not the name."""
        pinned = self._pinned_certificates
        if pinned and b64encode(connection.getpeercert(binary_form=True)) not in pinned:
            matching = self.urllib3.util.ssl_match_hostname
            try:
                matching.match_hostname(connection.getpeercert(), self.url.host, True)
            except matching.CertificateError as error:
                raise SinkError(f"its certificate is not valid for {self.url.host}") from error

    def _check_expiry(self, expiry: float) -> None:
        if self._clock.monotonic() > expiry:
            raise SinkError(f"the crop had waited {EVENT_LIFETIME_S:g} s, and was not sent")


def _exchange_messages(connection: Any, target: str, body: bytes, headers: dict[str, str]) -> Reply:
    headers = {"User-Agent": f"yawgate/{__version__}"} | headers
    connection.request("POST", target, body, headers, preload_content=False)
    with connection.getresponse() as response:
        content = response.read(MAX_REPLY_BYTES + 1)
        if len(content) > MAX_REPLY_BYTES:
            raise SinkError(f"the reply is over {MAX_REPLY_BYTES // 1000} kB")
        response.read(1)  # raises if the reply is shorter than its Content-Length
    cookies = [cookie.partition(";")[0] for cookie in response.headers.getlist("Set-Cookie")]
    return Reply(response.status, cookies, content)


def _abort_socket(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _describe_failure(error: BaseException) -> str:
    cause = error.__cause__ if isinstance(error.__cause__, OSError) else error
    if isinstance(cause, TimeoutError):
        return f"no reply within {REQUEST_TIMEOUT_S:g} s"
    if isinstance(cause, OSError):
        return describe_error(cause)
    return "the reply is truncated, or is not HTTP"  # the exception's text would quote the reply
