"""The setup session, through its HTTP interface and without a browser."""

import numpy as np
import pytest
from helpers import FACING
from hypothesis import given
from hypothesis import strategies as st

from yawgate import Box, Calibration, Head
from yawgate.config import DoorConfig
from yawgate.setup.advice import list_advice
from yawgate.setup.draft import Draft
from yawgate.tracking.tracker import Tracker


def get_advice(door):
    return " ".join(item["text"] for item in door.get_state()["advice"])


def test_requests_need_the_token_and_the_origin(open_door):
    door = open_door()
    for root in ("", "/wrong", "/%C3%A9", door.root[:-1]):
        for path in ("/", "/state", "/page.js"):
            assert door.client.get(root + path).status_code == 403
        assert door.client.post(f"{root}/actions/save/1", json={}).status_code == 403
    for origin in ("http://127.0.0.1:1", "null"):
        options = {"json": {}, "headers": {"Origin": origin}}
        assert door.client.post(f"{door.root}/actions/save/1", **options).status_code == 403
    for path in ("actions/save/1", "../server.py", "crops/1.jpg"):
        assert door.client.get(f"{door.root}/{path}").status_code == 404
    assert not door.path.exists()


def test_invalid_parameters_change_nothing(open_door):
    door = open_door()
    draft = door.session.draft
    for name, value in [
        ("source", "elsewhere"),
        ("dwell", float("nan")),
        ("dwell", 10**400),
        ("dwell", "1"),
        ("facing", ["door"]),
    ]:
        door.send_action("set_limit", name=name, value=value, expected="rejected")
    for box in ([0, 0, -5, 5], ["1", 2, 3, 4], {}, None, [0, 0, 0.5, 0.5], [900, 0, 50, 50]):
        door.set_region("a", box, expected="rejected")
    door.set_region("a", [0, 0, 50, 50], kind="source", expected="rejected")
    door.send_action("rotate", degrees=45, expected="rejected")
    door.send_action("finish", expected="rejected")
    for body in (b"{", b"[]"):
        assert door.client.post(f"{door.root}/actions/save/1", data=body).status_code == 400
    assert door.session.draft == draft and not door.stop.is_set()


def test_region_drawn_on_a_stale_image_is_rejected(open_door):
    door = open_door()
    parameters = {"id": "a", "kind": "roi", "box": [0, 0, 50, 50], "view": door.get_state()["view"]}
    door.send_action("mirror")
    door.send_action("set_region", **parameters, expected="rejected")


def test_regions_are_shown_and_drawn_at_the_current_resolution(open_door):
    door = open_door('roi = [[100, 100, 201, 201]]\nregion-size = "960x720"\n')
    assert door.get_state()["regions"][0]["box"] == [50, 50, 100, 100]
    door.set_region("a", [10, 10, 20, 20])
    assert door.session.draft.config.roi == ((100, 100, 201, 201), (20, 20, 40, 40))


@given(st.lists(st.sampled_from(["rotate", "mirror"]), max_size=6))
def test_regions_follow_the_scene_through_any_reorientation(estimator, actions):
    frame = np.zeros((30, 40), np.uint8)
    frame[4:10, 2:22] = 1
    draft = Draft.from_config(DoorConfig(roi=[(2, 4, 20, 6)]), None)
    for action in actions:
        draft = getattr(draft, action)(draft.config.region_frame_size or (40, 30))
    config = draft.config
    upright = Tracker(estimator, rotate=config.rotate, mirror=config.mirror).upright(frame)
    ((x, y, w, h),) = config.roi
    assert upright[y : y + h, x : x + w].sum() == w * h == 120


def test_editing_limits_and_regions_continues_the_visit(open_door):
    door = open_door()
    door.play_clip("visits", 20, FACING)
    door.send_action("set_limit", name="max_yaw", value=30)
    door.set_region("a", [0, 0, 480, 300])
    door.play_clip("visits", FACING, FACING + 10)
    (visit,) = door.get_state()["visits"]
    assert visit["faced"] and not visit["ended"]
    assert door.client.get(f"{door.root}/{visit['crop']}").data.startswith(b"\xff\xd8")


def test_advice_tells_an_excluded_head_and_a_lost_camera_from_nobody(open_door):
    door = open_door()
    assert "Nobody is seen" in get_advice(door)
    door.play_clip("visits", 50, FACING)
    assert get_advice(door) == "The camera sees you well."
    door.set_region("a", [0, 0, 50, 50])
    door.play_clip("visits", FACING, FACING + 3)
    assert "the regions exclude it" in get_advice(door)
    door.lose_camera()
    assert not get_advice(door) and "connection refused" in door.get_state()["problem"]


def test_advice_on_limited_range_video_that_is_nearly_black(open_door, clips):
    def darken_frame(frame):
        rgb = frame.to_rgb() // 5
        luma = (16 + rgb.mean(axis=2) * 219 / 255).astype(np.uint8)
        return frame._replace(pixels=luma, rgb_converter=lambda: rgb)

    door = open_door(has_frame=False)
    door.play_frames(map(darken_frame, clips["visits"][FACING - 10 : FACING]))
    assert "too dark" in get_advice(door)


def test_advice_names_the_problem_with_a_head(clips, estimator):
    rgb = clips["visits"][FACING].to_rgb()
    (head,) = estimator.estimate(rgb)
    x, y, size, _ = map(round, head.box)
    backlit = np.full_like(rgb, 250)
    backlit[y : y + size, x : x + size] = rgb[y : y + size, x : x + size] // 4
    for image, box, expected in [
        (rgb // 8, head.box, "too dark"),
        (backlit, head.box, "light behind"),
        (rgb, Box.from_center(*head.box.center, 30), "too small: 30 pixels"),
        (rgb, Box(200, -30, 80, 80), "cut off at the top"),
        (rgb, Box(440, 100, 80, 80), "cut off at the right"),
    ]:
        assert expected in list_advice(image, [Head(box, 0, 0, 5, 1)])[0].text


@pytest.mark.slow
def test_stalled_turn_ends_before_later_visitors_arrive(open_door):
    door = open_door()
    door.accept_angles(10, 8)
    door.send_action("start_turn")
    door.play_turn(stop=65)
    assert door.get_state()["turn"]["stage"] == "turn"
    door.play_empty_scene(4)
    door.play_clip("visits", 0, 160)
    state = door.get_state()
    assert state["turn"]["status"] == "failed" and not state["proposal"]
    assert door.session.draft.calibration == Calibration.from_angles(10, 8)


@pytest.mark.slow
def test_advice_on_a_crowded_turn_names_no_flag(open_door, clips):
    door = open_door(has_frame=False)
    doubled = [f._replace(pixels=np.tile(f.pixels, 2)) for f in clips["calibration"][:70]]
    door.play_frames(doubled[:1])
    door.send_action("start_turn")
    door.play_frames(doubled[:1] * 45 + doubled)
    message = door.get_state()["turn"]["message"]
    assert "people" in message and "--" not in message
