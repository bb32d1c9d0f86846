"""Announces a door to Home Assistant, by MQTT discovery.

An entity that returns from unavailable shows its last state again, and state automations fire on
it. So the events that may open a door are device triggers only, which have no state.
"""

from typing import Any

from .. import __version__
from .base import DURABLE_EVENTS, EVENT_LIFETIME_S

_TRIGGER_ONLY_EVENTS = ["facing", "better", "answer"]
_ENTITY_EVENTS = sorted(DURABLE_EVENTS)
_COUNT_EXPIRY_S = 15
"""Three repeats of the count have been missed."""


def build_discovery_messages(
    name: str, base_topic: str, has_images: bool
) -> dict[str, dict[str, Any]]:
    """Return the retained messages for the door `name`, by topic."""
    node = f"yawgate_{name}"
    device = {"identifiers": [node], "name": f"yawgate {name}", "sw_version": __version__}
    event_filter = f"{{{{ value if value_json.event in {_ENTITY_EVENTS} else '' }}}}"
    entities: list[tuple[str, str, dict[str, Any]]] = [
        # This timer also runs while the entity is unavailable. An `expire_after` would have
        # Home Assistant restore the state when it restarts.
        ("binary_sensor", "facing", {"off_delay": round(EVENT_LIFETIME_S)}),
        ("binary_sensor", "obscured", {"device_class": "problem"}),
        ("sensor", "visitors", {"expire_after": _COUNT_EXPIRY_S, "state_class": "measurement"}),
        ("event", "event", {"event_types": _ENTITY_EVENTS, "value_template": event_filter}),
    ]
    if has_images:
        entities.append(("image", "picture", {"content_type": "image/jpeg"}))
    messages = {
        f"homeassistant/{kind}/{node}/{topic}/config": {
            "name": topic.capitalize(),
            "unique_id": f"{node}_{topic}",
            "image_topic" if kind == "image" else "state_topic": f"{base_topic}/{topic}",
            "availability_topic": f"{base_topic}/availability",
            "device": device,
            **settings,
        }
        for kind, topic, settings in entities
    }
    for event in _TRIGGER_ONLY_EVENTS + _ENTITY_EVENTS:
        messages[f"homeassistant/device_automation/{node}/{event}/config"] = {
            "automation_type": "trigger",
            "type": event,
            "subtype": "door",
            "topic": f"{base_topic}/event",
            "value_template": "{{ value_json.event }}",
            "payload": event,
            "device": device,
        }
    return messages
