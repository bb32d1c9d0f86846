"""Time and peak memory of whole commands on large inputs, and the tracker's memory over time."""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import av
from common import DATA, ROOT, rows, table
from PIL import Image

from yawgate import Gate, Tracker
from yawgate.io.video import read_video

PHOTO = ROOT / "runtime" / "yawgate" / "sample.jpg"


def measure_command(name: str, program: str, *arguments: object) -> list[object]:
    """Through GNU time, since a child's own peak would include this process's."""
    command = ["/usr/bin/time", "-f", "%M", Path(sys.executable).with_name(program), *arguments]
    start = time.perf_counter()
    run = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
    return [name, time.perf_counter() - start, round(int(run.stderr.split()[-1]) * 1.024e-3)]


def measure_commands(directory: Path) -> Iterator[list[object]]:
    yield measure_command("predict, one 640x480 photo", "yawgate", "predict", PHOTO)
    for megapixels, size in ((12, (4000, 3000)), (108, (12000, 9000))):
        Image.open(PHOTO).resize(size).save(directory / "large.jpg")
        yield measure_command(
            f"predict, {megapixels} megapixels", "yawgate", "predict", directory / "large.jpg"
        )
    (directory / "many").mkdir()
    photos = itertools.cycle(sorted((DATA / "pointing04").glob("*/*.jpg")))
    for number, photo in zip(range(5000), photos, strict=False):
        (directory / "many" / f"{number}.jpg").symlink_to(photo.resolve())
    yield measure_command("predict, a directory of 5,000", "yawgate", "predict", directory / "many")

    with av.open(str(directory / "large.mp4"), "w") as output:
        stream = output.add_stream("h264", 15, {"preset": "veryfast"}, width=1920, height=1080)
        for frame in av.open(str(ROOT / "samples" / "visits.mp4")).decode(video=0):
            image = frame.to_image().resize((1920, 1080), box=(0, 60, 480, 330))
            output.mux(stream.encode(av.VideoFrame.from_image(image)))
        output.mux(stream.encode())
    decode = "import sys, yawgate.io.video as v; all(v.read_video(sys.argv[1]))"
    yield measure_command(
        "decoding alone, 465 frames of 1080p", "python", "-c", decode, directory / "large.mp4"
    )
    for command in ("watch", "predict"):
        yield measure_command(f"{command}, the same", "yawgate", command, directory / "large.mp4")
    turn = ROOT / "samples" / "calibration.mp4"
    yield measure_command(
        "calibrate, 16 s", "yawgate", "calibrate", turn, "-o", directory / "site.json"
    )

    videos = [DATA / "chair" / row["video"] for row in rows("chair/sequences.csv", "train")]
    decode = "import sys, av; [all(av.open(path).decode(video=0)) for path in sys.argv[1:]]"
    yield measure_command("decoding alone, 13 turns", "python", "-c", decode, *videos)
    fit = "yawgate-train", "fit", "-o", directory / "model.onnx"
    yield measure_command("fit, the same", *fit, DATA / "chair" / "sequences.csv")
    heads = rows("heads/labels.csv", "train")
    for copies in (1, 10):
        lines = [
            ",".join(
                [
                    str(DATA.resolve() / "heads" / row["image"]),
                    row["person"],
                    row["yaw"],
                    *(row[k] for k in "xywh"),
                ]
            )
            for row in heads
        ]
        (directory / "labels.csv").write_text(
            os.linesep.join(["image,person,yaw,x,y,w,h", *lines * copies])
        )
        yield measure_command(f"fit, {len(lines) * copies:,} rows", *fit, directory / "labels.csv")


def measure_tracker_memory() -> Iterator[list[object]]:
    frames = [frame.pixels.copy() for frame in read_video(ROOT / "samples" / "visits.mp4")]
    tracker, gate, arrivals = Tracker(), Gate(), 0
    for number, frame in zip(range(200_001), itertools.cycle(frames)):
        events = gate.update(tracker.update(frame, number / 15), number / 15)
        arrivals += sum(event.event == "arrived" for event in events)
        if number in (2000, 100_000, 200_000):
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            yield [number, arrivals, pages * os.sysconf("SC_PAGE_SIZE") / 1e6]


if __name__ == "__main__":
    table(["Frames", "Visits", "Resident MB"], measure_tracker_memory())
    with tempfile.TemporaryDirectory() as scratch:
        table(["Command", "Seconds", "Peak MB"], measure_commands(Path(scratch)))
