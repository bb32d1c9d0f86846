"""Renders an evaluation as one self-contained HTML page."""

import base64
import io
from html import escape
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from yawgate import Box
from yawgate.inference.crop import Cropper, Offsets
from yawgate.io.images import to_pixels
from yawgate.io.video import read_video
from yawgate.log import escape_control_characters

from ..data.tables import Turn
from .metrics import LABEL_KINDS, Evaluation, Predictions, format_number, format_tables

_THUMBNAIL_CROPPER = Cropper(120, 120, Offsets(0.25, 0.25, 0.25, 0.25))
_WORST_CROP_COUNT = 16
"""Two rows of the page."""
_FRAMES_PER_CROP = 30
"""One crop is shown of so many frames, or a single bad second would fill the page."""
_MAX_PLOTTED_POINTS = 8000
"""More would only hide each other."""
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1000px; margin: 2em auto; padding: 0 1em }
img { max-width: 100% } h2 { margin-top: 1.6em }
.row { display: flex; flex-wrap: wrap; gap: 1em 3em; align-items: flex-start; overflow-x: auto }
table { border-collapse: collapse } th, td { padding: .15em .7em; text-align: right }
th { border-bottom: 1px solid #888 } tr > :first-child { text-align: left; padding-left: 0 }
.crops { gap: 5px } figure { margin: 0; width: 120px; font-size: 12px; overflow-wrap: anywhere }
"""


def render_report(evaluation: Evaluation) -> str:
    """Return the page, with its plots and the worst crops embedded."""
    title, results = escape_control_characters(evaluation.title), evaluation.predictions
    summaries = evaluation.summarize()
    tables = "".join(map(_render_table, reversed(format_tables(summaries))))
    sections = {
        "Errors": f'<div class="row">{tables}</div>',
        "Predicted yaws, and mapped points": _embed_image(_plot_predictions(results)),
        "Error and signed bias by labelled yaw": _embed_image(_plot_errors_by_yaw(summaries)),
        "By person": _render_groups(summaries, "by_person", "Person"),
        "By tag": _render_groups(summaries, "by_tag", "Tag"),
        "The worst crops": _render_worst_crops(next(iter(results.values()))),
    }
    body = "".join(f"<h2>{heading}</h2>{content}" for heading, content in sections.items())
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1>"
        f"<p>{LABEL_KINDS[evaluation.labels]}</p>"
        f"<p>Yaw in degrees. Bias is the mean of prediction minus label.</p>{body}</html>"
    )


def _render_table(rows: list[list[str]]) -> str:
    lines = (
        "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for index, row in enumerate(rows)
        for tag in ["td" if index else "th"]
    )
    return f"<table>{''.join(lines)}</table>"


def _render_groups(summaries: dict[str, dict[str, Any]], key: str, heading: str) -> str:
    groups = next(iter(summaries.values()))[key]
    if not groups:
        return "<p>The data has no tags column.</p>"
    kinds = ("error", "bias")
    rows = [[heading, "Heads", *(f"{name}: {kind}" for name in summaries for kind in kinds)]]
    for name, group in groups.items():
        cells = (
            format_number(s[key].get(name, {}).get(k)) for s in summaries.values() for k in kinds
        )
        rows.append([name, str(group["heads"]), *cells])
    return f'<div class="row">{_render_table(rows)}</div>'


def _plot_predictions(results: dict[str, Predictions]) -> Figure:
    figure = Figure((10, 4.6 * len(results)), layout="constrained")
    grid = figure.subplots(len(results), 2, squeeze=False)
    circle = np.linspace(0, 2 * np.pi, 200)
    for (name, predictions), (left, right) in zip(results.items(), grid, strict=True):
        shown = slice(None, None, len(predictions.labels) // _MAX_PLOTTED_POINTS + 1)
        labels, ticks = predictions.labels[shown], range(-180, 181, 90)
        left.plot([-180, 180], [-180, 180], color="grey", linewidth=0.8)
        left.scatter(labels, predictions.yaw[shown], s=4, alpha=0.5)
        left.set(title=name, xlabel="Labelled yaw", ylabel="Prediction", xticks=ticks, yticks=ticks)
        right.plot(np.cos(circle), np.sin(circle), color="grey", linewidth=0.8)
        x1, x2 = predictions.points[shown].T
        dots = right.scatter(x1, x2, 4, labels, cmap="hsv", vmin=-180, vmax=180)
        right.set(title=name, xlabel="x1", ylabel="x2", aspect="equal")
        figure.colorbar(dots, label="Labelled yaw", ticks=ticks)
    return figure


def _plot_errors_by_yaw(summaries: dict[str, dict[str, Any]]) -> Figure:
    figure = Figure((10, 3.6), layout="constrained")
    for axes, kind in zip(figure.subplots(1, 2), ("error", "bias"), strict=True):
        for name, summary in summaries.items():
            bins = summary["by_yaw"]
            values = np.array([group[kind] for group in bins.values()], float)
            axes.plot(list(map(int, bins)), values, marker="o", label=name)
        axes.axhline(0, color="grey", linewidth=0.8)
        axes.set(xlabel="Labelled yaw", ylabel=f"Mean {kind}")
        axes.legend()
    return figure


def _render_worst_crops(predictions: Predictions) -> str:
    errors = np.nan_to_num(np.abs(predictions.signed_errors), nan=-1)
    worst: dict[object, int] = {}
    for index in np.argsort(-errors).tolist():
        if len(worst) < _WORST_CROP_COUNT and errors[index] >= 0:
            block = predictions.frame_numbers[index] // _FRAMES_PER_CROP
            worst.setdefault((id(predictions.entries[index]), block), index)
    cards = []
    for index in worst.values():
        entry, number = predictions.entries[index], predictions.frame_numbers[index]
        if isinstance(entry, Turn):
            frame = next(f.pixels for f in read_video(entry.path) if f.number == number)
            location = f"{entry.path.name}, frame {number}"
        else:
            frame, location = to_pixels(entry.path), f"{entry.path.name}, row {entry.row.line}"
        crop = Image.fromarray(_THUMBNAIL_CROPPER(frame, Box(*predictions.boxes[index])))
        caption = f"label {predictions.labels[index]:.0f}, predicted {predictions.yaw[index]:.0f}"
        source = escape(escape_control_characters(location))
        cards.append(f"<figure>{_embed_image(crop)}<b>{caption}</b><br>{source}</figure>")
    return f'<div class="row crops">{"".join(cards)}</div>'


def _embed_image(image: Figure | Image.Image) -> str:
    data = io.BytesIO()
    if isinstance(image, Figure):
        image.savefig(data, format="png", dpi=100, metadata={"Software": None})
    else:
        image.save(data, "PNG")
    return f'<img alt="" src="data:image/png;base64,{base64.b64encode(data.getvalue()).decode()}">'
