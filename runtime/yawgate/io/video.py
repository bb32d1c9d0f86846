"""Decodes video packets into upright frames."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from ..errors import InputError
from .demuxer import Demuxer, Packet, open_video_file
from .display import DisplayTransform
from .files import PathLike
from .hdr import HLG, PQ, tone_map
from .images import ColorImage, GrayImage
from .timestamps import assign_times

if TYPE_CHECKING:
    import av

VIDEO_SUFFIXES = frozenset(
    [
        ".mp4",
        ".mov",
        ".m4v",
        ".mkv",
        ".webm",
        ".avi",
        ".gif",
        ".ts",
        ".mts",
        ".m2ts",
        ".mpg",
        ".mpeg",
        ".vob",
        ".mxf",
        ".h264",
        ".264",
        ".h265",
        ".265",
        ".hevc",
        ".mjpeg",
        ".mjpg",
        ".y4m",
        ".wmv",
        ".asf",
        ".dav",
        ".flv",
        ".3gp",
    ]
)
"""Of the files that are taken for videos in a directory."""
_LUMA_PLANE_FORMATS = {"gray", "nv12", "nv21"} | {
    f"yuv{full_range}{layout}p" for full_range in ("", "j") for layout in (420, 422, 444)
}


class Frame(NamedTuple):
    """One upright frame.

    Attributes:
        pixels: Its luma, of shape (height, width).
        time: Seconds from the start of the source.
        number: Its index in the source, dropped frames included.
        rgb_converter: Returns its colors. None for a grey source.
    """

    pixels: GrayImage
    time: float
    number: int
    rgb_converter: Callable[[], ColorImage] | None = None

    def to_rgb(self) -> ColorImage:
        """Convert the frame to RGB. The result is not cached."""
        return self.rgb_converter() if self.rgb_converter else np.dstack([self.pixels] * 3)


StampedFrame: TypeAlias = tuple[Frame, float | None]
"""A frame without its `time` and `number`, and the source's timestamp in seconds, if it has one."""


class Decoder:
    """Decodes a demuxer's packets. It may run on another thread, and outlive the container."""

    def __init__(self, demuxer: Demuxer, aspect: float | None = None) -> None:
        self._demuxer, self._codec, self._aspect = demuxer, demuxer.codec, aspect
        self._pixel_aspect = float(demuxer.stream.sample_aspect_ratio or 1)
        self._display: DisplayTransform | None = None
        self._codec.thread_count = 1
        if self._codec.name == "mjpeg":
            # Otherwise a truncated JPEG would be completed with pixels of an earlier frame.
            self._codec.options = {"err_detect": "explode"}

    def decode(self, packets: Iterable["Packet | None"]) -> Iterator[StampedFrame]:
        """Yield the frames of `packets`. Corrupt packets are counted and skipped."""
        import av

        for packet in packets:
            try:
                av_frames = self._codec.decode(packet)
            except av.FFmpegError:
                self._demuxer.count_corrupt_packet()
                continue
            for av_frame in av_frames:
                yield self._convert_frame(av_frame), av_frame.time

    def drain(self) -> Iterator[StampedFrame]:
        """Yield the frames that the decoder holds back for reordering, and then `reset`."""
        yield from self.decode([None])
        self.reset()

    def reset(self) -> None:
        """Discard the reference frames, before a jump to another keyframe."""
        self._codec.flush_buffers()

    def _convert_frame(self, av_frame: "av.VideoFrame") -> Frame:
        if self._display is None:
            self._display = DisplayTransform.from_frame(av_frame, self._pixel_aspect, self._aspect)
        display = self._display

        has_luma_plane = av_frame.format.name in _LUMA_PLANE_FORMATS
        gray_frame = av_frame if has_luma_plane else av_frame.reformat(format="gray", threads=1)
        plane = gray_frame.planes[0]
        rows = np.frombuffer(memoryview(plane), np.uint8, plane.height * plane.line_size)
        luma = rows.reshape(plane.height, plane.line_size)[:, : plane.width]
        return Frame(
            display.apply(luma),
            0.0,
            0,
            partial(_convert_to_rgb, av_frame, display),
        )


def _convert_to_rgb(av_frame: "av.VideoFrame", display: DisplayTransform) -> ColorImage:
    if av_frame.color_trc in (HLG, PQ):
        deep = np.asarray(av_frame.to_ndarray(format="rgb48le", threads=1), np.uint16)
        return display.apply(tone_map(deep, av_frame.color_trc))
    return display.apply(np.asarray(av_frame.to_ndarray(format="rgb24", threads=1), np.uint8))


def read_video(path: PathLike, aspect: float | None = None) -> Iterator[Frame]:
    """Yield every decodable frame of a file. Times start at 0 and always increase.

    Args:
        path: A video file, or a named pipe that carries one.
        aspect: The frame's true width over its height. It overrides the file's own flag.

    Raises:
        InputError: The file cannot be read, or has no decodable frame.
    """
    with open_video_file(path) as demuxer:
        yield from time_frames(demuxer, Decoder(demuxer, aspect).decode(demuxer.read_packets()))


def time_frames(demuxer: Demuxer, frames: Iterable[StampedFrame]) -> Iterator[Frame]:
    """Number and time all the `frames` of a file. Raises InputError if there are none."""
    number = -1
    for number, (frame, time) in enumerate(assign_times(frames, demuxer.frame_interval)):
        yield Frame(frame.pixels, time, number, frame.rgb_converter)
    if number < 0:
        qualifier = " that can be decoded" if demuxer.corrupt_packet_count else ""
        raise InputError(f"{demuxer.name}: it holds no frames{qualifier}")
    demuxer.log_corrupt_packets()


def count_frames(path: PathLike) -> int:
    """Return the number of frames in a file, without decoding them."""
    with open_video_file(path) as demuxer:
        return sum(bool(packet.size) and not packet.is_discard for packet in demuxer.read_packets())
