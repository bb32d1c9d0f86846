import json
import os
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path

import pytest
from doors import make_dispatcher, publish
from helpers import EMPTY, SAMPLES, WatchProcess, parse_json_lines, wait_until, yawgate
from peers import RAW, Broker, DelayProxy, Recogniser, get_warnings

from yawgate import InputError
from yawgate.sinks.base import EVENT_LIFETIME_S

pytestmark = pytest.mark.broker
ONLINE, OFFLINE = (("yawgate/door/availability", word) for word in ("online", "offline"))
FACING_ON = "yawgate/door/facing", "ON"


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as broker:
        yield broker


class OffsetClock:
    """The real clock, which a test can also advance."""

    offset = 0.0
    time = staticmethod(time.time)

    def monotonic(self):
        return time.monotonic() + self.offset


def get_event_names(messages):
    return [json.loads(text)["event"] for topic, text in messages if topic == "yawgate/door/event"]


def get_retained(broker):
    messages = broker.subscribe()
    broker.clients[-1].publish("end", "")
    wait_until(lambda: ("end", "") in messages)
    return dict(messages[: messages.index(("end", ""))])


def publish_state(dispatcher, **changes):
    state = {"facing": False, "visitors": 0, "online": True, "obscured": False} | changes
    dispatcher.publish({"event": "state", "state": state})


def wait_for_message(dispatcher, messages, expected, **state):
    wait_until(lambda: publish_state(dispatcher, **state) or expected in messages, 40)


def test_events_and_discovery_over_tls(broker):
    messages = broker.subscribe()
    environment = os.environ | {"YAWGATE_MQTT_PASSWORD": "s3cret"}
    options = "--mqtt", f"mqtts://door@127.0.0.1:{broker.tls_port}", "--mqtt-ca", broker.ca
    result = yawgate("watch", SAMPLES / "visits.mp4", "--json", *options, env=environment)
    wait_until(lambda: get_event_names(messages) == [e["event"] for e in parse_json_lines(result)])
    assert not get_warnings(result.stderr) and not any("picture" in topic for topic, _ in messages)
    retained = get_retained(broker)
    assert retained.pop("yawgate/door/availability") == "offline"
    assert all(topic.startswith("homeassistant/") for topic in retained)
    config = {tuple(topic.split("/")[1:4:2]): json.loads(text) for topic, text in retained.items()}
    sensor, trigger = config["binary_sensor", "facing"], config["device_automation", "facing"]
    assert (sensor["state_topic"], "OFF") in messages
    assert (trigger["topic"], trigger["payload"]) == ("yawgate/door/event", "facing")
    # What Home Assistant could show again after an outage.
    assert sensor["off_delay"] <= 2 and "expire_after" not in sensor
    assert not {"facing", "better", "answer"} & set(config["event", "event"]["event_types"])


def test_obscured_camera_is_a_problem_sensor_of_the_named_door(broker):
    messages = broker.subscribe()
    with make_dispatcher(live=True, mqtt=broker.url, name="back-gate") as dispatcher:
        wait_for_message(dispatcher, messages, ("yawgate/back-gate/obscured", "ON"), obscured=True)
        wait_for_message(dispatcher, messages, ("yawgate/back-gate/obscured", "OFF"))
    sensor = json.loads(
        dict(messages)["homeassistant/binary_sensor/yawgate_back-gate/obscured/config"]
    )
    assert (sensor["device_class"], sensor["state_topic"]) == (
        "problem",
        "yawgate/back-gate/obscured",
    )


def test_one_crop_reaches_every_sink_before_its_event_and_is_not_retained(broker, replay):
    messages = broker.subscribe()
    with Recogniser() as recogniser:
        options = "--mqtt-pictures", "--post", recogniser.url, "--save-best", broker.directory
        events = parse_json_lines(replay("--mqtt", broker.url, *options))
    wait_until(lambda: get_event_names(messages) == [event["event"] for event in events])
    facing = next(event for event in events if event["event"] == "facing")
    picture = "yawgate/door/picture", Path(facing["best"]["crop_path"]).read_bytes()
    later_names = get_event_names(messages[messages.index(picture) :])
    assert later_names[0] == "facing" and "answer" in later_names
    assert recogniser.requests[0].jpeg == picture[1] and messages.count(picture) == 1
    retained = get_retained(broker)
    image = json.loads(retained["homeassistant/image/yawgate_door/picture/config"])
    assert image["image_topic"] == picture[0] and picture[0] not in retained


def test_last_will_marks_a_killed_door_offline_but_not_its_successor(broker, visits):
    def run_until_killed(url):
        messages.clear()
        with WatchProcess(*RAW, "--mqtt", url) as watch:
            wait_until(lambda: watch.feed(visits[EMPTY], 0.2) or ONLINE in messages)

    messages, proxy = broker.subscribe(), DelayProxy(broker.port)
    run_until_killed(broker.url)
    wait_until(lambda: messages[-1] == OFFLINE)
    for _ in range(2):  # the first dies as in a power cut, which the broker does not detect
        run_until_killed(f"mqtt://door:s3cret@127.0.0.1:{proxy.port}")
    messages.clear()
    with suppress(OSError):  # the broker should have closed it already
        proxy.server_sockets[0].shutdown(socket.SHUT_RDWR)
    assert get_retained(broker)[ONLINE[0]] == "online" and OFFLINE not in messages


