"""What the benchmarks share: where the data is, and how figures are printed and timed."""

import csv
import os
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("YAWGATE_DATA", ROOT.parent / "shared" / "data"))


def rows(path: str, split: str | None = None) -> list[dict[str, str]]:
    with (DATA / path).open() as file:
        return [row for row in csv.DictReader(file) if split is None or row["split"] == split]


def box_of(row: dict[str, str]) -> list[float]:
    return [float(row[name]) for name in "xywh"]


def table(header: Sequence[str], body: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, row by row as they are computed."""
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in body:
        cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)


def cpu_seconds(work: Callable[[], object], repeats: int) -> float:
    work()
    start = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - start) / repeats
