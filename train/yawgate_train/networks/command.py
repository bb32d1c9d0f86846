"""yawgate-train encoder"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from yawgate.errors import InputError
from yawgate.extras import import_extra
from yawgate.io.files import check_writable, write_file
from yawgate.log import escape_control_characters

from .config import TrainingConfig

Paths = list[Path] | None


def encoder(
    data: Annotated[list[Path], Argument(metavar="DATA...", help="labels.csv with exact angles.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE")],
    backgrounds: Annotated[
        Path, Option(metavar="index.csv", help="Its image column lists photos without people.")
    ],
    photos: Annotated[
        Paths, Option(metavar="DIR", help="Real photos: photos.csv, labels.csv, ignore.csv.")
    ] = None,
    close_ups: Annotated[
        Paths, Option(metavar="labels.csv", help="Real faces that fill their images.")
    ] = None,
    markers: Annotated[
        Paths,
        Option(metavar="labels.csv", help="Photos whose angles are only where people looked."),
    ] = None,
    start: Annotated[
        Path | None, Option(metavar="M.onnx", help="Start from this model's weights.")
    ] = None,
    finder: Annotated[
        bool, Option("--finder", help="Train the proposal network instead of the encoder.")
    ] = False,
    bundle: Annotated[
        bool, Option("--bundle", help="Also train the proposal network and the verifier.")
    ] = False,
    successor: Annotated[
        bool, Option("--successor", help="Accept the --start model's calibrations.")
    ] = False,
    proposals: Annotated[
        Path | None,
        Option(metavar="finder.onnx", help="Mine negatives with this proposal network."),
    ] = None,
    teacher: Annotated[
        str | None, Option(metavar="NAME", help="Fine-tune this DINOv2 model, and distill it.")
    ] = None,
    device: Annotated[
        str | None, Option(metavar="cpu|cuda[:N]", help="By default, CUDA where it exists.")
    ] = None,
    steps: Annotated[int, Option(min=1, help="Batches to train on.")] = TrainingConfig.steps,
    minutes: Annotated[
        float | None, Option(min=0.01, help="Finish in this time, if the steps take longer.")
    ] = None,
    batch_size: Annotated[
        int | None, Option(min=32, max=16_384, help="Crops a step: 128, or 1,024 on a GPU.")
    ] = None,
    rate: Annotated[float | None, Option(min=1e-6, max=0.1, help="The peak learning rate.")] = None,
    pose_weight: Annotated[
        float, Option(min=0, max=100, help="Of the exact angles' loss, against the score's.")
    ] = TrainingConfig.pose_weight,
    seed: Annotated[int, Option(min=0, max=2**32 - 1)] = 0,
    checkpoint: Annotated[
        Path | None,
        Option(metavar="FILE.pt", help="Resumed if it exists. Beside the output by default."),
    ] = None,
) -> None:
    """Train the encoder, fit the RBF mapping on it, and export the whole model."""
    options = {name: value for name, value in locals().items() if value is not None}
    del options["output"]
    checkpoint_path = options.pop("checkpoint", output.with_suffix(".pt"))
    if finder and (bundle or teacher):
        raise InputError("--finder trains only the proposal network: omit --bundle and --teacher")
    for module in ("torch", "onnx", "sklearn"):
        import_extra(module, "encoder", "training the encoder")
    from .build import build_bundle

    for path in (output, checkpoint_path):
        check_writable(path)
        if path.resolve() in (given.resolve() for given in (*data, start, proposals) if given):
            raise InputError(f"the output would overwrite {path}")
    graphs = build_bundle(TrainingConfig(**options), checkpoint_path)
    for name, graph in graphs.items():
        path = output.with_suffix(f".{name}.onnx") if name else output
        write_file(path, graph)
        print(f"Wrote {escape_control_characters(path)}.")
