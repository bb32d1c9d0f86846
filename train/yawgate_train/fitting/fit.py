"""`yawgate-train fit`: from training tables to a validated model file."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from yawgate import Estimator
from yawgate.errors import InputError
from yawgate.inference.model import Model
from yawgate.io.files import write_file
from yawgate.io.outputs import MODEL, check_output
from yawgate.log import escape_control_characters

from ..data.checks import check_entries, check_person_count, check_signs
from ..data.tables import Entry, Turn, read_training_entries
from ..export.provenance import build_provenance
from .assembly import build_graph, serialize_model
from .classes import add_classes
from .config import FitConfig
from .dataset import Dataset, build_dataset, relabel_turns
from .distortion import adapt_to_camera
from .encoder import Encoder
from .mappings import fit_mapping
from .samples import Samples
from .validation import ValidationReport

logger = logging.getLogger(__name__)


class FitResult(NamedTuple):
    """`model` is the content of a model file."""

    model: bytes
    report: ValidationReport
    dataset: Dataset


def run_fit(tables: Sequence[Path], output: Path, config: FitConfig, force: bool) -> None:
    """Fit a model, print its validation report, and write it unless that rejects it."""
    check_output(output, MODEL, [*tables, config.encoder or Model().name])
    model, report, dataset = fit_model(tables, config)
    if missed := dataset.missed:
        problem = f"no head found; {len(missed)} such images were left out"
        logger.warning("%s", missed[0].row.make_error(problem))
    print(report)
    if (reason := report.get_rejection_reason()) and not force:
        raise InputError(
            f"{output} was not written: {reason}. For a camera beside the door, use "
            "yawgate calibrate. To write it anyway, give --force"
        )
    write_file(output, model)
    samples = dataset.samples
    summary = f"Wrote {output}: {len(samples)} heads of {samples.person_count} people."
    print(escape_control_characters(summary))


def fit_model(tables: Sequence[Path], config: FitConfig) -> FitResult:
    """Fit a model on the train rows of `tables`. Raises InputError for a mistake in them."""
    entries = read_training_entries(tables)
    check_method(entries, config)
    # Without an encoder, the spread has to be measured on held-out people.
    check_person_count(entries, 1 if config.features == "encoder" else 2)
    base = load_encoder(config)
    check_entries(entries, needs_keyframes=config.method == "lin")

    encoder, distortion = adapt_to_camera(base, entries) if base else (None, None)
    check_signs(entries, encoder.estimator if encoder else Estimator())
    dataset = build_dataset(entries, config, encoder)
    relabel_turns(dataset, config)
    samples = dataset.samples
    result = fit_mapping(samples, config, encoder)

    regressor = result.regressor
    graph, outputs = build_graph(regressor, result.fit_spread())
    if config.classes:
        add_classes(graph, regressor.predict_points(samples), samples.yaw, config.classes)
        outputs.append("class")
    model = serialize_model(
        graph,
        outputs,
        dataset.cropper,
        regressor.mapping.n_features_in_,
        encoder.model if encoder else Model(),
        method=config.method,
        features=config.features,
        centers=len(regressor.mapping.centers_),
        classes=config.classes,
        lens=distortion and distortion.to_metadata(),
        symmetric=regressor.symmetric,
        trained_on=build_provenance(entries),
    )
    baseline = result.samples
    if distortion:
        baseline = _predict_baseline(entries, config, base) or baseline
    return FitResult(
        model, ValidationReport.from_result(result, distortion, base, baseline), dataset
    )


def _predict_baseline(
    entries: Sequence[Entry], config: FitConfig, base: Encoder | None
) -> Samples | None:
    """Return the samples without the undistortion, or None if too few heads are then found.

    Turns are labelled again, since labels that follow one model's predictions favour that model.
    """
    try:
        dataset = build_dataset(entries, config, base)
        relabel_turns(dataset, config)
    except InputError:
        return None
    return dataset.samples


def check_method(entries: Sequence[Entry], config: FitConfig) -> None:
    """Raise InputError if `config.method` cannot label one of `entries`."""
    for entry in entries if config.method == "hu" else ():
        if not isinstance(entry, Turn):
            raise entry.row.make_error(
                "--method hu needs the videos of a sequences.csv, not photos"
            )


def load_encoder(config: FitConfig) -> Encoder | None:
    """Return the encoder that `config` names, or None if it fits on pixels."""
    return Encoder(config.encoder) if config.features == "encoder" else None
