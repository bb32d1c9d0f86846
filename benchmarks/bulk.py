"""`predict --csv`: its speed with two jobs, and its memory over 200,000 files.

python benchmarks/bulk.py [speed] [memory]   run it on an idle machine with two cores or more
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from common import DATA, table
from PIL import Image

PHOTO_COUNT, ROUNDS = 5000, 2
FILE_COUNTS = 2000, 20_000, 200_000
LINKS_PER_FILE = 50_000
"""ext4 allows 65,000."""


def run_predict(directory: Path, jobs: int) -> tuple[float, float, float]:
    """Return the wall seconds, the CPU seconds and the largest process's peak megabytes."""
    command = [sys.executable, "-m", "yawgate", "predict", directory, "--csv", "--jobs", str(jobs)]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure_speed(directory: Path) -> Iterator[list[object]]:
    for index, photo in enumerate(sorted((DATA / "wild/photos").rglob("*.*"))[:PHOTO_COUNT]):
        (directory / f"{index}{photo.suffix}").symlink_to(photo)
    rounds = [[run_predict(directory, jobs) for jobs in (1, 2)] for _ in range(ROUNDS)]
    best = [min(runs) for runs in zip(*rounds, strict=True)]
    for jobs, (wall, cpu, _) in enumerate(best, 1):
        yield [jobs, wall, cpu, best[0][0] / wall]


def measure_memory(directory: Path) -> Iterator[list[object]]:
    """The images are too small to search, so that 200,000 take about a minute."""
    for previous_count, count in zip((0, *FILE_COUNTS), FILE_COUNTS, strict=False):
        for index in range(previous_count, count):
            path = directory / f"IMG_{index:06}.png"
            if index % LINKS_PER_FILE == 0:
                Image.new("L", (8, 8)).save(original := path)
            else:
                path.hardlink_to(original)
        yield [count, *(round(run_predict(directory, jobs)[2]) for jobs in (1, 2))]


if __name__ == "__main__":
    for name, measure, header in (
        ("speed", measure_speed, ["Jobs", "Wall, s", "CPU, s", "Times faster"]),
        ("memory", measure_memory, ["Files", "One job, MB", "Two jobs, MB"]),
    ):
        if name in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as temporary:
                table(header, measure(Path(temporary)))
