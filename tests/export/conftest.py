"""One export of the default model, compiled once for all the tests."""

import pytest
from firmware import SANITIZER_FLAGS, Firmware, compile_c
from helpers import MODELS, SAMPLES, yawgate

from yawgate_train.export.command import export


@pytest.fixture(scope="session")
def site_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("site") / "site.json"
    assert yawgate("calibrate", SAMPLES / "calibration.mp4", "-o", path).returncode == 0
    return path


@pytest.fixture(scope="session")
def c_directory(tmp_path_factory, site_path):
    directory = tmp_path_factory.mktemp("c")
    export(MODELS / "default.onnx", directory, calibration_path=site_path)
    return directory


@pytest.fixture(scope="session")
def object_file(c_directory):
    options = "-fstack-usage", "-Wdouble-promotion", "-Wfloat-conversion", "-DYAWGATE_VERIFIER"
    return compile_c(
        c_directory, "yawgate.o", "-c", "-fPIC", "-march=native", *options, "yawgate.c"
    )


@pytest.fixture(scope="session")
def firmware(c_directory, object_file):
    return Firmware(compile_c(c_directory, "yawgate.so", "-shared", object_file))


@pytest.fixture(scope="session")
def sanitized(c_directory):
    """The compiler's arguments that link a program with the library under the sanitizers."""
    options = *SANITIZER_FLAGS, "-march=native", "-DYAWGATE_VERIFIER"
    return *options, compile_c(c_directory, "sanitized.o", "-c", *options, "yawgate.c")
