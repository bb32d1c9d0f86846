"""A door on a Raspberry Pi: light a "look here" lamp, and hand the best frame to a recognizer."""

import time
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from gpiozero import LED

from yawgate import BestFrame, Gate, Tracker

WIDTH, HEIGHT = 640, 480
SENSOR_MODE = 1640, 1232  # by default, a Camera Module 2 shows only the middle of its view
LAMP_PIN = 17


def get_luma(yuv420: np.ndarray, width: int = WIDTH, height: int = HEIGHT) -> np.ndarray:
    """Picamera2's array is (height * 3 / 2, stride). Its top left part is the gray image."""
    return yuv420[:height, :width]


def read_camera_frames() -> Iterator[tuple[np.ndarray, float]]:
    from picamera2 import Picamera2

    with Picamera2() as camera:
        stream = {"size": (WIDTH, HEIGHT), "format": "YUV420"}
        sensor = {"output_size": SENSOR_MODE}
        camera.configure(camera.create_video_configuration(main=stream, sensor=sensor))
        camera.start()
        while True:
            yield get_luma(camera.capture_array()), time.monotonic()


def run_door(
    frames: Iterable[tuple[np.ndarray, float]], lamp: LED, recognize: Callable[[BestFrame], None]
) -> None:
    tracker, gate = Tracker(), Gate()
    for frame, seconds in frames:
        for event in gate.update(tracker.update(frame, seconds), seconds):
            if event.event in ("facing", "better") and event.best:
                recognize(event.best)  # pass it to a thread if this takes over a second
        lamp.value = gate.visitors > 0 and not gate.is_open


if __name__ == "__main__":
    run_door(
        read_camera_frames(),
        LED(LAMP_PIN),
        lambda best: print("Recognize the head at", best.head.box),
    )
