"""Saves visitors' images in a directory, and deletes its own oldest ones to stay within a size."""

import math
import re
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from ..config import DoorConfig
from ..errors import InputError, describe_error
from ..io.files import check_writable, lock_exclusively, remove_partial_files, write_file
from ..io.images import encode_jpeg
from .base import BEST_FRAME_EVENTS, DoorEvent, EventSink, SinkContext, SinkError, Subscription

_FILE_NAME = re.compile(r"yawgate-\d{8}T\d{6}\.\d{6}Z-visitor\d+-(facing|better|left)(-crop)?\.jpg")
_BLOCK_BYTES = 4096
"""A file takes whole blocks of the disk, which matters for small crops."""
_FILES_PER_EVENT = 2


class SnapshotSink(EventSink):
    """Adds `crop_path` and `path` to an event's `best`. Only the files' owner can read them."""

    subscription = Subscription(BEST_FRAME_EVENTS, accepts_expired=True, amends_events=True)

    def __init__(self, config: DoorConfig, context: SinkContext) -> None:
        assert config.save_best
        self._directory, self._max_bytes = config.save_best, config.save_limit * 10**6
        check_writable(self._directory / "frame.jpg")
        self._lock = ExitStack()
        self._file_sizes: dict[Path, int] = {}  # oldest first
        self._total_bytes = 0

    def open(self) -> None:
        self._directory.mkdir(0o700, parents=True, exist_ok=True)
        # Two writers would each count only their own files towards the limit.
        self._lock.enter_context(lock_exclusively(self._directory))
        remove_partial_files(self._directory.resolve())
        for path in sorted(self._directory.glob("yawgate-*.jpg")):
            if _FILE_NAME.fullmatch(path.name):
                self._record_file(path, path.stat().st_size)

    def handle_event(self, event: DoorEvent) -> None:
        if not (event.best and event.crop_jpeg):
            return
        timestamp = datetime.fromtimestamp(event.unix_time, UTC)
        stem = f"yawgate-{timestamp:%Y%m%dT%H%M%S.%fZ}-visitor{event.fields['id']}-{event.name}"
        best_fields = event.fields["best"]
        try:
            best_fields["crop_path"] = self._save_file(f"{stem}-crop.jpg", event.crop_jpeg)
            best_fields["path"] = self._save_file(f"{stem}.jpg", encode_jpeg(event.best.image))
        except (InputError, OSError) as error:
            cause = describe_error(error.__cause__ or error)  # no file name, so it is logged once
            raise SinkError(f"cannot save images in {self._directory}: {cause}") from error

    def close(self) -> None:
        self._lock.close()

    def _save_file(self, name: str, jpeg: bytes) -> str:
        path = self._directory / name
        write_file(path, jpeg, private=True)
        self._record_file(path, len(jpeg))
        while self._total_bytes > self._max_bytes and len(self._file_sizes) > _FILES_PER_EVENT:
            oldest_path = next(iter(self._file_sizes))
            self._total_bytes -= self._file_sizes.pop(oldest_path)
            oldest_path.unlink(missing_ok=True)
        return str(path)

    def _record_file(self, path: Path, length: int) -> None:
        self._total_bytes -= self._file_sizes.pop(path, 0)
        self._file_sizes[path] = math.ceil(length / _BLOCK_BYTES) * _BLOCK_BYTES
        self._total_bytes += self._file_sizes[path]
