"""Writes the annotated video of `watch`."""

from ..config import DoorConfig
from ..errors import InputError
from ..io.outputs import VIDEO, check_output
from ..io.recording import AnnotatedVideoWriter
from .base import DoorEvent, EventSink, SinkContext, SinkError, Subscription


class VideoSink(EventSink):
    """If the encoder is slower than a live source, the video skips frames."""

    subscription = Subscription(frozenset({"frame"}))

    def __init__(self, config: DoorConfig, context: SinkContext) -> None:
        assert config.annotate
        inputs = config.source, config.picture_source
        check_output(config.annotate, VIDEO, inputs, overwrite=config.force)
        self._writer = AnnotatedVideoWriter(config.annotate)

    def open(self) -> None:
        self._writer.open()

    def handle_event(self, event: DoorEvent) -> None:
        if event.image is None or event.regions is None:
            return
        regions = event.regions.watched, event.regions.ignored
        try:
            self._writer.write_frame(event.image, event.heads, event.fields["time"], *regions)
        except InputError as error:
            raise SinkError(f"{error}; the video ends here") from error

    def close(self) -> None:
        self._writer.close()
