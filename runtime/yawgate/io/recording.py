"""Writes an annotated video that stays playable, however the writing ends."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

from PIL import Image

from ..errors import InputError, describe_error
from ..extras import import_extra
from ..geometry import Box, Pixels
from ..head import Head
from .drawing import draw_heads
from .files import PathLike, check_writable, lock_exclusively

_TIME_BASE = Fraction(1, 1000)
"""Seconds. Frames keep their own times, since a live source has no steady rate."""
_ENCODER_OPTIONS = {"preset": "ultrafast", "tune": "zerolatency", "threads": "1"}
_MP4_OPTIONS = {"movflags": "hybrid_fragmented", "frag_duration": "1000000", "flush_packets": "1"}
"""Each second goes to the disk whole, with its own index. Closing makes an ordinary file of it."""
_MKV_OPTIONS = {"cluster_time_limit": "1000", "flush_packets": "1"}
_MUXER_OPTIONS = {".mp4": _MP4_OPTIONS, ".mov": _MP4_OPTIONS, ".mkv": _MKV_OPTIONS}
_HEADER_BYTES = 512
"""The start of the file, which closing rewrites to point at the final index."""


class AnnotatedVideoWriter:
    """Writes frames with heads and regions. After a failure, the file ends at a whole second."""

    def __init__(self, path: PathLike) -> None:
        self._av = import_extra("av", "video", "writing video")
        self._path, self._cleanup = Path(path), ExitStack()
        if self._path.suffix.lower() not in _MUXER_OPTIONS:
            raise InputError(f"cannot write {path}: an annotated video is .mp4, .mkv or .mov")
        check_writable(path)
        self._container: Any = None
        self._ended, self._last_pts = False, -1
        self._valid_byte_count, self._header = 0, b""

    def open(self) -> None:
        """Lock the file. Its content stays until the first frame.

        Raises:
            InputError: Another process is writing the file, or it cannot be created.
        """
        with self._truncate_on_error():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            os.close(os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600))  # it shows faces
        self._cleanup.enter_context(lock_exclusively(self._path))
        self._cleanup.callback(self._remove_if_empty)

    def write_frame(
        self,
        pixels: Pixels,
        heads: Sequence[Head],
        time: float,
        watched: Sequence[Box] = (),
        ignored: Sequence[Box] = (),
    ) -> None:
        """Append a frame at `time`, in seconds. Raises InputError once, if writing fails."""
        if self._ended:
            return
        image = draw_heads(Image.fromarray(pixels), heads, watched, ignored)
        frame = self._av.VideoFrame.from_image(image)
        frame.pts = self._last_pts = max(self._last_pts + 1, round(time / _TIME_BASE))
        frame.time_base = _TIME_BASE
        with self._truncate_on_error():
            if self._container is None:
                self._start_stream(*image.size)
            self._container.mux(self._container.streams[0].encode(frame))
            self._valid_byte_count = self._path.stat().st_size

    def __enter__(self) -> "AnnotatedVideoWriter":
        self.open()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Write the index, and unlock the file. Raises InputError if that fails."""
        was_ended, self._ended = self._ended, True
        with self._cleanup, self._truncate_on_error():
            if self._container is not None and not was_ended:
                with self._path.open("rb") as file:
                    self._header = file.read(min(_HEADER_BYTES, self._valid_byte_count))
                self._container.mux(self._container.streams[0].encode())
                self._container.close()

    def _remove_if_empty(self) -> None:
        with suppress(OSError):
            if not self._path.stat().st_size:
                self._path.unlink()

    def _start_stream(self, width: int, height: int) -> None:
        options = _MUXER_OPTIONS[self._path.suffix.lower()]
        self._container = self._av.open(str(self._path.absolute()), "w", options=options)
        stream = self._container.add_stream("h264", 30, _ENCODER_OPTIONS)
        codec = stream.codec_context
        stream.time_base = codec.time_base = _TIME_BASE
        codec.width, codec.height = width + width % 2, height + height % 2

    @contextmanager
    def _truncate_on_error(self) -> Iterator[None]:
        error_types = OSError, self._av.FFmpegError
        try:
            yield
        except error_types as error:
            self._ended = True
            if self._container is not None:
                with suppress(*error_types):
                    self._container.close()
                with suppress(OSError), self._path.open("rb+") as file:
                    file.truncate(self._valid_byte_count)
                    file.write(self._header)
            raise InputError(f"cannot write {self._path}: {describe_error(error)}") from error
