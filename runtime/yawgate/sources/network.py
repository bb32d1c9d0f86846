"""Network cameras: video streams, and snapshot URLs that are polled."""

import errno
import math
import os
import re
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from ..errors import InputError
from ..extras import import_extra
from ..io.demuxer import Demuxer, open_demuxer
from ..io.tls import create_tls_context
from ..io.urls import parse_url
from ..io.video import Decoder
from .base import STALL_TIMEOUT_S
from .config import SourceConfig
from .latency import Delivery
from .live import READ_TIMEOUT_S, Connection, IsIdle
from .stream import LOW_LATENCY_OPTIONS, decode_live_stream

_PORTS = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443, "rtmp": 1935, "tcp": 0, "udp": 0}
_SNAPSHOT_FPS = 5.0
"""Enough for a dwell of half a second, and little enough for a camera's web server."""
_OPEN_TIMEOUT_S = 25.0
"""A battery doorbell can take 15 s to wake, and goes back to sleep if the client disconnects."""
_IMAGE_URL = re.compile(r"^http.*\.(jpe?g|png)(\?.*)?$", re.IGNORECASE)
_DEBIAN_CA_FILE = "/etc/ssl/certs/ca-certificates.crt"


class NetworkCamera:
    """The camera at the URL `config.location`. An invalid URL or CA file raises InputError."""

    def __init__(self, config: SourceConfig) -> None:
        self._config, self._url = config, parse_url(config.location, _PORTS)
        self.name = self._url.origin
        import_extra("av", "video", f"{self.name}: reading video")
        if config.ca_file:
            create_tls_context(config.ca_file)

    def read_frames(self, is_idle: IsIdle) -> Connection:
        """Yield frames until the stream ends. A URL that returns one image is polled."""
        last_response = -math.inf
        interval = 1 / (self._config.fps or _SNAPSHOT_FPS)
        while True:
            request_time = time.monotonic()
            try:
                with self.connect() as demuxer:
                    if not is_snapshot(demuxer):
                        yield from decode_live_stream(demuxer, self._config.aspect, is_idle)
                        return
                    decoder = Decoder(demuxer, self._config.aspect)
                    for frame, _ in decoder.decode(demuxer.read_packets()):
                        last_response = time.monotonic()
                        yield frame, Delivery()
                if last_response < request_time:
                    raise InputError(f"{self.name}: its image is damaged")
            except InputError:
                if time.monotonic() - last_response > STALL_TIMEOUT_S:
                    raise  # one failed request among good ones ends no visit
            time.sleep(max(0.0, request_time + interval - time.monotonic()))

    @contextmanager
    def connect(self) -> Iterator[Demuxer]:
        """Open one connection, and decode nothing. Raises InputError with the cause."""
        import av

        with ExitStack() as stack:
            try:
                demuxer = stack.enter_context(self._open_demuxer(rtsp_flags="prefer_tcp"))
            except InputError as error:
                is_invalid = isinstance(error.__cause__, av.InvalidDataError)
                if is_invalid and self._url.scheme == "rtsp":
                    # FFmpeg tries UDP itself after status 461, but some cameras just grant UDP.
                    demuxer = stack.enter_context(self._open_demuxer(rtsp_transport="udp"))
                elif is_invalid and self._url.scheme.startswith("http"):
                    # Some cameras omit MJPEG's first boundary. Parse the JPEGs themselves.
                    demuxer = stack.enter_context(self._open_demuxer("mjpeg"))
                else:
                    raise self._explain_error(error) from None
                if not demuxer.codec.width:
                    raise InputError(f"{self.name}: it sends no video or image") from None
            yield demuxer

    def _open_demuxer(
        self, format: str | None = None, **options: str
    ) -> AbstractContextManager[Demuxer]:
        # FFmpeg would take a snapshot's suffix for that of a file, and require its length.
        url = self._url.text + "#" * bool(_IMAGE_URL.search(self._url.text))
        # PyAV's wheels look for the system's CA certificates at their build machine's path.
        ca_file = self._config.ca_file or ssl.get_default_verify_paths().cafile or _DEBIAN_CA_FILE
        options |= LOW_LATENCY_OPTIONS | {
            "tls_verify": "1",  # for every URL, since a plain one may redirect to TLS
            "ca_file": os.fspath(ca_file),
            "allowed_media_types": "video",
        }
        timeout = _OPEN_TIMEOUT_S, READ_TIMEOUT_S
        return open_demuxer(url, self.name, True, format=format, options=options, timeout=timeout)

    def _explain_error(self, error: InputError) -> InputError:
        """FFmpeg has one error code for every timeout, and one for most connection failures."""
        import av

        if isinstance(error.__cause__, av.ExitError):
            return InputError(f"{self.name}: no video in {_OPEN_TIMEOUT_S:g} s")
        if getattr(error.__cause__, "errno", None) == errno.EIO:
            cause = self._diagnose_tls() or "the host is unknown, or sent no video"
            return InputError(f"{self.name}: {cause}")
        return error

    def _diagnose_tls(self) -> str | None:
        """Repeat the TLS handshake, and return why it fails, which FFmpeg does not report."""
        url, ca_file = self._url, self._config.ca_file
        try:
            if url.scheme in ("https", "rtsps"):
                with socket.create_connection((url.host, url.port), READ_TIMEOUT_S) as plain:
                    create_tls_context(ca_file).wrap_socket(plain, server_hostname=url.host).close()
        except ssl.SSLCertVerificationError as error:
            advice = "" if ca_file else "; give a camera's own certificate as --source-ca FILE"
            reason = error.verify_message.rstrip(".")
            return f"its TLS certificate is not trusted ({reason}){advice}"
        except ssl.SSLError as error:
            return f"the TLS handshake failed ({error.reason})"
        except OSError:
            pass
        return None


def is_snapshot(demuxer: Demuxer) -> bool:
    """Return whether `demuxer` holds a single image."""
    return demuxer.container.format.name.endswith("_pipe")  # jpeg_pipe, png_pipe
