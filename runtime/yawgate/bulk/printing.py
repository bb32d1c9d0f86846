"""Prints the results of `predict` as a text table, JSON Lines or CSV."""

import csv
import json
import logging
import sys
from collections.abc import Iterable, Iterator
from typing import Any, Literal, TypeAlias

from ..head import Head
from ..io.cells import escape_cell, escape_path_cell
from ..log import escape_control_characters
from .prediction import FrameResult

logger = logging.getLogger(__name__)

OutputFormat: TypeAlias = Literal["text", "json", "csv"]
_HEAD_COLUMNS = "yaw", "pitch", "roll", "spread", "score", "class"
CSV_COLUMNS = "source", "frame", "width", "height", *"xywh", *_HEAD_COLUMNS, "error"
_TEXT_HEADER = "    yaw  spread  pitch   roll  score  box                   frame  source"


def print_results(results: Iterable[FrameResult], output_format: OutputFormat) -> int:
    """Print each result as it arrives, log each failure, and return the number of failures."""
    writer = csv.DictWriter(sys.stdout, CSV_COLUMNS, extrasaction="ignore", lineterminator="\n")
    if output_format == "csv":
        writer.writeheader()
    failure_count, has_text_header = 0, False
    for result in results:
        source, frame_number, _, heads, error = result
        if error:
            logger.error("%s: %s", source, error)
            failure_count += 1
        if output_format == "csv":
            writer.writerows(_format_csv_rows(result))
        elif output_format == "json" and not error:
            fields = {"source": source, "frame": frame_number}
            print(json.dumps(fields | {"heads": [head.to_dict() for head in heads]}))
        elif not error:
            if not has_text_header:
                print(_TEXT_HEADER)
                has_text_header = True
            for cells in map(_format_text_cells, heads) if heads else ["no head"]:
                print(f"{cells:<58}{frame_number:>6}  {escape_control_characters(source)}")
        sys.stdout.flush()
    return failure_count


def _format_csv_rows(result: FrameResult) -> Iterator[dict[str, Any]]:
    width, height = result.size or (None, None)
    source = escape_path_cell(result.source)
    row = {"source": source, "frame": result.frame_number, "width": width, "height": height}
    if not result.heads:
        yield row | {"error": escape_cell(result.error or "")}
    for fields in map(Head.to_dict, result.heads):
        yield row | fields | dict(zip("xywh", fields["box"], strict=True))


def _format_text_cells(head: Head) -> str:
    roll = "-" if head.roll is None else f"{head.roll:+.1f}"
    box = ",".join(f"{value:.0f}" for value in head.box)
    pose_class = "" if head.pose_class is None else f" class {head.pose_class}"
    angles = f"{head.yaw:+7.1f}{head.spread:8.1f}{head.pitch:+7.1f}{roll:>7}"
    return f"{angles}{head.score:7.2f}  {box}{pose_class}"