@pytest.mark.parametrize("outage", ["frozen", "disconnected"])
def test_outage_delays_arrived_and_left_but_drops_facing(broker, caplog, outage):
    messages, clock = broker.subscribe(), OffsetClock()
    # The door's own connection is cut or frozen, and the subscriber's stays.
    proxy = DelayProxy(broker.port)
    settings = {"mqtt": f"mqtt://door:s3cret@127.0.0.1:{proxy.port}", "mqtt_pictures": True}
    with make_dispatcher(live=True, options={"clock": clock}, **settings) as dispatcher:
        wait_for_message(dispatcher, messages, ONLINE)
        wait_until(lambda: not dispatcher.get_statistics()[0].queue_length)
        proxy.forwarding.clear()
        if outage == "disconnected":
            proxy.disconnect_clients()
            wait_until(lambda: "was lost" in caplog.text)
        for name in ("arrived", "facing", "left"):
            publish(dispatcher, name)
            publish_state(dispatcher, facing=True)
        clock.offset += EVENT_LIFETIME_S
        wait_until(lambda: "dropped" in caplog.text or "was lost" in caplog.text)
        proxy.forwarding.set()
        wait_until(lambda: "left" in get_event_names(messages), 40)
    wait_until(lambda: OFFLINE in messages[-3:])
    assert get_event_names(messages) == ["arrived", "left"] and FACING_ON not in messages
    assert "yawgate/door/picture" not in dict(messages) and "s3cret" not in caplog.text


def test_facing_turns_off_over_a_link_that_is_too_slow_to_confirm(broker):
    messages, proxy, clock = broker.subscribe(), DelayProxy(broker.port), OffsetClock()
    url = f"door:s3cret@127.0.0.1:{proxy.port}"
    with make_dispatcher(live=True, options={"clock": clock}, mqtt=url) as dispatcher:
        wait_for_message(dispatcher, messages, FACING_ON, facing=True)
        wait_until(lambda: not dispatcher.get_statistics()[0].queue_length)
        proxy.forwarding.clear()

        def has_timed_out():
            publish_state(dispatcher, facing=True)
            clock.offset += EVENT_LIFETIME_S / 4
            return dispatcher.get_statistics()[0].error_count > error_count

        error_count = dispatcher.get_statistics()[0].error_count
        wait_until(has_timed_out)
        clock.offset += EVENT_LIFETIME_S
        wait_until(lambda: not dispatcher.get_statistics()[0].queue_length)
        proxy.forwarding.set()
        wait_until(lambda: dict(messages)["yawgate/door/facing"] == "OFF")


def test_slow_link_loses_nothing(broker, caplog):
    messages, proxy = broker.subscribe(), DelayProxy(broker.port, delay_s=0.4)
    names = ["arrived", "facing", "better", "better", "turned_away", "left"]
    with make_dispatcher(live=True, mqtt=f"door:s3cret@127.0.0.1:{proxy.port}") as dispatcher:
        wait_for_message(dispatcher, messages, ONLINE)
        for name in names:
            publish(dispatcher, name)
            publish_state(dispatcher, facing=True)
    wait_until(lambda: get_event_names(messages) == names)
    assert FACING_ON in messages and "forward" not in caplog.text


@pytest.mark.slow
def test_two_doors_with_one_name_are_logged(broker, caplog):
    first, second = (make_dispatcher(live=True, mqtt=broker.url) for _ in range(2))
    with first, second:

        def is_logged():
            publish_state(first, facing=True)
            publish_state(second, facing=True)
            return "another door with the same name" in caplog.text

        wait_until(is_logged, 60)
        for dispatcher in (first, second):
            dispatcher.shutdown.start()


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("mqtt://door:wrong@127.0.0.1:{port}", "refused"),
        ("mqtts://door:s3cret@127.0.0.1:{tls_port}", "certificate"),
        ("mqtt://door:s3cret@127.0.0.1:{tls_port}", "needs mqtts"),
        ("mqtt://guest:s3cret@127.0.0.1:{port}", "homeassistant/# and yawgate/door/#"),
    ],
)
def test_mqtt_connection_rejection_is_logged(broker, replay, url, cause):
    result = replay("--mqtt", url.format(**vars(broker)))
    assert cause in get_warnings(result.stderr)[-1] and "s3cret" not in result.stderr
    assert "facing" in [event["event"] for event in parse_json_lines(result)]


def test_broker_that_is_frozen_from_the_start_is_logged(broker, caplog):
    broker.process.send_signal(signal.SIGSTOP)
    clock = OffsetClock()
    with make_dispatcher(live=True, options={"clock": clock}, mqtt=broker.url) as dispatcher:
        publish(dispatcher, "facing")
        clock.offset += EVENT_LIFETIME_S
        wait_until(lambda: dispatcher.get_statistics()[0].queue_length == 0)
    assert "dropped" in caplog.text


def test_broker_url_with_a_path_is_rejected():
    with pytest.raises(InputError, match="no path"):
        make_dispatcher(mqtt="mqtt://127.0.0.1/front")
