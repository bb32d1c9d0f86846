"""Runs `Estimator` on each photo and video frame, and writes the annotated copies."""

import logging
import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..detection.estimator import Estimator
from ..errors import InputError, YawgateError
from ..head import Head
from ..io.display import DisplayTransform
from ..io.drawing import draw_heads
from ..io.images import GrayImage, open_image, save_image, to_pixels
from ..io.recording import AnnotatedVideoWriter
from ..io.urls import is_url_like
from ..io.video import read_video
from ..log import redact
from .files import AnnotationDirectory, find_files, is_video

logger = logging.getLogger(__name__)

_BATCH_SIZE = 8
"""Photos in one message to a worker, at which messages cost about 1% of the work."""


class FrameResult(NamedTuple):
    """The heads in one photo or video frame, or else the cause of a file's failure."""

    source: str
    frame_number: int | None = None
    size: tuple[int, int] | None = None
    """Width and height, in pixels of the upright image."""
    heads: Sequence[Head] = ()
    error: str | None = None


class _Task(NamedTuple):
    """A photo to decode, a decoded video frame, or a failure that keeps its position."""

    file_index: int
    source: str
    annotation: Path | None = None
    pixels: GrayImage | None = None
    frame_number: int = 0
    time: float = 0
    failure: FrameResult | None = None


@dataclass(frozen=True)
class FilePredictor:
    """`box` is a rough (x, y, w, h) in pixels, and `aspect` the true width over the height."""

    estimator: Estimator
    box: Sequence[float] | None = None
    aspect: float | None = None

    def predict_files(
        self, paths: Sequence[str], jobs: int = 1, annotations: AnnotationDirectory | None = None
    ) -> Generator[FrameResult, None, None]:
        """Yield a result for each photo, video frame and failed file under `paths`, in order.

        With several `jobs`, worker processes decode the photos and run the model. This process
        decodes the videos, so that one long video uses every worker.
        """
        tasks = self._create_tasks(paths, annotations)
        if jobs == 1:
            pairs: Iterable[tuple[_Task, FrameResult]] = ((t, self._run_task(t)) for t in tasks)
        else:
            from .pool import map_in_processes  # its imports would slow every single-job start

            batches = map_in_processes(self._run_batch, _batch_tasks(tasks), jobs)
            pairs = (pair for both in batches for pair in zip(*both, strict=True))
        for (_, source, annotation), group in groupby(pairs, lambda pair: pair[0][:3]):
            yield from _finish_file(source, annotation if is_video(source) else None, group)

    def _create_tasks(
        self, paths: Sequence[str], annotations: AnnotationDirectory | None
    ) -> Iterator[_Task]:
        for index, source in enumerate(find_files(paths)):
            task = _Task(index, source)
            try:
                if os.path.isdir(source):
                    raise InputError("no photos or videos in this directory")
                if is_url_like(source) and not os.path.exists(source):
                    source = redact(source)
                    raise InputError("predict reads files, not URLs; yawgate watch reads a stream")
                task = _Task(
                    index, source, annotations.reserve_path(source) if annotations else None
                )
                if is_video(source):
                    for frame in read_video(source, self.aspect):
                        yield _Task(*task[:3], frame.pixels, frame.number, frame.time)
                else:
                    yield task
            except YawgateError as error:
                yield task._replace(failure=_describe_failure(source, error))

    def _run_batch(self, tasks: list[_Task]) -> list[FrameResult]:
        return [self._run_task(task) for task in tasks]

    def _run_task(self, task: _Task) -> FrameResult:
        if task.failure:
            return task.failure
        display, is_photo = DisplayTransform(aspect=self.aspect), task.pixels is None
        try:
            pixels = display.apply(to_pixels(task.source)) if task.pixels is None else task.pixels
            heads = self.estimator.estimate(pixels, self.box)
            if is_photo and task.annotation:
                color = display.apply(np.asarray(open_image(task.source, "RGB")))
                save_image(draw_heads(Image.fromarray(color), heads), task.annotation)
        except YawgateError as error:
            return _describe_failure(task.source, error)
        height, width = pixels.shape[:2]
        return FrameResult(task.source, task.frame_number, (width, height), heads)


def _batch_tasks(tasks: Iterable[_Task]) -> Iterator[list[_Task]]:
    """A video frame ends its batch, which bounds the memory of the pending frames."""
    batch = []
    for task in tasks:
        batch.append(task)
        if len(batch) == _BATCH_SIZE or task.pixels is not None:
            yield batch
            batch = []
    if batch:
        yield batch


def _finish_file(
    source: str, video_path: Path | None, pairs: Iterable[tuple[_Task, FrameResult]]
) -> Iterator[FrameResult]:
    """Yield one file's results up to its first failure, and annotate its video, if any."""
    try:
        with AnnotatedVideoWriter(video_path) if video_path else nullcontext() as writer:
            for task, result in pairs:
                if writer and task.pixels is not None and not result.error:
                    writer.write_frame(task.pixels, result.heads, task.time)
                yield result
                if result.error:
                    return
    except InputError as error:
        yield _describe_failure(source, error)


def _describe_failure(source: str, error: YawgateError) -> FrameResult:
    logger.debug("%s failed", source, exc_info=error)
    return FrameResult(source, error=str(error).removeprefix(f"{source}: "))
