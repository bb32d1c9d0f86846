"""Assembles a door from its `DoorConfig`, and runs it."""

import os
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace

from ..config import ConfigError, DoorConfig
from ..log import apply_log_filters
from ..sinks.base import EventSink, SinkContext
from ..sinks.registry import create_sinks
from ..sinks.shutdown import Clock
from ..sinks.stdout import StdoutSink
from ..sources.base import Source
from ..sources.factory import open_source
from ..tracking.tracker import Tracker
from .calibration_monitor import CalibrationMonitor
from .dispatcher import EventDispatcher
from .factory import create_gate, create_source_config, create_tracker
from .pipeline import Pipeline
from .systemd import SOCKET_VARIABLE, SystemdSink


def run_service(
    config: DoorConfig,
    sinks: Sequence[EventSink] = (),
    *,
    stop: threading.Event | None = None,
    source: Source | None = None,
    tracker: Tracker | None = None,
    start_unix_time: float | None = None,
    print_events: bool = True,
    clock: Clock = time,
) -> None:
    """Run a door as `yawgate watch` does, until its source ends or `stop` is set.

    It installs no signal handler and no log handler, and may run on any thread.

    Args:
        config: The source, the limits and the built-in sinks.
        sinks: More sinks. They receive each event after the built-in ones.
        stop: Set it, from any thread or a signal handler, to return within 2 s.
        source: Frames to use in place of `config.source`.
        tracker: A tracker to use in place of the one that `config` describes.
        start_unix_time: When a recording began, for its events and the names of its saved images.
        print_events: Whether to print the events on stdout.
        clock: An object with `monotonic()` and `time()`, in seconds.

    Raises:
        YawgateError: A setting, the model or the calibration is invalid, or a file is unreadable.

    Example:
        >>> run_service(DoorConfig.load("door.toml"), [Bell()], print_events=False)
    """
    stop, source = stop or threading.Event(), source or open_source(create_source_config(config))
    dispatcher = create_dispatcher(config, source, stop, print_events, start_unix_time, clock)
    dispatcher.sinks += sinks
    if os.environ.get(SOCKET_VARIABLE):
        dispatcher.sinks.append(SystemdSink(source))
    tracker = tracker or create_tracker(config)
    monitor = None if config.facing == "camera" else CalibrationMonitor(tracker)
    pipeline = Pipeline(source, tracker, create_gate(config), dispatcher, monitor)
    with ExitStack() as stack:
        if config.picture_source:
            from ..sources.main_stream.matcher import open_main_stream

            _check_picture_source(config, has_other_sinks=bool(sinks))
            source_config = create_source_config(config)
            main_stream = open_main_stream(
                config.picture_source, source, source_config, tracker, stop
            )
            dispatcher.main_stream = stack.enter_context(closing(main_stream))
        with apply_log_filters(), dispatcher:
            pipeline.run(stop)


def check_config(config: DoorConfig) -> None:
    """Validate what `run_service` would, without reading a source, connecting or writing.

    Raises:
        YawgateError: A setting, the model or the calibration is invalid.
    """
    source = open_source(create_source_config(config))
    create_dispatcher(config, source)
    create_tracker(config)
    if config.picture_source:
        _check_picture_source(config)
        open_source(replace(create_source_config(config), location=config.picture_source))


def create_dispatcher(
    config: DoorConfig,
    source: Source,
    stop: threading.Event | None = None,
    print_events: bool = False,
    start_unix_time: float | None = None,
    clock: Clock = time,
) -> EventDispatcher:
    """Return a dispatcher with the built-in sinks of `config`, not yet opened.

    The arguments are those of `run_service`.
    """
    dispatcher = EventDispatcher(
        live=source.live,
        stop=stop,
        door_name=config.name,
        start_unix_time=start_unix_time,
        clock=clock,
    )
    context = SinkContext(
        source, clock, dispatcher.shutdown, dispatcher.publish_answer, dispatcher.get_statistics
    )
    dispatcher.sinks += create_sinks(config, context)
    if print_events:
        dispatcher.sinks.append(StdoutSink(config, context))
    return dispatcher


def _check_picture_source(config: DoorConfig, has_other_sinks: bool = False) -> None:
    if not (has_other_sinks or config.post or config.mqtt_pictures or config.save_best):
        raise ConfigError("picture_source", "it needs --post, --mqtt-pictures or --save-best")
