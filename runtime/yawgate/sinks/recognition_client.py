"""The client of a face recogniser: its form, its credentials, and its replies."""

import json
import re
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from ..config import ConfigError, DoorConfig
from ..log import register_secret
from ..redaction import Redactor
from .base import SinkError
from .http_transport import HttpTransport
from .shutdown import Clock

_MIN_KEY_LENGTH = 6
"""Characters. A shorter header value is not a key, and redacting it would corrupt replies."""


class RecognitionClient:
    """Sends crops to `config.post`.

    Raises:
        ConfigError: The URL, a header or the login is invalid.
    """

    def __init__(self, config: DoorConfig, clock: Clock) -> None:
        assert config.post
        self._transport = HttpTransport(config.post, config.post_ca, clock)
        url = self._transport.url
        if url.username is not None:
            variables = "YAWGATE_POST_HEADER or YAWGATE_FRIGATE_LOGIN"
            raise ConfigError("post", f"put the password in {variables}, not in the URL")
        self.address, self._form_field = f"{url.host}:{url.port}", config.post_field
        target = "/" + url.target.removeprefix("/")
        self._target = quote(target, safe="/?&=%:@+,;!$'()*[]", errors="surrogateescape")
        self._headers = _parse_headers(config.post_header or "")
        # Frigate's login is sent only beside Frigate's endpoint, whatever else is configured.
        self._login = config.frigate_login if "/api/faces/" in self._target else None
        # Not the log's redactor: a camera's password may equal a name in an innocent reply.
        self._redactor = Redactor()
        self._redactor.add_url(config.post)
        for value in self._headers.values():
            self._add_secret(value.split()[-1])  # after a scheme, such as Bearer
        self._add_secret((self._login or "").partition(":")[2])

    def recognize(self, jpeg: bytes, event_json: str, expiry: float) -> tuple[int, Any]:
        """Send a crop, unless the monotonic time `expiry` has passed.

        Returns:
            The status, and the body without our secrets: parsed if it is JSON, or else as text.

        Raises:
            SinkError: There is no complete reply, or the login failed.
        """
        form, content_type = self._transport.urllib3.encode_multipart_formdata(
            {self._form_field: ("visitor.jpg", jpeg, "image/jpeg"), "event": event_json}
        )
        headers = {"Content-Type": content_type}
        reply = self._transport.post(self._target, form, headers | self._headers, expiry)
        if self._login and reply.status == HTTPStatus.UNAUTHORIZED:
            self._log_in(self._login, expiry)
            reply = self._transport.post(self._target, form, headers | self._headers, expiry)
        return reply.status, self._parse_body(reply.body.decode("utf-8-sig", "replace"))

    def _log_in(self, login: str, expiry: float) -> None:
        """Get a session cookie from Frigate's authenticated port. It lasts for a day."""
        user, _, password = login.partition(":")
        body = json.dumps({"user": user, "password": password}).encode()
        target = self._target.partition("/api/faces/")[0] + "/api/login"
        reply = self._transport.post(target, body, {"Content-Type": "application/json"}, expiry)
        if reply.status != HTTPStatus.OK or not reply.cookies:
            raise SinkError(f"its login answers {reply.status}; check YAWGATE_FRIGATE_LOGIN")
        self._headers["Cookie"] = "; ".join(reply.cookies)
        for cookie in reply.cookies:
            self._add_secret(cookie.partition("=")[2])

    def _add_secret(self, secret: str) -> None:
        if len(secret) >= _MIN_KEY_LENGTH:
            self._redactor.add_secret(secret)
            register_secret(secret)

    def _parse_body(self, text: str) -> Any:
        """Servers quote a key or a URL that they reject, with any of JSON's escapes."""
        with suppress(ValueError, RecursionError):
            # As deep as it will be in an event, and without the numbers that JSON forbids.
            text = json.dumps([[json.loads(text)]], allow_nan=False)[2:-2]
            return json.loads(self._redactor.redact(text))
        return self._redactor.redact(text)


def _parse_headers(text: str) -> dict[str, str]:
    headers = {}
    for line in filter(str.strip, text.splitlines()):
        if not (header := re.fullmatch(r"([\w-]+) *: *([ -~]+)", line.strip(), re.ASCII)):
            raise ConfigError("post_header", "it must be NAME: VALUE, such as x-api-key: 1234")
        headers[header[1]] = header[2]
    return headers
