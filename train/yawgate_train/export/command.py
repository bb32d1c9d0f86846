"""The arguments of `yawgate-train export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from yawgate.extras import import_extra
from yawgate.log import escape_control_characters


def export(
    model_path: Annotated[Path, Argument(metavar="M.onnx")],
    c_directory: Annotated[
        Path | None, Option("--c", metavar="DIR", help="Write a C99 library here.")
    ] = None,
    portable_directory: Annotated[
        Path | None,
        Option("--portable", metavar="DIR", help="Write static graphs for NPU converters here."),
    ] = None,
    calibration_path: Annotated[
        Path | None,
        Option("--calibration", metavar="site.json", help="Compile this calibration into the C."),
    ] = None,
) -> None:
    """Export a model as a C library, or as graphs for an NPU."""
    if not (c_directory or portable_directory):
        raise BadParameter("give --c DIR, --portable DIR, or both.")
    if calibration_path and not c_directory:
        raise BadParameter("--calibration needs --c DIR.")
    import_extra("onnx", "train", "export")
    from yawgate import Calibration
    from yawgate.inference.bundle import COMPANIONS
    from yawgate.inference.model import Model

    from .c.export import generate_c_sources
    from .directory import write_directory
    from .portable import generate_portable_files

    model = Model(model_path)
    calibration = Calibration.load(calibration_path) if calibration_path else None
    exports: dict[Path, dict[str, bytes]] = {}  # both options may name one directory
    if c_directory:
        exports[c_directory.resolve()] = generate_c_sources(model, calibration)
    if portable_directory:
        exports.setdefault(portable_directory.resolve(), {}).update(generate_portable_files(model))
    companions = (model_path.with_name(f"{model_path.stem}.{name}.onnx") for name in COMPANIONS)
    inputs = [
        path for path in (model_path, calibration_path, *companions) if path and path.exists()
    ]
    for directory, contents in exports.items():
        write_directory(directory, contents, inputs)
    for path, first_file in (c_directory, "yawgate.h"), (portable_directory, "portable.json"):
        if path:
            print(f"Wrote {escape_control_characters(path)}; start with {first_file}.")
