"""Logging: one filter for rate limits, one for secrets, and the command line's stderr handler.

Modules log through `logging.getLogger(__name__)`, with `exc_info` where they catch an exception.
"""

import logging
import os
import select
import sys
import threading
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import product
from typing import Any

from .redaction import Redactor

LOG_LEVELS = "debug", "info", "warning", "error"
_PACKAGES = "yawgate", "yawgate_train"
_DEFAULT_INTERVAL_S = 3600.0
"""Between repeats of one warning, so that a lasting fault cannot flood the log."""
_MAX_RATE_LIMIT_KEYS = 1000
"""Far more than a door has faults. It bounds the memory when each message is different."""

_redactor = Redactor()
register_secret, register_url, redact = _redactor.add_secret, _redactor.add_url, _redactor.redact


def escape_control_characters(text: object) -> str:
    """Return `text` as one line, in which a file's name cannot control the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def rate_limit(key: Hashable, interval_s: float = _DEFAULT_INTERVAL_S) -> dict[str, Any]:
    """Return the `extra` of a log call. Records with one `key` pass once in `interval_s`."""
    return {"rate_limit": (key, interval_s)}


class RateLimitFilter(logging.Filter):
    """Passes each distinct warning once an hour, and a record with `rate_limit` as that says."""

    def __init__(self) -> None:
        super().__init__()
        self._last_times: dict[Hashable, float] = {}
        self._lock = threading.Lock()

    def filter(self, record: logging.LogRecord) -> bool:
        interval_s = _DEFAULT_INTERVAL_S if record.levelno == logging.WARNING else 0
        key, interval_s = getattr(record, "rate_limit", (record.getMessage(), interval_s))
        if not interval_s:
            return True
        with self._lock:
            last_time = self._last_times.get(key)
            if last_time is not None and 0 <= record.created - last_time < interval_s:
                return False
            self._last_times.pop(key, None)
            self._last_times[key] = record.created
            if len(self._last_times) > _MAX_RATE_LIMIT_KEYS:
                del self._last_times[next(iter(self._last_times))]
        return True


class RedactionFilter(logging.Filter):
    """Removes registered secrets and control characters from a record and its traceback."""

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = escape_control_characters(redact(record.getMessage())), None
        if record.exc_info:
            lines = redact(logging.Formatter().formatException(record.exc_info)).split("\n")
            record.exc_info, record.exc_text = (
                None,
                "\n".join(map(escape_control_characters, lines)),
            )
        return True


class _StderrHandler(logging.Handler):
    """One line a record. If stderr is closed or its disk is full, the program continues."""

    may_block = True

    def emit(self, record: logging.LogRecord) -> None:
        text = f"yawgate: {record.getMessage()}\n"
        if record.exc_text and self.level <= logging.DEBUG:
            text += f"{record.exc_text}\n"
        with suppress(OSError, ValueError):
            if sys.stderr and (self.may_block or select.select([], [sys.stderr], [], 0)[1]):
                # Unbuffered: Python would retry a failed write at exit, and change the status.
                os.write(sys.stderr.fileno(), text.encode(sys.stderr.encoding, "backslashreplace"))


_handler = _StderrHandler()
_handler.filters = [RateLimitFilter(), RedactionFilter()]


def configure_logging(level: str = "info") -> None:
    """Send yawgate's records of `level` (one of `LOG_LEVELS`) and above to stderr."""
    _handler.setLevel(level.upper())
    for logger in map(logging.getLogger, _PACKAGES):
        logger.setLevel(level.upper())
        logger.addHandler(_handler)


def make_stderr_nonblocking() -> None:
    """From now on, drop a record that finds stderr's pipe full."""
    _handler.may_block = os.name != "posix"  # elsewhere, `select` takes only sockets


@contextmanager
def apply_log_filters() -> Iterator[None]:
    """Filter the loggers of the modules imported so far, whichever handlers the program has."""
    names = [name for name in [*logging.root.manager.loggerDict] if name.startswith(_PACKAGES)]
    with ExitStack() as cleanup:
        for logger, log_filter in product(
            map(logging.getLogger, names), (RateLimitFilter(), RedactionFilter())
        ):
            logger.addFilter(log_filter)
            cleanup.callback(logger.removeFilter, log_filter)
        yield
