"""`yawgate-train evaluate`: scores a model through the runtime, or a `FitConfig` by person."""

import logging
from collections.abc import Sequence
from pathlib import Path

from yawgate import Estimator
from yawgate.cli.shell import print_json
from yawgate.extras import import_extra
from yawgate.io.files import write_file
from yawgate.io.outputs import HTML, check_output
from yawgate.log import escape_control_characters

from ..data.checks import check_entries, check_person_count, check_signs
from ..data.tables import Turn, read_entries, read_training_entries
from ..export.provenance import count_trained_people
from ..fitting.config import FitConfig
from ..fitting.dataset import build_dataset
from ..fitting.distortion import adapt_to_camera
from ..fitting.fit import check_method, load_encoder
from .inference import predict_entries
from .labels import FrameLabels
from .leave_one_out import MAX_FOLDS, predict_leave_one_out
from .metrics import LABEL_KINDS, Evaluation, format_tables

logger = logging.getLogger(__name__)


def run_evaluate(
    tables: Sequence[Path],
    subject: Path | FitConfig,
    truth: Path | None,
    report: Path | None,
    as_json: bool,
    jobs: int,
) -> None:
    """Print the result of `evaluate` as tables or JSON, and write the HTML `report` if given."""
    if report:
        import_extra("matplotlib", "train", "a report")
        check_output(report, HTML, tables)
    result = evaluate(tables, subject, truth, jobs)
    summaries = result.summarize()
    if as_json:
        summary, default = summaries.values()
        print_json({"title": result.title, "labels": result.labels, **summary, "default": default})
    else:
        print(escape_control_characters(result.title), LABEL_KINDS[result.labels], sep="\n")
        for rows in format_tables(summaries):
            print("", *("{:<16}{:>12}{:>15}".format(*row) for row in rows), sep="\n")
    if report:
        from .report import render_report

        write_file(report, render_report(result))


def evaluate(
    tables: Sequence[Path], subject: Path | FitConfig, truth: Path | None = None, jobs: int = 1
) -> Evaluation:
    """Return the predictions of `subject` and of the default model, with the same labels.

    `subject` is a model file, or a configuration. `jobs` processes run (-1: one for each core).
    `truth` is a table of the exact yaws of video frames. Raises InputError for a wrong table.
    """
    entries, default = read_entries(tables), Estimator()
    labels = FrameLabels.from_table(truth) if truth else None
    models = {"the default model": default}
    if isinstance(subject, FitConfig):
        check_method(entries, subject)
        check_person_count(trainable := read_training_entries(tables), 2)
        check_entries(entries, needs_keyframes=subject.method == "lin" or not truth)
        base = load_encoder(subject)
        encoder = adapt_to_camera(base, trainable)[0] if base else None
        check_signs(entries, encoder.estimator if encoder else default)
        dataset = build_dataset(entries, subject, encoder)
        predictions = predict_leave_one_out(dataset, subject, encoder, jobs)
        (baseline,) = predict_entries([default], entries, subject, jobs)
        is_grouped = len({entry.person for entry in trainable}) > MAX_FOLDS
        folds = f"in {MAX_FOLDS} folds by person" if is_grouped else "leaving one person out"
        title = f"{subject.method} on {subject.features}, {folds}"
    else:
        estimator = Estimator(subject)
        held_out = [entry for entry in entries if entry.split != "train"]
        entries = held_out or entries
        check_entries(entries, needs_keyframes=not truth)
        # The default model is the reference, unless this one undoes the camera's distortion.
        check_signs(entries, estimator if estimator.model.metadata.get("lens") else default)
        paper = FitConfig(features="pixels")
        predictions, baseline = predict_entries([estimator, default], entries, paper, jobs)
        splits = " and ".join(sorted({entry.split for entry in held_out}))
        title = f"{subject.name} on {f'the {splits} rows' if held_out else 'all rows'}"
        models = {subject.name: estimator} | models
    for name, model in models.items():
        provenance = model.model.metadata.get("trained_on", {})
        if count := count_trained_people(provenance, (entry.person for entry in entries)):
            message = "%s was trained on %d of these people, so its errors are understated"
            logger.warning(message, name, count)
    kind = "given"
    if turns := [entry for entry in entries if isinstance(entry, Turn)]:
        kind, labels = ("exact", labels) if labels else ("estimated", FrameLabels.estimate(turns))
        predictions, baseline = labels.relabel(predictions), labels.relabel(baseline)
    return Evaluation(title, kind, {"Evaluated": predictions, "Default model": baseline})
