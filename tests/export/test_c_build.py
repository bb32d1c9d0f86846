"""The C export as a firmware build sees it: size, memory, CMake, pkg-config and other targets."""

import os
import re
import subprocess

import numpy as np
import onnx
import pytest
from firmware import SANITIZER_FLAGS, compile_c, run_door_example, run_selfcheck
from helpers import MODELS, ROOT

import yawgate

pytestmark = pytest.mark.compiler
TARGETS = {  # the compiler, its flags, and the emulator
    "aarch64": ("aarch64-linux-gnu-gcc", "-static", ["qemu-aarch64"]),
    "armv7": (
        "arm-linux-gnueabihf-gcc",
        "-static -mfpu=neon-vfpv4 -funsafe-math-optimizations",
        ["qemu-arm"],
    ),
    "sanitized": ("cc", " ".join(SANITIZER_FLAGS), []),
}


def run(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options)


def test_library_is_small_and_has_no_state(c_directory, estimator):
    built = compile_c(c_directory, "default.o", "-c", "yawgate.c")
    graphs = (onnx.load(MODELS / name).graph for name in ("default.onnx", "finder.onnx"))
    weight_count = sum(np.prod(tensor.dims) for graph in graphs for tensor in graph.initializer)
    assert built.stat().st_size <= min(0.6 * 4 * weight_count, 1_200_000)
    assert sum(path.stat().st_size for path in c_directory.glob("*.[ch]")) <= 1_200_000
    config = (c_directory / "yawgate_config.h").read_text()
    assert f'YAWGATE_MODEL_CHECKSUM "{estimator.model.checksum}"' in config
    symbols = run("nm", built)
    assert not any(word in symbols for word in ("alloc", "fopen", " b ", " B "))
    assert not re.search(r"U (sqrt|exp|log|pow|sin|asin|atan2?|floor|fmax|fmin)$", symbols, re.M)
    assert all(
        " yawgate_" in line for line in run("nm", "-g", "--defined-only", built).splitlines()
    )
    assert run_selfcheck(c_directory, built).startswith("OK")


def test_calls_stay_within_the_stated_memory(c_directory, sanitized, object_file):
    config = (c_directory / "yawgate_config.h").read_text()
    frames = [line.split("\t") for line in object_file.with_suffix(".su").read_text().splitlines()]
    stack_bytes = int(re.search(r"YAWGATE_STACK_BYTES (\d+)", config)[1])
    assert max(int(size) for _, size, _ in frames) < stack_bytes <= 256_000
    source = ROOT / "tests/export/memory_limits.c"
    for arguments, mode in (sanitized, "scratch"), ([object_file], "stack"):
        assert run(compile_c(c_directory, "limits", source, "-pthread", *arguments), mode) == "OK\n"


@pytest.mark.parametrize("target", TARGETS)
def test_consumer_project_runs_against_the_installed_library(c_directory, visits, tmp_path, target):
    compiler, flags, emulator = TARGETS[target]
    library, consumer, prefix = tmp_path / "library", tmp_path / "consumer", tmp_path / "a prefix"
    options = [f"-DCMAKE_C_COMPILER={compiler}", f"-DCMAKE_C_FLAGS={flags} -Wall -Wextra -Werror"]
    options += ["-DCMAKE_SYSTEM_NAME=Linux"] if emulator else ["-DCMAKE_BUILD_TYPE=Debug"]
    run("cmake", "-S", c_directory, "-B", library, *options)
    run("cmake", "--build", library)
    run("cmake", "--install", library, "--prefix", prefix)
    assert run(*emulator, library / "yawgate_selfcheck").startswith("OK")
    for name in "LICENSE", "NOTICE":
        assert (prefix / "share/doc/yawgate" / name).read_bytes() == (ROOT / name).read_bytes()

    source = ROOT / "tests/export/consumer"
    run("cmake", "-S", source, "-B", consumer, f"-DCMAKE_PREFIX_PATH={prefix}", *options)
    run("cmake", "--build", consumer)
    events = run_door_example([*emulator, consumer / "door"], visits[15:105:3], 5)
    assert [name for _, name, _ in events] == ["arrived", "facing", "turned_away", "left"]

    relocated = prefix.rename(tmp_path / "relocated")
    environment = os.environ | {"PKG_CONFIG_PATH": str(next(relocated.rglob("pkgconfig")))}
    assert (
        run("pkg-config", "--modversion", "yawgate", env=environment).strip() == yawgate.__version__
    )
    link_flags = run("pkg-config", "--cflags", "--libs", "yawgate", env=environment).split()
    arguments = ROOT / "examples/follow_head.c", *flags.split(), *link_flags
    assert compile_c(tmp_path, "follow", *arguments, compiler=compiler).is_file()
