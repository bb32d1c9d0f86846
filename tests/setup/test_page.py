"""The page in Chromium at 360x640, on a link with latency that the tests also drop."""

import itertools
import json
import os
import subprocess
import threading
import time
import tomllib

import numpy as np
import pytest
from cameras import MjpegCamera
from helpers import SAMPLES, read_rows
from playwright.sync_api import expect

from yawgate import Box, Calibration

pytestmark = [pytest.mark.browser, pytest.mark.slow]
TURN_HZ, SUCCESS_HZ, FAILURE_HZ = 880, 1320, 220
MID_TURN_FRAME = 130


def swipe(page, start, end):
    """Move one finger between two points of the screen, as quickly as a fling on any machine."""
    fingers = [[{"x": x, "y": y}] for x, y in np.linspace(start, end, 6).tolist()] + [[]]
    kinds, now = ["touchStart", *["touchMove"] * 5, "touchEnd"], time.time()
    for index, (kind, points) in enumerate(zip(kinds, fingers, strict=True)):
        event = {"type": kind, "touchPoints": points, "timestamp": now + 0.015 * index}
        page.devtools.send("Input.dispatchTouchEvent", event)


def drag_on_image(page, *frame_points):
    to_screen = """([x, y]) => {
        const point = new DOMPoint(x, y).matrixTransform(image.getScreenCTM());
        return [point.x, point.y];
    }"""
    swipe(page, *(page.evaluate(to_screen, list(point)) for point in frame_points))


