"""Reads a video file, and decodes only the keyframes of stretches in which nothing happens."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack

from ..geometry import Floats
from ..io.demuxer import Demuxer, Packet, get_packet_time, open_video_file
from ..io.files import PathLike
from ..io.video import Decoder, Frame, StampedFrame, time_frames
from .base import Source
from .motion import is_static, sample_cells

_MAX_GOP_S = 2.5
"""Cameras' usual keyframe intervals are 1 and 2 s. In a longer one, a visitor could come and go."""
_MIN_GOP_PACKET_COUNT = 5
"""In a shorter group, decoding its keyframe twice could cost more than skipping saves."""
_MAX_GOP_PACKET_COUNT = 300
"""A longer group is read in pieces, to bound the memory."""
_MAX_PACKET_FRACTION = 0.06
"""Of the keyframe. In real footage an empty room costs under 5%, and a walker over 10%."""


class VideoFile(Source):
    """A video file. `aspect` is the frames' true width over their height."""

    def __init__(self, path: str, aspect: float | None = None) -> None:
        super().__init__(path, read_recording(path, aspect, self.is_idle))


def read_recording(
    path: PathLike, aspect: float | None, is_idle: Callable[[], bool]
) -> Iterator[Frame]:
    """Yield the frames of `read_video`, with their times and numbers.

    While `is_idle`, a group of pictures (GOP) is not decoded if its keyframe and the next one show
    the same scene. Its frames repeat that keyframe. Whoever enters is in the next keyframe, so
    the GOP in which they enter is decoded whole, and no event is delayed.
    """
    with ExitStack() as stack:
        demuxer = stack.enter_context(open_video_file(path))
        # A second decoder reads keyframes ahead. Opening a pipe again would steal its data.
        can_read_ahead = os.path.isfile(path)
        keyframes = _KeyframeDecoder(
            lambda: Decoder(stack.enter_context(open_video_file(path)), aspect)
        )
        frames = _decode_gops(demuxer, aspect, keyframes, lambda: can_read_ahead and is_idle())
        yield from time_frames(demuxer, frames)


class _KeyframeDecoder:
    """Decodes single keyframes. It keeps the last, which is the next GOP's first."""

    def __init__(self, create_decoder: Callable[[], Decoder]) -> None:
        self._create_decoder = create_decoder
        self._decoder: Decoder | None = None
        self._packet: Packet | None = None
        self._result: tuple[Frame, Floats] | None = None

    def find_static_frame(self, keyframe: Packet, next_keyframe: Packet) -> Frame | None:
        """Return `keyframe` decoded, if `next_keyframe` shows the same scene."""
        first, second = self._decode(keyframe), self._decode(next_keyframe)
        return first[0] if first and second and is_static(first[1], second[1]) else None

    def _decode(self, packet: Packet) -> tuple[Frame, Floats] | None:
        if packet is not self._packet:
            decoder = self._decoder = self._decoder or self._create_decoder()
            frames = [frame for frame, _ in (*decoder.decode([packet]), *decoder.drain())]
            self._packet = packet
            self._result = (frames[0], sample_cells(frames[0].pixels)) if frames else None
        return self._result


def _decode_gops(
    demuxer: Demuxer, aspect: float | None, keyframes: _KeyframeDecoder, is_idle: Callable[[], bool]
) -> Iterator[StampedFrame]:
    decoder, repeated = Decoder(demuxer, aspect), None
    for gop, next_packet in _split_gops(demuxer.read_packets()):
        static_frame = None
        if next_packet is not None and next_packet.is_keyframe and is_idle() and _is_quiet(gop):
            static_frame = keyframes.find_static_frame(gop[0], next_packet)
        if not static_frame and not repeated:
            yield from decoder.decode(gop)
            continue
        # An open GOP's leading frames precede its keyframe, and are treated as the GOP before was.
        leading = [p for p in gop if p.pts is not None and p.pts < (gop[0].pts or p.pts)]
        rest = [packet for packet in gop if packet not in leading]
        if repeated:
            yield from _repeat_frame(repeated, leading)
        elif leading:
            yield from decoder.decode([rest.pop(0), *leading])
        if repeated := static_frame:
            yield from decoder.drain()
            yield from _repeat_frame(repeated, rest)
        else:
            yield from decoder.decode(rest)


def _split_gops(packets: Iterable[Packet]) -> "Iterator[tuple[list[Packet], Packet | None]]":
    """Yield each GOP with the packet after it."""
    gop: list[Packet] = []
    try:
        for packet in packets:
            if gop and (packet.is_keyframe or len(gop) >= _MAX_GOP_PACKET_COUNT):
                yield gop, packet
                gop = []
            gop.append(packet)
    except Exception:
        yield gop, None  # the frames before a read error still count
        raise
    yield gop, None


def _is_quiet(gop: list[Packet]) -> bool:
    """Return whether `gop` is short, and its packets too small to hold someone crossing."""
    times = [time for packet in gop if (time := get_packet_time(packet)) is not None]
    return (
        gop[0].is_keyframe
        and len(times) == len(gop) >= _MIN_GOP_PACKET_COUNT
        and max(times) - min(times) <= _MAX_GOP_S
        and max(packet.size for packet in gop[1:]) <= _MAX_PACKET_FRACTION * gop[0].size
        and not any(packet.is_discard for packet in gop)
    )


def _repeat_frame(frame: Frame, packets: list[Packet]) -> Iterator[StampedFrame]:
    return ((frame, time) for time in sorted(get_packet_time(p) or 0.0 for p in packets))
