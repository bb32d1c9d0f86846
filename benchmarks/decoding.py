"""The CPU time of reading video, against PyAV's decoding alone, in alternating rounds.

The footage is a real empty room, scaled to each size and encoded with a keyframe each second.
"""

import itertools
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import av
from common import DATA, table

from yawgate.io.video import read_video
from yawgate.sources.recording import read_recording

CLIP, EMPTY_FRAME_COUNT = DATA / "intel" / "one-by-one-person-detection.mp4", 50
SIZES = (768, 432), (1920, 1080)
FPS, FRAME_COUNT, ROUND_COUNT = 25, 250, 3


def encode_clip(path: Path, size: tuple[int, int]) -> None:
    """Each of the room's 10 frames a second is held for two or three, and the clip loops."""
    with av.open(CLIP) as clip, av.open(path, "w") as video:
        originals = itertools.islice(clip.decode(video=0), EMPTY_FRAME_COUNT)
        planes = [frame.reformat(*size).to_ndarray() for frame in originals]
        options = {"preset": "veryfast", "g": str(FPS), "bf": "0", "crf": "28"}
        stream = video.add_stream("libx264", FPS, options, width=size[0], height=size[1])
        for number in range(FRAME_COUNT):
            frame = av.VideoFrame.from_ndarray(planes[number * 10 // FPS % len(planes)], "yuv420p")
            video.mux(stream.encode(frame))
        video.mux(stream.encode())


def decode_only(path: Path) -> Iterator[object]:
    with av.open(path) as video:
        video.streams.video[0].codec_context.thread_count = 1
        yield from video.decode(video=0)


READERS: dict[str, Callable[[Path], Iterator[object]]] = {
    "PyAV alone": decode_only,
    "Every frame": read_video,
    "Every frame, and RGB": lambda path: (frame.to_rgb() for frame in read_video(path)),
    "While nobody is tracked": lambda path: read_recording(path, None, lambda: True),
}


def measure_size(directory: str, size: tuple[int, int]) -> list[object]:
    encode_clip(path := Path(directory, "room.mp4"), size)
    seconds = dict.fromkeys(READERS, 0.0)
    for _, (name, read) in itertools.product(range(ROUND_COUNT), READERS.items()):
        start = time.process_time()
        frame_count = sum(1 for _ in read(path))
        seconds[name] += (time.process_time() - start) / frame_count / ROUND_COUNT
    return ["{}x{}".format(*size), *(1000 * each for each in seconds.values())]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        table(["ms a frame", *READERS], (measure_size(temporary, size) for size in SIZES))