def get_center(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def go_to_step(page, name):
    link = page.get_by_role("link", name=name)
    link.tap()
    expect(link).to_have_attribute("aria-current", "true")


def tap_button(page, name):
    page.get_by_role("button", name=name, exact=True).tap()


def expect_result(page, status, text):
    """The result is wholly on the screen, without scrolling."""
    row = page.locator(f"#results [data-status={status}]", has_text=text)
    expect(row).to_be_in_viewport(ratio=0.99)


def expire_pending_actions(page):
    expect_result(page, "pending", "no reply yet")
    page.evaluate("() => { const now = Date.now; Date.now = () => now() + 60_000; }")


def start_turn(page, door, stop=MID_TURN_FRAME):
    page.locator("#start").tap()
    expect(page.locator("#prompt")).to_contain_text("Get in position")
    door.play_turn(stop)
    expect(page.locator("#prompt")).to_contain_text("Turn slowly")


def enter_angles(page, side_angle, tilt):
    for label, text in (("Side angle, °", side_angle), ("Tilt, °", tilt)):
        page.get_by_label(label).fill("")
        page.get_by_label(label).press_sequentially(text)
    tap_button(page, "Use these angles")


def find_visitor(event):
    rows = read_rows(SAMPLES / "truth.csv")
    rows = [r for r in rows if (r["video"], int(r["frame"])) == ("visits.mp4", event["frame"])]
    box = Box(*event["head"]["box"])
    overlaps = {
        r["visitor"]: box.compute_overlap(Box(*(float(r[n]) for n in "xywh"))) for r in rows
    }
    return max(overlaps, key=overlaps.get)


def test_failed_recalibration_is_reported_and_keeps_the_calibration(open_page, phone):
    door = open_page("calibrate")
    door.accept_angles(10, 8)
    phone.locator("#start").tap()
    expect(phone.locator("#prompt")).to_be_visible()
    door.play_empty_scene(24)
    expect_result(phone, "rejected", "nobody was seen")
    expect(phone.locator("#calibration-title")).to_have_text("The last turn failed")
    expect(phone.locator("#in-use")).to_have_text("Still in use: side angle +10°, tilt +8°.")
    assert phone.evaluate("beeps") == [FAILURE_HZ]

    start_turn(phone, door)
    door.lose_camera()
    expect_result(phone, "rejected", "the camera stopped")
    assert door.session.draft.calibration == Calibration.from_angles(10, 8)
    assert not door.get_state()["proposal"]


def test_canceled_or_discarded_turn_plays_no_success_beep(open_page, phone):
    door = open_page("calibrate")
    door.accept_angles(10, 8)
    start_turn(phone, door)
    expect(phone.locator("#cancel")).to_be_in_viewport(ratio=0.99)
    tap_button(phone, "Cancel")
    expect_result(phone, "warning", "canceled")
    start_turn(phone, door)
    door.send_action("start_turn", expected="rejected")  # from a second phone, as is the next
    door.send_action("mirror", expected="warning")
    expect_result(phone, "rejected", "rotated or mirrored during it")
    assert phone.evaluate("beeps") == [TURN_HZ, TURN_HZ, FAILURE_HZ]


def test_turn_survives_a_reload_and_is_a_proposal_until_accepted(open_page, phone):
    door = open_page("calibrate")
    door.accept_angles(-30, 30)
    start_turn(phone, door)
    # Playwright's own queries count as a gesture, so the button is sought through DevTools.
    phone.reload()
    query = {"expression": "document.querySelector('#unmute').checkVisibility()"}
    for _ in range(600):
        if is_offered := phone.devtools.send("Runtime.evaluate", query)["result"].get("value"):
            break
        time.sleep(0.05)
    assert is_offered
    phone.locator("#prompt").tap()
    expect(phone.locator("#unmute")).to_be_hidden()
    door.play_clip("calibration", MID_TURN_FRAME)
    door.play_empty_scene(4)
    expect_result(phone, "confirmed", "Accept it to use it")
    expect(phone.locator("#accept")).to_be_in_viewport(ratio=0.99)
    assert phone.evaluate("beeps") == [SUCCESS_HZ]
    assert door.session.draft.calibration == Calibration.from_angles(-30, 30)
    tap_button(phone, "Accept")
    expect_result(phone, "confirmed", "is in use")
    assert door.session.draft.calibration.report["tilt"]["degrees"] == pytest.approx(8, abs=6)


def test_typed_angles_are_read_as_meant_or_rejected(open_page, phone):
    door = open_page("calibrate")
    phone.get_by_text("No room to turn").tap()
    enter_angles(phone, "5", "70")
    expect_result(phone, "rejected", "from -65 to 65")
    enter_angles(phone, "left", "5")
    expect_result(phone, "rejected", "side angle must be a number")
    enter_angles(phone, "-7,5", "−15")
    expect(phone.locator("#angles")).to_contain_text("−7.5°")
    tap_button(phone, "Accept")
    expect_result(phone, "confirmed", "is in use")
    assert door.session.draft.calibration == Calibration.from_angles(-7.5, -15)
    phone.reload()
    expect(phone.get_by_label("Side angle, °")).to_have_value("-7.5")
    expect(phone.get_by_label("Tilt, °")).to_have_value("-15")


def test_calibration_from_visitors(open_page, phone):
    door = open_page("calibrate")
    phone.get_by_text("Use the visitors").tap()
    tap_button(phone, "Calibrate from visitors")
    expect_result(phone, "rejected", "visitors")
    door.play_clip("visits")
    door.play_empty_scene(5)
    expect(phone.locator("#visitor-count")).to_contain_text("Seen so far: 2")
    tap_button(phone, "Calibrate from visitors")
    tap_button(phone, "Accept")
    expect_result(phone, "confirmed", "is in use")
    report = door.session.draft.calibration.report
    assert report["side_angle"]["degrees"] == pytest.approx(10, abs=7)


def test_regions_survive_a_slow_link_and_double_taps(open_page, phone):
    door, rows = open_page("draw"), phone.locator("#region-list .roi")
    phone.set_network(latency=700)
    drag_on_image(phone, (20, 20), (120, 120))
    drag_on_image(phone, (200, 20), (300, 120))
    phone.set_network()
    drag_on_image(phone, (350, 200), (450, 300))
    expect(rows).to_have_count(3)

    first_button = get_center(phone.get_by_role("button", name="Remove Watch 1"))
    phone.touchscreen.tap(*first_button)
    phone.touchscreen.tap(*first_button)  # before the response
    expect(rows).to_have_count(2)
    phone.touchscreen.tap(*first_button)  # and after it
    drag_on_image(phone, (450, 300), (400, 260))  # by a corner
    phone.get_by_text("Ignore here").tap()  # the tap after a quick drag counts
    drag_on_image(phone, (20, 200), (120, 300))
    expect_result(phone, "confirmed", "Ignore 1 is set")
    config = door.session.draft.config
    assert np.allclose(config.roi, [(200, 20, 100, 100), (350, 200, 50, 60)], atol=2)
    assert np.allclose(config.ignore, [(20, 200, 100, 100)], atol=2)


def test_lost_request_is_retried_and_lost_response_runs_once(open_page, phone):
    door = open_page("aim")
    phone.route("**/actions/**", lambda route: (route.fetch(), route.abort()), times=1)
    tap_button(phone, "Rotate")
    expect_result(phone, "confirmed", "Rotated")
    assert door.session.draft.config.rotate == 90

    phone.set_network(offline=True)
    tap_button(phone, "Mirror")
    expect_result(phone, "pending", "no reply yet")
    expect(phone.locator("#problem")).to_contain_text("No connection")
    phone.set_network()
    expect_result(phone, "confirmed", "Mirroring is on")


def test_failed_save_and_offline_finish_are_reported(open_page, phone):
    door = open_page("save", source="/dev/video0")
    door.lose_camera()
    door.path.mkdir()
    tap_button(phone, "Save")
    expect_result(phone, "rejected", "Saving failed")
    door.path.rmdir()
    tap_button(phone, "Save")
    expect_result(phone, "confirmed", "Saved door.toml")

    phone.set_network(offline=True)
    tap_button(phone, "Finish")
    expire_pending_actions(phone)
    expect_result(phone, "unconfirmed", "Finishing was not confirmed")
    expect(phone.locator("#gate")).to_have_text("Offline")
    assert not door.stop.is_set()
    phone.set_network()
    tap_button(phone, "Try again")
    expect(phone.locator("#gate")).to_have_text("Finished")
    assert door.stop.is_set()


def test_save_warns_before_it_drops_a_calibration(open_page, phone, tmp_path):
    Calibration.from_angles(10, 8).save(tmp_path / "site.json")
    door = open_page(
        "aim", 'calibration = "site.json"\nroi = [20, 40, 200, 100]\n', has_frame=False
    )
    tap_button(phone, "Mirror")
    expect_result(phone, "rejected", "until the camera sends a frame")
    expect(phone.locator("#advice")).to_be_empty()
    door.play_empty_scene(0.1)
    tap_button(phone, "Mirror")
    expect_result(phone, "warning", "so it is not in use")
    go_to_step(phone, "Save")
    expect(phone.locator("#save-warning")).to_be_in_viewport(ratio=0.99)
    tap_button(phone, "Save without a calibration")
    expect_result(phone, "confirmed", "Saved door.toml")
    expected = {"roi": [[260, 40, 200, 100]], "mirror": True, "region-size": "480x360"}
    assert tomllib.loads(door.path.read_text()) == expected


def test_sliders_have_names_and_ignore_scrolling(open_page, phone):
    door = open_page("try", "max-yaw = 20\n")
    phone.get_by_text("Adjust the limits").tap()
    for name in ("Turned at most", "Up or down at most", "For at least", "Unsure by at most"):
        expect(phone.get_by_role("slider", name=name, exact=True)).to_be_attached()
    slider = phone.get_by_role("slider", name="Turned at most")
    x, y = get_center(slider)
    swipe(phone, (x + 100, y), (x + 104, y - 60))
    phone.wait_for_function("() => document.querySelector('main').scrollTop > 0")
    phone.get_by_label("Counted from").select_option("either")
    expect_result(phone, "confirmed", "either")
    expect(slider).to_have_value("20")
    assert door.session.draft.config.max_yaw == 20

    slider.scroll_into_view_if_needed()
    x, y = get_center(slider)
    swipe(phone, (x - 80, y), (x, y))
    expect_result(phone, "confirmed", "45")
    assert door.session.draft.config.max_yaw == 45


def test_wrong_address_shows_a_page(open_page, phone):
    door = open_page("aim")
    phone.goto(door.url.removesuffix("/"))
    expect(phone.get_by_role("heading", name="Aim the camera")).to_be_visible()
    phone.goto(door.url[:-3])
    expect(phone.get_by_role("heading")).to_have_text("This is not the setup page's address")


def test_from_a_stream_to_a_working_door(phone, start_command, clips, tmp_path):
    def play_clip(frames):
        def show_frames():
            for frame in itertools.chain(frames, clips["calibration"][:1]):
                camera.pixels = frame.pixels
                time.sleep(1 / 15)

        (player := threading.Thread(target=show_frames, daemon=True)).start()
        return player

    def generate_turn_frames():
        still_frames = clips["calibration"][30:60]
        for frame in itertools.cycle(still_frames + still_frames[::-1]):
            if has_beeped.is_set():
                break
            yield frame
        yield from clips["calibration"][60:]

    has_beeped = threading.Event()
    path, requested_urls = tmp_path / "<img src=x>.toml", []
    with MjpegCamera(clips["calibration"][0].pixels) as camera:
        process, url = start_command(camera.url, "-o", path)
        phone.on("request", lambda request: requested_urls.append(request.url))
        phone.goto(url)
        expect(phone.locator("#advice")).to_contain_text("Nobody is seen")

        go_to_step(phone, "Regions")
        drag_on_image(phone, (15, 30), (465, 340))
        expect_result(phone, "confirmed", "Watch 1")

        go_to_step(phone, "Calibrate")
        tap_button(phone, "Start")
        expect(phone.locator("#prompt")).to_contain_text("Stand where")
        player = play_clip(generate_turn_frames())
        expect(phone.locator("#prompt")).to_contain_text("Turn slowly")
        has_beeped.set()
        expect(phone.locator("#ellipse ellipse")).to_be_visible()
        tap_button(phone, "Accept")
        expect_result(phone, "confirmed", "is in use")
        player.join()

        go_to_step(phone, "Try it")
        player = play_clip(clips["visits"][20:150])
        phone.wait_for_function("() => document.querySelector('#visits .good img')?.naturalWidth")
        player.join()

        go_to_step(phone, "Save")
        tap_button(phone, "Save")
        expect_result(phone, "confirmed", f"Saved {path.name}")
        start_command_line = phone.locator("#command").inner_text()
        tap_button(phone, "Finish")
        assert process.wait(30) == 0
    expect(phone.locator("#gate")).to_have_text("Finished")
    assert start_command_line in process.stdout.read()
    assert all(requested.startswith((url, "data:")) for requested in requested_urls)

    saved = tomllib.loads(path.read_text())
    assert (saved["source"], saved["region-size"]) == (camera.url, "480x360")
    assert np.allclose(saved["roi"], [[15, 30, 450, 310]], atol=2)
    environment = os.environ | {"YAWGATE_SOURCE": str(SAMPLES / "visits.mp4")}
    output = subprocess.check_output(f"{start_command_line} --json", shell=True, env=environment)
    events = map(json.loads, output.splitlines())
    assert [find_visitor(event) for event in events if event["event"] == "facing"] == ["1", "3"]
