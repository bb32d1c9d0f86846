"""Parses the arguments of `yawgate-train`. Each command imports its code when it runs."""

import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from yawgate.cli.shell import Json, run
from yawgate.extras import import_extra

from .export.command import export
from .fitting.config import EllipseMethod, Features, FitConfig, Method
from .networks import command

Output = Annotated[Path, Option("--output", "-o", metavar="FILE")]
MethodOption = Annotated[Method, Option(help="Labels from keyframes (lin) or from Isomap (hu).")]
FeaturesOption = Annotated[Features, Option(help="The input of the RBF mapping.")]
Centers = Annotated[int | None, Option(metavar="M", min=1, max=4096, help="RBF centres to fit.")]
EllipseOption = Annotated[EllipseMethod, Option(help="The ellipse fitter of Hu's method.")]
EncoderOption = Annotated[
    Path | None, Option(metavar="M.onnx", help="Take the encoder from this model.")
]
Seed = Annotated[int, Option(min=0, max=2**32 - 1)]


def fit(
    data: Annotated[list[Path], Argument(metavar="DATA...", help="labels.csv or sequences.csv.")],
    output: Output,
    method: MethodOption = "lin",
    features: FeaturesOption = "encoder",
    centers: Centers = None,
    ellipse: EllipseOption = "bootstrap",
    classes: Annotated[
        int | None, Option(metavar="N", min=2, max=36, help="Also predict one of N pose classes.")
    ] = None,
    encoder: EncoderOption = None,
    seed: Seed = 0,
    force: Annotated[bool, Option("--force", help="Write a model that fails validation.")] = False,
) -> None:
    """Fit the RBF mapping on the train rows, validate it, and write one ONNX model."""
    _require_train_extra("fit")
    from .fitting.fit import run_fit

    config = FitConfig(method, features, centers, ellipse, classes, encoder, seed)
    run_fit(data, output, config, force)


def evaluate(
    data: Annotated[list[Path], Argument(metavar="[M.onnx] DATA...", help="A model, and tables.")],
    model: Annotated[
        Path | None, Option(metavar="M.onnx", help="Score this model, and not the fit options.")
    ] = None,
    truth: Annotated[
        Path | None, Option(metavar="truth.csv", help="Exact yaws (video, frame, yaw) to score on.")
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a report.")] = None,
    as_json: Json = False,
    method: MethodOption = "lin",
    features: FeaturesOption = "encoder",
    centers: Centers = None,
    ellipse: EllipseOption = "bootstrap",
    encoder: EncoderOption = None,
    seed: Seed = 0,
    jobs: Annotated[int | None, Option(min=1, help="Processes; one a core by default.")] = None,
) -> None:
    """Score a model through the runtime, or fit options by leave-one-person-out."""
    _require_train_extra("evaluate")
    from .evaluation.evaluation import run_evaluate

    if model is None and len(data) > 1 and data[0].suffix.lower() == ".onnx":
        model, *data = data
    config = FitConfig(method, features, centers, ellipse, None, encoder, seed)
    if model and config != FitConfig():
        raise typer.BadParameter("give a model or fit options, not both.")
    run_evaluate(data, model or config, truth, report, as_json, jobs or -1)


def label(
    videos: Annotated[list[Path], Argument(metavar="VIDEO...", help="One whole turn in each.")],
    output: Output = Path("sequences.csv"),
    force: Annotated[bool, Option("--force", help="Replace the output if it exists.")] = False,
) -> None:
    """Propose each turn's keyframes, and draw a contact sheet for checking them."""
    _require_train_extra("label")
    from .fitting.labeling import run_label

    if not run_label(videos, output, force):
        raise typer.Exit(1)


def _require_train_extra(purpose: str) -> None:
    for module in ("sklearn", "onnx", "tqdm"):
        import_extra(module, "train", purpose)


def main() -> None:
    """Run `yawgate-train`."""
    # Threads that spin while they wait make a fit four times slower once any core is busy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    commands = fit, evaluate, label, command.encoder, export
    run("yawgate-train", "Fit, evaluate and export yawgate models.", *commands)
