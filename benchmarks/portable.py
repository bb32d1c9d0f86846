"""Converts a portable export, runs it behind the C library's engine callback, and compares.

    python benchmarks/portable.py DIR ENGINE...

DIR holds the output of `export --c DIR --portable DIR` for the default model. The engines are
ncnn, litert-float, litert-int8 and rknn-int8. scripts/check-portable installs them and runs this.
It exits with 1 if a mean yaw difference is over its limit.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

import numpy as np
from common import DATA, ROOT, box_of, rows, table
from PIL import Image

from yawgate import Box
from yawgate.geometry import is_same_head, wrap_angle
from yawgate.inference.model import Model
from yawgate.io.images import GrayImage, to_gray, to_pixels

sys.path.append(str(ROOT / "tests"))
from firmware import Firmware, create_engine, get_box

PHOTO_COUNT = 100
Trunk = Callable[[np.ndarray], np.ndarray]


def run_quietly(*command: object, directory: Path) -> None:
    result = subprocess.run(list(map(str, command)), cwd=directory, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{command[0]} failed:\n{result.stdout[-2000:]}{result.stderr[-2000:]}")


def convert_to_ncnn(graph: Path, samples: np.ndarray) -> Trunk:
    import ncnn

    # pnnx's Python module imports PyTorch, which its converter does not need for ONNX.
    run_quietly(Path(find_spec("pnnx").origin).with_name("pnnx"), graph, directory=graph.parent)
    network = ncnn.Net()
    network.opt.num_threads = 1
    network.load_param(str(graph.with_suffix(".ncnn.param")))
    network.load_model(str(graph.with_suffix(".ncnn.bin")))

    def run(tensor: np.ndarray) -> np.ndarray:
        with network.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(tensor[0]).clone())
            return np.array(extractor.extract("out0")[1])

    return run


def convert_to_litert(graph: Path, samples: np.ndarray, int8: bool) -> Trunk:
    from ai_edge_litert.interpreter import Interpreter

    np.save(graph.with_name("nhwc.npy"), samples.transpose(0, 2, 3, 1))
    options = ["-oiqt", "-cind", "input", "nhwc.npy", "[[[[0]]]]", "[[[[1]]]]"] if int8 else []
    command = sys.executable, "-m", "onnx2tf", "-i", graph, "-o", ".", "-nuo", *options
    run_quietly(*command, directory=graph.parent)
    suffix = "full_integer_quant" if int8 else "float32"
    interpreter = Interpreter(str(graph.with_name(f"{graph.stem}_{suffix}.tflite")), num_threads=1)
    interpreter.allocate_tensors()
    (source,), (target,) = interpreter.get_input_details(), interpreter.get_output_details()
    assert source["dtype"] == target["dtype"] == (np.int8 if int8 else np.float32)

    def run(tensor: np.ndarray) -> np.ndarray:
        if int8:
            scale, zero_point = source["quantization"]
            tensor = np.round(tensor / scale + zero_point).clip(-128, 127).astype(np.int8)
        interpreter.set_tensor(source["index"], tensor.reshape(source["shape"]))
        interpreter.invoke()
        scale, zero_point = target["quantization"] if int8 else (1, 0)
        return (interpreter.get_tensor(target["index"]).astype(np.float32) - zero_point) * scale

    return run


def convert_to_rknn(graph: Path, samples: np.ndarray) -> Trunk:
    """Convert for the RK3588, and run in the toolkit's simulator."""
    from rknn.api import RKNN

    paths = [graph.with_name(f"sample{index}.npy") for index in range(len(samples))]
    for path, sample in zip(paths, samples, strict=True):
        np.save(path, sample[None])
    (dataset := graph.with_name("dataset.txt")).write_text("\n".join(map(str, paths)))
    rknn = RKNN(verbose=False)
    rknn.config(target_platform="rk3588")
    if (
        rknn.load_onnx(str(graph))
        or rknn.build(do_quantization=True, dataset=str(dataset))
        or rknn.export_rknn(str(graph.with_suffix(".rknn")))
        or rknn.init_runtime()
    ):
        sys.exit(f"rknn-toolkit2 failed on {graph.name}")
    return lambda tensor: rknn.inference([tensor.copy()], data_format=["nchw"])[0]


ENGINES = {  # the converter, whether its output is channels-last, and the limit in degrees
    "ncnn": (convert_to_ncnn, False, 0.1),
    "litert-float": (partial(convert_to_litert, int8=False), True, 0.1),
    "litert-int8": (partial(convert_to_litert, int8=True), True, 1),
    "rknn-int8": (convert_to_rknn, False, 1),
}


def read_test_heads() -> list[tuple[GrayImage, Box]]:
    """Return each test row of `heads`, on a sheet that is composited over a test background."""
    backgrounds = [row["image"] for row in rows("backgrounds/index.csv", "test")]
    heads = []
    sheets = groupby(rows("heads/labels.csv", "test"), lambda row: row["image"])
    for index, (name, labels) in enumerate(sheets):
        sheet = Image.open(DATA / "heads" / name).convert("RGBA")
        background = Image.open(DATA / "backgrounds" / backgrounds[index % len(backgrounds)])
        composite = Image.alpha_composite(background.convert("RGBA").resize(sheet.size), sheet)
        pixels = np.asarray(composite.convert("L"))
        heads += [(pixels, Box(*box_of(row))) for row in labels]
    return heads


def measure_engine(directory: Path, firmware: Firmware, name: str) -> list[object]:
    convert, channels_last, limit = ENGINES[name]
    trunks = {}
    for trunk in json.loads((directory / "portable.json").read_text())["trunks"]:
        with tempfile.TemporaryDirectory() as work:
            graph = Path(shutil.copy(directory / f"{trunk}_trunk.onnx", work))
            trunks[trunk] = convert(graph, np.load(directory / f"{trunk}_samples.npy"))
    engine = create_engine(directory, lambda trunk, tensor: trunks[trunk](tensor), channels_last)

    model, differences = Model(), []
    for pixels, box in read_test_heads():
        expected = model.run(model.cropper(pixels, box)[None], ["yaw"])[0].item()
        _, head = firmware.predict("follow", pixels, box, engine=engine)
        differences.append(abs(wrap_angle(head.yaw - expected)))

    photos = rows("wild/photos.csv", "test")
    matched_count = expected_count = engine_count = 0
    for photo in photos[:: len(photos) // PHOTO_COUNT]:
        pixels = np.ascontiguousarray(to_gray(to_pixels(DATA / "wild" / photo["image"])))
        expected, actual = (
            list(map(get_box, firmware.find(pixels, engine=e))) for e in (None, engine)
        )
        matched_count += sum(any(is_same_head(a, b) for b in actual) for a in expected)
        expected_count, engine_count = expected_count + len(expected), engine_count + len(actual)
    mean, percentile = np.mean(differences), np.percentile(differences, 99)
    angles = f"{mean:.3f}", f"{percentile:.2f}", limit
    return [name, len(differences), *angles, expected_count, engine_count, matched_count]


if __name__ == "__main__":
    export_directory = Path(sys.argv[1]).resolve()
    library = Firmware.build(export_directory, "-march=native")
    results = [measure_engine(export_directory, library, name) for name in sys.argv[2:]]
    header = "Engine", "Heads", "Mean yaw difference", "99th percentile", "Limit"
    table([*header, "Found: built-in kernels", "Engine", "Both"], results)
    sys.exit(not all(float(row[2]) <= row[4] for row in results))
