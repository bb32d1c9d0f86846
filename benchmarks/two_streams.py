"""What `watch --picture-source` costs against decoding the main stream, and its false matches.

`cost` takes about 3 minutes, two of them in real time. CLIPS names a directory for its clips.
"""

import io
import itertools
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import av
import numpy as np
from common import DATA, ROOT, rows, table
from PIL import Image

from yawgate import Box, Estimator
from yawgate.sources.main_stream.template import FaceTemplate

sys.path.append(str(ROOT / "tests"))
from peers import Recogniser  # noqa: E402

FPS, GOP_S, MINUTES = 15, 2, 2
MAIN_DELAY_S = 0.3
"""By which the main stream is sent after the substream."""
STAGGER_S = 8
NOISE = 4
"""Grey levels, new in every frame, so that the encoder spends its bit rate as a camera's does."""
SUB = (640, 360), "libx264", 400_000, {"x264-params": "scenecut=0"}
MAIN = (2560, 1440), "libx265", 4_000_000, {"x265-params": "scenecut=0:log-level=none"}
DECODE = """import sys, av
video = av.open(sys.argv[1])
video.streams.video[0].codec_context.thread_count = 1
all(video.decode(video=0))"""


def encode_clip(
    path: Path, size: tuple[int, int], codec: str, bit_rate: int, options: dict
) -> None:
    """The first 12 s of a site: 2 s of an empty door, and one visit."""
    noise = np.random.default_rng(0).normal(0, NOISE, (8, size[1] // 2, size[0] // 2))
    noise = noise.round().astype(np.int16).repeat(2, 1).repeat(2, 2)
    options = options | {"preset": "ultrafast", "tune": "zerolatency", "forced-idr": "1"}
    with av.open(DATA / "sites/level/visits.mp4") as site, av.open(path, "w") as video:
        stream = video.add_stream(codec, FPS, options | {"g": str(FPS * GOP_S)})
        stream.codec_context.width, stream.codec_context.height = size
        stream.codec_context.bit_rate = bit_rate
        for number, frame in enumerate(itertools.islice(site.decode(video=0), 12 * FPS)):
            wide = av.VideoFrame.from_image(frame.to_image().crop((0, 45, 480, 315)))
            planes = wide.reformat(*size, "yuv420p").to_ndarray()
            luma = planes[: size[1]]
            luma[:] = (luma + noise[number % len(noise)]).clip(0, 255)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        video.mux(stream.encode())


def send_clip(client: socket.socket, clip: Path, start: float) -> None:
    """Each minute: the clip's empty start over and over, and its visit in the middle."""
    ignore_disconnect = suppress(OSError, av.FFmpegError)
    with ignore_disconnect, av.open(clip) as source, client, client.makefile("wb", 0) as body:
        coded = [(bytes(p), p.is_keyframe) for p in source.demux(video=0) if p.size]
        empty = coded[: FPS * GOP_S] * (24 // GOP_S)
        with av.open(body, "w", "mpegts", {"flush_packets": "1"}) as output:
            stream = output.add_stream_from_template(source.streams.video[0])
            for number, (data, is_keyframe) in enumerate((empty + coded + empty) * MINUTES):
                time.sleep(max(0, start + number / FPS - time.monotonic()))
                packet = av.Packet(data)
                packet.stream, packet.is_keyframe = stream, is_keyframe
                packet.time_base = source.streams.video[0].time_base
                packet.pts = packet.dts = round(number / FPS / packet.time_base)
                output.mux(packet)


@contextmanager
def serve_clip(clip: Path, start: float) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(
            target=lambda: send_clip(server.accept()[0], clip, start), daemon=True
        ).start()
        yield f"tcp://127.0.0.1:{server.getsockname()[1]}"


def run_process(
    name: str, start: float, sub: Path, main: Path, options: list[object]
) -> list[object]:
    """Serves both clips from the monotonic time `start`, to one Python process with `options`."""
    with (
        serve_clip(sub, start) as sub_url,
        serve_clip(main, start + MAIN_DELAY_S) as main_url,
        Recogniser() as recogniser,
    ):
        urls = {"SUB": sub_url, "MAIN": main_url, "RECOGNISER": recogniser.url}
        time.sleep(max(0, start - 2 - time.monotonic()))
        command = [sys.executable, *(urls.get(str(word), str(word)) for word in options)]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        time.sleep(start + 60 * MINUTES - 0.5 - time.monotonic())
        process.terminate()
        usage = os.wait4(process.pid, 0)[2]
    posts = recogniser.requests
    match_count = sum("picture_box" in post.event["best"] for post in posts)
    waits = ", ".join(f"{post.time - post.event['unix_time']:.2f}" for post in posts)
    return [
        name,
        usage.ru_utime + usage.ru_stime,
        f"{match_count} of {len(posts)}" * bool(posts),
        waits,
    ]


def measure_cost(directory: Path) -> Iterator[list[object]]:
    """The processes overlap, so that they share any load, but their visits do not."""
    sub, main = directory / "sub.ts", directory / "main.ts"
    for path, encoding in ((sub, SUB), (main, MAIN)):
        if not path.exists():
            encode_clip(path, *encoding)
    watch = ["-m", "yawgate", "watch", "SUB", "--post", "RECOGNISER"]
    both = [*watch, "--picture-source", "MAIN"]
    choices = {
        "Only decoding the main stream": ["-c", DECODE, "MAIN"],
        "`watch --post` on the substream": watch,
        "With `--picture-source`": both,
        "And `--save-best`": [*both, "--save-best", directory / "best"],
    }
    starts = itertools.count(time.monotonic() + 3, STAGGER_S)
    with ThreadPoolExecutor(len(choices)) as pool:
        runs = [
            pool.submit(run_process, name, next(starts), sub, main, o)
            for name, o in choices.items()
        ]
    for name, seconds, *images in (each.result() for each in runs):
        yield [name, seconds, runs[0].result()[1] / seconds, *images]


def load_frontal_faces(name: str) -> Iterator[tuple[dict[str, str], np.ndarray]]:
    """Each row, with its head in the middle of an image of three head sizes."""
    estimator = Estimator()
    for row in rows(f"{name}/labels.csv", "test"):
        if abs(float(row["yaw"])) <= 15 and abs(float(row.get("pitch", 0))) <= 15:
            photo = Image.open(DATA / name / row["image"]).convert("L")
            head = estimator.estimate(photo)[0].box
            x, y, w, h = map(round, Box.from_center(*head.center, 3 * head.w))
            yield row, np.asarray(photo.crop((x, y, x + w, y + h)).resize((360, 360)))


def measure_matching() -> Iterator[list[object]]:
    """A face, shrunk and coarsely coded, against itself and against other people's in its place."""
    for name in ("pointing04", "london"):
        photos = list(load_frontal_faces(name))
        for size in (24, 60):
            accepted: dict[bool, list[bool]] = {True: [], False: []}
            for row, photo in photos:
                coded = io.BytesIO()
                Image.fromarray(photo).resize((3 * size,) * 2).save(coded, "JPEG", quality=35)
                face = FaceTemplate(np.asarray(Image.open(coded)), Box(size, size, size, size))
                for other, main in photos:
                    if other is row or other["person"] != row["person"]:
                        accepted[other is row].append(
                            face.match(main).correlation > face.min_correlation
                        )
            yield [name, size, *(f"{sum(each)} of {len(each)}" for each in accepted.values())]


if __name__ == "__main__":
    selected = sys.argv[1:] or ["cost", "matching"]
    if "cost" in selected:
        with tempfile.TemporaryDirectory() as temporary:
            columns = [
                "Process",
                "CPU seconds",
                "Times less",
                "Main-stream images",
                "Event to POST, s",
            ]
            table(columns, measure_cost(Path(os.environ.get("CLIPS", temporary))))
    if "matching" in selected:
        table(
            ["Photos", "Head, px", "The same image accepted", "Another person accepted"],
            measure_matching(),
        )
