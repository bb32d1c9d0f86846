"""CPU time and peak memory of `label`, `fit` and `evaluate`, on an input and on ten times it.

python benchmarks/training_speed.py
"""

import csv
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from common import DATA, rows, table

TURN_COUNT, PERSON_COUNT, HEADS_PER_PERSON = 2, 4, 64
PROGRAM = Path(sys.executable).with_name("yawgate-train")


def measure(*arguments: object) -> list[object]:
    """Return the command's CPU seconds and peak megabytes."""
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen([PROGRAM, *map(str, arguments)], **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return [usage.ru_utime + usage.ru_stime, round(usage.ru_maxrss / 1024)]


def write_table(path: Path, table_rows: list[dict[str, str]]) -> Path:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(table_rows[0]))
        writer.writeheader()
        writer.writerows(table_rows)
    return path


def create_commands(directory: Path, scale: int) -> dict[str, list[object]]:
    turns = (rows("chair/sequences.csv", "train") * 2)[: TURN_COUNT * scale]
    for index, row in enumerate(turns):
        (video := directory / f"{scale}-{index}.mp4").symlink_to(DATA / "chair" / row["video"])
        turns[index] = row | {"video": str(video), "person": str(index)}
    people: dict[str, list[dict[str, str]]] = {}
    for row in rows("heads/labels.csv", "train"):
        row["image"] = str(DATA / "heads" / row["image"])
        people.setdefault(row["person"], []).append(row)
    chosen = list(people.values())[: PERSON_COUNT * scale]
    photos = [row for person in chosen for row in person[:HEADS_PER_PERSON]]
    sequences = write_table(directory / f"sequences-{scale}.csv", turns)
    labels = write_table(directory / f"labels-{scale}.csv", photos)
    model = directory / "fitted.onnx"
    return {
        "`label`, turns": ["label", *(r["video"] for r in turns), "-o", directory / f"{scale}.csv"],
        "`fit`, turns": ["fit", sequences, "-o", model],
        "`fit`, photos": ["fit", labels, "-o", model],
        "`evaluate` a model, turns": ["evaluate", model, sequences],
        "`evaluate` a model, photos": ["evaluate", model, labels],
        "`evaluate` the default fit, photos": ["evaluate", labels, "--jobs", 1],
    }


def measure_commands(directory: Path) -> Iterator[list[object]]:
    small, large = (create_commands(directory, scale) for scale in (1, 10))
    for name in small:
        yield [name, *measure(*small[name]), *measure(*large[name])]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        header = ["Command", "CPU, s", "MB", "Ten times: CPU, s", "MB"]
        table(header, measure_commands(Path(temporary)))
