"""The built-in sinks. To add one, write its class and give it a line in `_SINKS`."""

from pkgutil import resolve_name

from ..config import ConfigError, DoorConfig
from .base import EventSink, SinkContext

# The setting that enables a sink, and its class, which is imported only then. An event reaches
# the sinks in this order: the recogniser does not wait for the disk, and MQTT gets the saved paths.
_SINKS = {
    "post": "http:HttpSink",
    "save_best": "snapshots:SnapshotSink",
    "annotate": "video:VideoSink",
    "mqtt": "mqtt:MqttSink",
    "metrics": "metrics:MetricsSink",
}


def create_sinks(config: DoorConfig, context: SinkContext) -> list[EventSink]:
    """Return the sinks that `config` enables, not yet opened.

    Raises:
        YawgateError: A sink's settings are invalid, or its extra is not installed.
    """
    if config.mqtt_pictures and not config.mqtt:
        raise ConfigError("mqtt_pictures", "it needs a broker, from --mqtt")
    return [
        resolve_name(f"{__package__}.{class_path}")(config, context)
        for setting, class_path in _SINKS.items()
        if getattr(config, setting)
    ]
