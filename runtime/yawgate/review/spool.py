"""Keeps images and pose samples on disk, so that memory does not grow with the recordings."""

import os
from typing import IO, NamedTuple

from ..errors import describe_error
from ..sinks.base import FatalSinkError


class Blob(NamedTuple):
    """Bytes in a temporary file that is shared with other blobs."""

    file: IO[bytes]
    offset: int
    size: int

    @classmethod
    def write(cls, file: IO[bytes], data: bytes) -> "Blob":
        """Append `data` to `file`. Raises FatalSinkError, since the report would be incomplete."""
        try:
            return cls(file, file.seek(0, os.SEEK_END), file.write(data))
        except OSError as error:
            message = f"cannot write a temporary file: {describe_error(error)}; set TMPDIR"
            raise FatalSinkError(message) from error

    def read(self) -> bytes:
        """Return the bytes."""
        self.file.seek(self.offset)
        return self.file.read(self.size)
