"""`yawgate-train label`: proposes keyframes, and writes a table and a contact sheet of them."""

import csv
import io
import logging
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw

from yawgate.errors import InputError
from yawgate.io.files import write_file
from yawgate.io.images import save_image
from yawgate.io.outputs import CSV, IMAGE, check_output
from yawgate.log import escape_control_characters

from ..data.keyframes import THUMBNAIL_CROPPER, KeyframeProposal, propose_keyframes
from ..data.tables import KEY_VIEWS
from ..progress import show_progress
from .distortion import HeadCrop, estimate_distortion, prepend_undistortion
from .encoder import Encoder

logger = logging.getLogger(__name__)

_FRAME_COLUMNS = *KEY_VIEWS, "end"


def run_label(videos: Sequence[Path], output: Path, force: bool) -> bool:
    """Write the table `output` and its contact sheet. Return whether every video was labelled."""
    sheet = output.with_suffix(".sheet.png")
    check_output(output, CSV, videos, overwrite=force)
    check_output(sheet, IMAGE, videos)
    for video in videos:
        if not video.is_file():
            raise InputError(f"{video}: no such file")
        _format_path(video, output.parent)
    if proposals := label_videos(videos):
        write_file(output, _format_table(proposals, output.parent))
        save_image(_draw_contact_sheet(proposals), sheet)
        message = f"Wrote {output}. Its keyframes are model-labelled: check them in {sheet}."
        print(escape_control_characters(message))
    return len(proposals) == len(videos)


def label_videos(videos: Sequence[Path]) -> list[KeyframeProposal]:
    """Return the keyframes of each video that has a whole turn, and log an error for the others."""
    encoder = Encoder()
    proposals, errors = _propose_all(videos, encoder)
    heads = [HeadCrop(str(p.video), crop) for p in proposals for crop in p.crops]
    # Keyframes predicted from distorted heads would teach a fit the error that it should remove.
    if distortion := estimate_distortion(heads, encoder.model):
        proposals, errors = _propose_all(videos, prepend_undistortion(distortion, encoder))
    for error in errors:
        logger.error("%s", error)
    return proposals


def _propose_all(
    videos: Sequence[Path], encoder: Encoder
) -> tuple[list[KeyframeProposal], list[str]]:
    proposals, errors = [], []
    for video in show_progress(videos, "Labelling"):
        try:
            proposals.append(propose_keyframes(video, encoder.estimator))
        except InputError as error:
            errors.append(str(error))
    return proposals, errors


def _format_path(video: Path, table_directory: Path) -> str:
    path = Path(os.path.relpath(video.resolve(), table_directory.resolve())).as_posix()
    try:
        path.encode()
    except UnicodeEncodeError:
        raise InputError(f"{video}: its path is not UTF-8, as tables are; rename it") from None
    return path


def _format_table(proposals: Sequence[KeyframeProposal], table_directory: Path) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["video", "person", *_FRAME_COLUMNS])
    stem_counts = Counter(proposal.video.stem for proposal in proposals)
    for proposal in proposals:
        path, stem = _format_path(proposal.video, table_directory), proposal.video.stem
        person = escape_control_characters(stem) if stem_counts[stem] == 1 else path
        # "./" names the same file, and keeps the row from being read as a formula or a comment.
        cells = (c if c[0].isalnum() or c[0] == "." else f"./{c}" for c in (path, person))
        writer.writerow([*cells, *(proposal.frames[view] for view in _FRAME_COLUMNS)])
    return text.getvalue()


def _draw_contact_sheet(proposals: Sequence[KeyframeProposal]) -> Image.Image:
    side, caption_height = THUMBNAIL_CROPPER.width, 40
    row_height = side + caption_height
    sheet = Image.new("L", (side * len(_FRAME_COLUMNS), row_height * len(proposals)), 255)
    draw = ImageDraw.Draw(sheet)
    for row, proposal in enumerate(proposals):
        top = row * row_height
        draw.text((4, top + 3), escape_control_characters(proposal.video.name), 0, font_size=15)
        for column, view in enumerate(_FRAME_COLUMNS):
            left = column * side
            draw.text((left + 4, top + 22), f"{view} {proposal.frames[view]}", 0, font_size=13)
            sheet.paste(Image.fromarray(proposal.thumbnails[view]), (left, top + caption_height))
    return sheet
