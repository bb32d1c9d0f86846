"""The server of a network sink: its URL, and how its certificate is verified."""

import ssl
from pathlib import Path

from ..config import ConfigError
from ..errors import InputError
from ..io.tls import create_tls_context
from ..io.urls import Url, parse_url


def parse_endpoint(
    setting: str, text: str, default_ports: dict[str, int], ca_file: Path | None
) -> tuple[Url, ssl.SSLContext | None]:
    """Return the URL, and a TLS context if it needs one. Raises ConfigError for `setting`."""
    try:
        url = parse_url(text, default_ports)
        if url.scheme.endswith("s"):
            return url, create_tls_context(ca_file)
    except InputError as error:
        raise ConfigError(setting, str(error)) from error
    if ca_file:
        raise ConfigError(setting, f"a CA certificate needs a URL that starts {url.scheme}s://")
    return url, None
