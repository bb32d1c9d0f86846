"""Lists the input files of `predict`, and names their annotated copies."""

import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..errors import describe_error
from ..io.files import check_writable
from ..io.outputs import IMAGE, VIDEO, check_output
from ..io.video import VIDEO_SUFFIXES

logger = logging.getLogger(__name__)

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff"}
IMAGE_SUFFIXES |= {".pgm", ".ppm", ".avif", ".heic", ".heif", ".hif"}
_ANNOTATION_MARK = ".yaw"


def is_video(path: str) -> bool:
    """Return whether `path` has a video's suffix."""
    return os.path.splitext(path)[1].lower() in VIDEO_SUFFIXES


def find_files(paths: Iterable[str], log_skipped: bool = True) -> Iterator[str]:
    """Yield each path, or for a directory the images and videos below it, sorted by name.

    A directory without any is yielded itself. Hidden files and annotated copies are skipped.
    """
    for path in paths:
        found_count, skipped_count, first_skipped = 0, 0, ""
        on_error = _log_unreadable_directory if log_skipped else None
        for directory, subdirectories, names in os.walk(path, onerror=on_error):
            subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
            names.sort()
            for name in (name for name in names if not name.startswith(".")):
                stem, suffix = os.path.splitext(name.lower())
                if suffix not in IMAGE_SUFFIXES and suffix not in VIDEO_SUFFIXES:
                    skipped_count, first_skipped = skipped_count + 1, first_skipped or name
                elif not stem.endswith(_ANNOTATION_MARK):
                    found_count += 1
                    yield os.path.join(directory, name)
        if not found_count:
            yield path
        elif skipped_count and log_skipped:
            files = "1 file that is" if skipped_count == 1 else f"{skipped_count} files that are"
            logger.warning(
                "%s: skipped %s no photo or video, such as %s", path, files, first_skipped
            )


def _log_unreadable_directory(error: OSError) -> None:
    if isinstance(error, PermissionError):
        logger.warning("%s: skipped: %s", error.filename, describe_error(error))


class AnnotationDirectory:
    """Names the annotated copies so that they replace neither an input nor one another.

    Args:
        directory: Where the copies go. InputError is raised if it is not writable.
        input_paths: The command's files and directories.
        overwrite_videos: Whether an existing annotated video may be replaced.
    """

    def __init__(self, directory: Path, input_paths: Iterable[str], overwrite_videos: bool) -> None:
        check_writable(directory / f"image{_ANNOTATION_MARK}.png")
        self._directory, self._overwrite_videos = directory, overwrite_videos
        self._used_names: set[str] = set()
        # By inode, because a link can give an input the name of a copy.
        existing = {_get_file_id(path) for path in directory.glob("*.[yY][aA][wW].*")} - {None}
        inputs = find_files(input_paths, log_skipped=False) if existing else ()
        self._input_ids = existing.intersection(map(_get_file_id, inputs))

    def reserve_path(self, source: str) -> Path:
        """Return the path for the copy of `source`. Raises InputError if it must not be written."""
        stem, source_suffix = os.path.splitext(os.path.basename(source))
        is_jpeg = source_suffix.lower().startswith(".j")
        suffix = _ANNOTATION_MARK + (".mp4" if is_video(source) else ".jpg" if is_jpeg else ".png")
        path, number = self._directory / f"{stem}{suffix}", len(self._used_names)
        while path.name.lower() in self._used_names or _get_file_id(path) in self._input_ids:
            number += 1
            path = self._directory / f"{stem}.{number}{suffix}"
        self._used_names.add(path.name.lower())
        if is_video(source):
            check_output(path, VIDEO, overwrite=self._overwrite_videos)
        else:
            check_output(path, IMAGE)
        return path


def _get_file_id(path: str | Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino
