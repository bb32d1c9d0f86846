"""The C export, compiled and called through ctypes. The benchmarks use it too."""

import ctypes
import json
import subprocess
from ctypes import POINTER, byref, c_char_p, c_double, c_float, c_int, c_size_t, c_void_p, pointer
from typing import NamedTuple

import numpy as np

from yawgate import Box, Gate, Tracker

FLAGS = "-std=c99 -O3 -ffp-contract=fast -Wall -Wextra -Werror -pedantic".split()  # noqa: SIM905
SANITIZER_FLAGS = (
    "-O1",
    "-fsanitize=address,undefined,float-cast-overflow",
    "-fno-sanitize-recover=all",
)
TRUNKS = "pose", "proposal", "verifier"
"""In the order of `yawgate_trunk`."""


def define_structure(**fields):
    return type("Structure", (ctypes.Structure,), {"_fields_": list(fields.items())})


CBox = define_structure(**dict.fromkeys("xywh", c_float))
CFrame = define_structure(pixels=c_void_p, w=c_int, h=c_int, stride=c_size_t)
_ANGLES = dict.fromkeys(("yaw", "pitch", "spread", "score", "door_yaw", "door_pitch"), c_float)
CHead = define_structure(**_ANGLES, pose_class=c_int, box=CBox, roll=c_float)
CCalibration = define_structure(
    mirror=c_int, rotate=c_int, to_door=c_float * 4 * 3, fov=c_float, projection=c_float
)
_RunTrunk = ctypes.CFUNCTYPE(c_int, c_void_p, c_int, POINTER(c_float), POINTER(c_float))
CEngine = define_structure(
    run=_RunTrunk, user_data=c_void_p, channels_last=c_int, workspace=POINTER(c_float)
)

CLimits = define_structure(
    max_yaw=c_float,
    max_pitch=c_float,
    dwell=c_double,
    min_score=c_float,
    max_spread=c_float,
    facing=c_int,
)
CDoorConfig = define_structure(
    width=c_int,
    height=c_int,
    calibration=POINTER(CCalibration),
    engine=POINTER(CEngine),
    min_size=c_float,
    roi=POINTER(CBox),
    ignore=POINTER(CBox),
    roi_count=c_int,
    ignore_count=c_int,
    limits=CLimits,
)
CVisit = define_structure(
    faced=c_int,
    **dict.fromkeys(("seconds", "closest_yaw", "longest_dwell"), c_float),
    blocked_by=c_int,
    required_angle=c_float,
)
CEvent = define_structure(
    type=c_int, id=c_int, time=c_double, head=CHead, crop=CBox, others=c_int, visit=CVisit
)
CTrackedHead = define_structure(id=c_int, is_facing=c_int, is_static=c_int, head=CHead)


def compile_c(directory, name, *arguments, compiler="cc"):
    """Compile in `directory`, and return the path of the output `name`."""
    command = [compiler, *FLAGS, "-I.", *arguments, "-lm", "-o", name]
    subprocess.run(command, cwd=directory, check=True)
    return directory / name


def run_selfcheck(directory, *arguments):
    program = compile_c(directory, "selfcheck", "selfcheck.c", *arguments)
    return subprocess.run([program], capture_output=True, text=True).stdout


def to_camera_frame(upright, mirror, rotate):
    """Return an upright image as a camera with this orientation would give it."""
    return np.ascontiguousarray(np.rot90(upright[:, ::-1] if mirror else upright, rotate // 90))


def get_box(head):
    return Box(head.box.x, head.box.y, head.box.w, head.box.h)


def create_engine(portable_directory, run_trunk, channels_last=False):
    """Return a `yawgate_engine` that calls `run_trunk(name, input)`. None is a failure."""
    shapes = json.loads((portable_directory / "portable.json").read_text())["trunks"]

    def run(_, index, source, target):
        shape = shapes[TRUNKS[index]]
        output = run_trunk(TRUNKS[index], np.ctypeslib.as_array(source, shape["input"]))
        if output is not None:
            np.ctypeslib.as_array(target, [np.prod(shape["output"])])[:] = np.ravel(output)
        return output is None

    workspace = (c_float * sum(int(np.prod(shape)) for shape in shapes["proposal"].values()))()
    return CEngine(_RunTrunk(run), None, channels_last, workspace)


class Firmware:
    """The calls of yawgate.h, in the shared library at `path`."""

    def __init__(self, path):
        self.library = library = ctypes.CDLL(str(path))
        library.yawgate_scratch_bytes.restype = c_size_t
        library.yawgate_door_bytes.restype = c_size_t
        library.yawgate_door_default_config.restype = CDoorConfig
        for name in "parse_calibration", "door_init", "get_event_name", "get_blocked_by_name":
            getattr(library, f"yawgate_{name}").restype = c_char_p

    @classmethod
    def build(cls, directory, *flags):
        options = "-shared", "-fPIC", "-DYAWGATE_VERIFIER", *flags
        return cls(compile_c(directory, f"yawgate{''.join(flags)}.so", *options, "yawgate.c"))

    def predict(self, function, pixels, box, calibration=None, engine=None):
        """Return the status and the head of `function`, which is "estimate" or "follow"."""
        head, frame = CHead(), byref(to_frame(pixels))
        if engine:
            suffix, inputs = "_on", (byref(engine), frame, calibration and byref(calibration))
        else:
            suffix, inputs = (
                ("_with", (frame, byref(calibration))) if calibration else ("", (frame,))
            )
        return self.library[f"yawgate_{function}{suffix}"](*inputs, CBox(*box), byref(head)), head

    def get_scratch_bytes(self, width, height, min_size=24):
        return self.library.yawgate_scratch_bytes(width, height, c_float(min_size))

    def find(self, pixels, calibration=None, min_size=24, capacity=64, engine=None):
        """Return the heads, or the error code."""
        scratch = np.empty(self.get_scratch_bytes(*pixels.shape[::-1], min_size), np.uint8)
        heads = (CHead * capacity)()
        arguments = (
            *(byref(to_frame(pixels)), calibration and byref(calibration), c_float(min_size)),
            *(c_void_p(scratch.ctypes.data), c_size_t(scratch.size), heads, capacity),
        )
        if engine:
            count = self.library.yawgate_find_on(byref(engine), *arguments)
        else:
            count = self.library.yawgate_find(*arguments)
        return count if count < 0 else heads[:count]

    def parse_calibration(self, text):
        """Return the calibration, or the error message."""
        calibration = CCalibration()
        error = self.library.yawgate_parse_calibration(
            text, c_size_t(len(text)), byref(calibration)
        )
        return error.decode() if error else calibration


class Door:
    """The calls of yawgate_door.h. The options are those of `Tracker` and `Gate`."""

    def __init__(
        self, firmware, shape, calibration=None, roi=(), ignore=(), engine=None, **options
    ):
        self._library = library = firmware.library
        self._config = config = library.yawgate_door_default_config(*shape[::-1])
        if calibration:
            config.calibration = pointer(firmware.parse_calibration(calibration.to_json().encode()))
        else:  # and not the built-in one
            config.calibration = pointer(CCalibration(to_door=((np.nan,) * 4,) * 3))
        config.engine = engine and pointer(engine)
        config.roi, config.roi_count = (CBox * len(roi))(*roi), len(roi)
        config.ignore, config.ignore_count = (CBox * len(ignore))(*ignore), len(ignore)
        config.min_size = options.pop("min_size", config.min_size)
        config.limits.facing = ["door", "camera", "either"].index(options.pop("facing", "door"))
        for name, value in options.items():
            setattr(config.limits, name, value)
        self.memory = np.full(library.yawgate_door_bytes(byref(config)), 0xA5, np.uint8)
        self._door = c_void_p(self.memory.ctypes.data)
        if error := library.yawgate_door_init(
            self._door, c_size_t(self.memory.size), byref(config)
        ):
            raise ValueError(error.decode())

    def update(self, pixels, time):
        """Return the events, or the error code."""
        return self.call("update", CEvent, byref(to_frame(pixels)), c_double(time))

    def close(self, time):
        return self.call("close", CEvent, c_double(time))

    def get_heads(self):
        return self.call("get_heads", CTrackedHead)

    def is_open(self, time):
        return bool(self._library.yawgate_door_is_open(self._door, c_double(time)))

    def record(self, frames):
        """Return the events of (pixels, time) pairs, in the form of `record_python_door`."""
        events = [event for pixels, time in frames for event in self.update(pixels, time)]
        return list(map(self.to_record, events + self.close(frames[-1][1])))

    def to_record(self, event):
        name = self._library.yawgate_get_event_name(event.type).decode()
        blocked_by = self._library.yawgate_get_blocked_by_name(event.visit.blocked_by).decode()
        return Record(event.time, name, event.id, event.others, blocked_by)

    def call(self, name, item_type, *arguments):
        items = POINTER(item_type)()
        count = getattr(self._library, f"yawgate_door_{name}")(self._door, *arguments, byref(items))
        return count if count < 0 else [item_type.from_buffer_copy(items[i]) for i in range(count)]


class Record(NamedTuple):
    """What C and Python must agree on, of one event."""

    time: float
    event: str
    id: int
    others: int
    blocked_by: str


def record_python_door(
    estimator, frames, calibration=None, roi=None, ignore=None, min_size=24, **limits
):
    """Return the events of `Tracker` and `Gate` on (pixels, time) pairs, other than `better`."""
    orientation = (
        {"mirror": calibration.mirror, "rotate": calibration.rotate} if calibration else {}
    )
    tracker = Tracker(
        estimator, calibration, roi=roi, ignore=ignore, min_size=min_size, **orientation
    )
    gate = Gate(**limits)
    events = [e for pixels, time in frames for e in gate.update(tracker.update(pixels, time), time)]
    return [
        Record(e.time, e.event, e.id, e.others or 0, (e.visit and e.visit.blocked_by) or "")
        for e in events + gate.close(frames[-1][1])
        if e.event != "better"
    ]


def to_frame(pixels):
    assert pixels.ndim == 2 and pixels.strides[1] == 1
    return CFrame(pixels.ctypes.data, *pixels.shape[::-1], pixels.strides[0])


def run_door_example(command, frames, fps, *site):
    """Run examples/door.c. Each event is (seconds, name, id)."""
    height, width = frames[0].shape
    raw = b"".join(frame.tobytes() for frame in frames)
    lines = subprocess.check_output([*command, *map(str, (width, height, fps, *site))], input=raw)
    words = map(str.split, lines.decode().splitlines())
    return [(float(seconds), name, int(number)) for seconds, name, _, number, *_ in words]
