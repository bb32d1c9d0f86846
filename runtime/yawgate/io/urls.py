"""Parses URLs. No error message quotes one, since it may hold a password."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from ..errors import InputError

_URL = re.compile(r"([A-Za-z][\w+]+)://([^/?#]*)(.*)", re.DOTALL)
_NUMERIC_HOST = re.compile(r"(.*@)?(\d+(\.\d+){3}|\[[\da-fA-F:]+\]|localhost)(:\d+)?")
_MISTYPED = re.compile(r".*:.*@|.*\?.*=|\s*(rtsp|rtmp|http)s?[:;/\\]", re.DOTALL | re.IGNORECASE)
_LISTENING_SCHEMES = "tcp", "udp"
"""These may omit the host, as in udp://:5000, to receive on every interface."""
_ESCAPING_ADVICE = "in a password, write # as %23, / as %2F, ? as %3F and @ as %40"


@dataclass(frozen=True)
class Url:
    """A validated URL. Its `repr` omits every part that may hold a credential.

    Attributes:
        scheme: In lower case.
        host: In lower case, and without brackets if it is an IPv6 address.
        port: The explicit port, or the scheme's default.
        origin: `scheme://host[:port]`, which is safe to print.
        username: Percent-decoded.
        password: Percent-decoded.
        target: The path and the query, as written.
        text: The whole URL.
    """

    scheme: str
    host: str
    port: int
    origin: str
    username: str | None = field(repr=False)
    password: str | None = field(repr=False)
    target: str = field(repr=False)
    text: str = field(repr=False)


def parse_url(text: str, default_ports: Mapping[str, int]) -> Url:
    """Parse `text`, whose scheme must be a key of `default_ports`.

    Raises:
        InputError: The URL is malformed. The message quotes no part of it.
    """
    match = _URL.match(text)
    if not match or match[1].lower() not in default_ports:
        raise InputError(f"the URL must start with one of {', '.join(default_ports)}, then ://")
    scheme, authority, rest = match[1].lower(), match[2], match[3]
    # An unescaped delimiter would make half a password the host, and send it the other half.
    may_be_split = ":" in authority or re.search(":.*@", rest)
    if "@" in rest and may_be_split and not _NUMERIC_HOST.fullmatch(authority):
        raise InputError(f"the URL's password seems to contain a delimiter; {_ESCAPING_ADVICE}")
    text = f"{scheme}://{authority}{rest}"
    try:
        parts = urlsplit(text)
        host, port = parts.hostname or "", parts.port or default_ports[scheme]
        host.encode("idna")
        if " " in host or not host.isprintable() or not (host or scheme in _LISTENING_SCHEMES):
            raise ValueError
    except ValueError:
        raise InputError(f"the URL's host or port is invalid; {_ESCAPING_ADVICE}") from None
    username, password = (value and unquote(value) for value in (parts.username, parts.password))
    origin = f"{scheme}://{authority.rpartition('@')[2]}"
    return Url(scheme, host, port, origin, username, password, rest.partition("#")[0], text)


def is_url_like(text: str) -> bool:
    """Return whether `text` is a URL, or a mistyped one that may hold a password."""
    return bool(_URL.match(text) or _MISTYPED.match(text))


def may_contain_secret(text: str) -> bool:
    """Return whether `text` is a URL with a user, a path or a query. Each can hold a token."""
    return is_url_like(text) and not re.fullmatch(r"\w+://[^/?#@]*/?", text)
