"""Atomic writes and exclusive locks."""

import os
import re
import stat
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from ..errors import InputError, describe_error

PathLike = str | os.PathLike[str]

_TEMPORARY_NAME = re.compile(r"\.partial-\d+-.+", re.DOTALL)
_LOCK_DELAY_S = 0.5
"""An empty temporary file that is younger than this may belong to a writer about to lock it."""


def check_writable(path: PathLike) -> None:
    """Raise InputError now, before long work, if `path` could not be written afterwards."""
    path = Path(path)
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"cannot write {path}: it is a directory or a device, not a file")
        directory = next(parent for parent in path.absolute().parents if parent.exists())
    except OSError as error:
        raise InputError(f"cannot write {path}: {describe_error(error)}") from error
    if not directory.is_dir() or not os.access(directory, os.W_OK):
        raise InputError(f"cannot write {path}: {directory} is not a writable directory")


@contextmanager
def write_atomically(path: PathLike, private: bool = False) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block ends without an exception.

    A replaced file keeps its mode, and its owner where permitted. Temporary files that killed
    processes left in the directory are deleted.

    Args:
        path: The file to write. Missing directories are created.
        private: Give the file mode 0600. One that was already closed to other users keeps its
            group's access, through which a service may read it.

    Raises:
        InputError: The file cannot be written.
    """
    check_writable(path)
    target = Path(path).resolve()
    # The suffix stays, because image and video writers choose their format by it.
    temporary = target.with_name(f".partial-{threading.get_native_id()}-{target.name[-50:]}")
    try:
        target.parent.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
        remove_partial_files(target.parent)
        temporary.touch(0o600 if private else 0o666)
        with temporary.open("rb+") as file:
            _try_lock(file.fileno())  # tells `remove_partial_files` that the writer is alive
            _copy_permissions(target, temporary, private)
            yield temporary
            os.fsync(file.fileno())  # door controllers lose power without warning
            if sys.platform == "win32":
                file.close()  # it cannot rename an open file
            temporary.replace(target)
    except BrokenPipeError:
        raise  # from stdout, not from this file
    except OSError as error:
        raise InputError(f"cannot write {path}: {describe_error(error)}") from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_file(path: PathLike, content: str | bytes, private: bool = False) -> None:
    """Write `content` to `path` through `write_atomically`. Text is encoded as UTF-8."""
    with write_atomically(path, private) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)


@lru_cache(maxsize=64)  # once a directory, or writing n files would list it n times
def remove_partial_files(directory: Path) -> None:
    """Delete the temporary files in `directory` whose writers have died."""
    with suppress(OSError):
        for name in filter(_TEMPORARY_NAME.fullmatch, os.listdir(directory)):
            with suppress(OSError):
                status = (path := directory / name).lstat()
                is_new = not status.st_size and time.time() - status.st_mtime < _LOCK_DELAY_S
                if stat.S_ISREG(status.st_mode) and not is_new:
                    with path.open("rb") as file:
                        if _try_lock(file.fileno()):
                            path.unlink()


@contextmanager
def lock_exclusively(path: PathLike) -> Iterator[None]:
    """Hold an advisory lock on an existing file or directory. A kill releases it too.

    Raises:
        InputError: Another writer holds the lock, or `path` cannot be opened.
    """
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError as error:
        raise InputError(f"cannot write {path}: {describe_error(error)}") from error
    try:
        if not _try_lock(descriptor):
            raise InputError(f"cannot write {path}: another yawgate process is writing to it")
        yield
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    if sys.platform == "win32":
        return True  # it has no flock, but lets nobody delete an open file
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # some network file systems have no locks
    return True


def _copy_permissions(original: Path, replacement: Path, private: bool) -> None:
    with suppress(OSError):  # there is no original, or the file system has no permissions
        status = original.stat()
        mode = stat.S_IMODE(status.st_mode) | stat.S_IWUSR
        replacement.chmod(0o600 if private and mode & stat.S_IRWXO else mode)
        if sys.platform != "win32":
            os.chown(replacement, -1, status.st_gid)
            os.chown(replacement, status.st_uid, -1)
