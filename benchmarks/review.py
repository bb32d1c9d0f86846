"""Measures `yawgate review`: the sites cut into segments, and long recordings at 1080p.

Usage: python benchmarks/review.py [MINUTES], 60 by default. Each row runs for minutes.
"""

import itertools
import os
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import av
import numpy as np
from common import DATA, ROOT, table

from yawgate.config import DoorConfig
from yawgate.review.runner import review_recordings

FPS = 15
START = datetime(2027, 1, 31, 8, tzinfo=UTC)
DECODE_ONLY = """
import av, sys
for path in sys.argv[1:]:
    with av.open(path) as video:
        video.streams.video[0].codec_context.thread_count = 1
        for _ in video.decode(video=0): pass
"""


def read_frames(path):
    with av.open(path) as video:
        yield from video.decode(video=0)


def write_segment(path, frames, size, start_s=0):
    with av.open(path, "w") as video:
        video.metadata["creation_time"] = (START + timedelta(seconds=start_s)).isoformat()
        stream = video.add_stream("libx264", FPS, {"preset": "veryfast", "g": "30", "crf": "23"})
        stream.codec_context.width, stream.codec_context.height = size
        for index, frame in enumerate(frames):
            frame = frame.reformat(*size, "yuv420p")
            frame.pts, frame.time_base, frame.pict_type = index, 1 / stream.average_rate, 0
            video.mux(stream.encode(frame))
        video.mux(stream.encode())


def compare_segments(site, directory):
    clip = DATA / "sites" / site / "visits.mp4"
    directory.mkdir()
    for index, frames in enumerate(itertools.batched(read_frames(clip), 6 * FPS)):
        write_segment(directory / f"{index}.mp4", frames, (480, 360), 6 * index)
    tables = (review_recordings([path], DoorConfig(), None) for path in (clip, directory))
    return site, *(", ".join(row["blocked_by"] or "faced" for row in rows) for rows in tables)


def make_minute(is_busy):
    """A minute of the sample door with sensor noise: its four visits twice, or else one visit."""
    frames = list(read_frames(ROOT / "samples" / "visits.mp4"))
    visits = frames + frames[:1] * (30 * FPS - len(frames))
    minute = visits * 2 if is_busy else frames[:165] + frames[:1] * (60 * FPS - 165)
    noise = np.random.default_rng(0).normal(0, 2, (7, 1080, 1920)).round().astype(np.int16)
    for index, frame in enumerate(minute):
        planes = frame.reformat(1920, 1080, "yuv420p").to_ndarray()
        planes[:1080] = (planes[:1080] + noise[index % len(noise)]).clip(0, 255)
        yield av.VideoFrame.from_ndarray(planes, "yuv420p")


def repeat_segment(path, directory, count):
    directory.mkdir()
    for index in range(count):
        with av.open(path) as source, av.open(directory / f"{index:03}.mp4", "w") as copy:
            copy.metadata["creation_time"] = (START + timedelta(minutes=index)).isoformat()
            stream = copy.add_stream_from_template(source.streams.video[0])
            for packet in filter(lambda packet: packet.size, source.demux(video=0)):
                packet.stream = stream
                copy.mux(packet)
    return sorted(directory.iterdir())


def measure_processes(*argument_lists):
    """Run them side by side, under the same load. Return each one's CPU seconds and peak MB."""
    # Through a small wrapper, because a child inherits its parent's peak memory.
    wrapper = "import os,sys,subprocess as s; u=os.wait4(s.Popen(sys.argv[1:]).pid,0); "
    wrapper += "assert not u[1]; print(u[2].ru_utime+u[2].ru_stime, u[2].ru_maxrss/1024)"
    commands = ([sys.executable, "-c", wrapper, sys.executable, *a] for a in argument_lists)
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]
    return [tuple(map(float, process.communicate()[0].split())) for process in processes]


def measure_recording(label, is_busy, minutes, directory):
    directory.mkdir()
    write_segment(directory / "minute.mp4", make_minute(is_busy), (1920, 1080))
    paths = repeat_segment(directory / "minute.mp4", directory / "segments", minutes)
    report = directory / "report.html"
    review = "-m", "yawgate", "review", "--log-level", "warning", "-o", report
    ((_, short_mb),) = measure_processes([*review, *paths[: max(minutes // 10, 1)]])
    (cpu_s, peak_mb), (decode_s, _) = measure_processes(
        [*review, *paths], ["-c", DECODE_ONLY, *paths]
    )
    mbit_s, page_mb = os.path.getsize(paths[0]) * 8 / 60e6, report.stat().st_size / 1e6
    return label, mbit_s, cpu_s, cpu_s / decode_s, peak_mb, peak_mb / short_mb, page_mb


def main():
    minutes = int(sys.argv[1]) if sys.argv[1:] else 60
    with tempfile.TemporaryDirectory() as name:
        sites = "level", "sample", "side", "high"
        rows = (compare_segments(site, Path(name, site)) for site in sites)
        table(["Site", "Whole file", "6 s segments"], rows)
        cases = ("1 visit a minute", False), ("8 visits a minute", True)
        header = "Mbit/s", "CPU s", "Over decoding", "Peak MB", "Over a tenth", "Page MB"
        rows = (measure_recording(*case, minutes, Path(name, case[0])) for case in cases)
        table([f"{minutes} minutes at 1080p", *header], rows)


if __name__ == "__main__":
    main()
