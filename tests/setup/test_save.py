"""What Save writes, and what it leaves alone."""

import os
import stat
import tomllib

import pytest

from yawgate import Calibration

SOURCE = 'source = "/dev/video0"\n'
REGIONS = """\
roi = [
  # The porch
  [10, 20, 100, 100],  # steps
  [200, 20, 100, 100],  # ramp
]
"""


def read_toml(door):
    return tomllib.loads(door.path.read_text(encoding="utf-8-sig"))


@pytest.mark.parametrize(("prefix", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_only_the_edited_bytes_change(open_door, tmp_path, prefix, newline):
    site = tmp_path / "sites" / "front.json"
    Calibration.from_angles(10, 8).save(site)
    text = (
        f'# Front\n{SOURCE}calibration = "./sites/../sites/front.json"\n{REGIONS}Max_Yaw = 20 # x\n'
    )
    text = prefix + text.replace("\n", newline)
    door, inode = open_door(text), site.stat().st_ino
    door.path.chmod(0o640)
    door.send_action("save")
    assert door.path.read_bytes().decode() == text and site.stat().st_ino == inode

    door.send_action("set_limit", name="max_yaw", value=15)
    door.set_region(door.get_state()["regions"][1]["id"], [210, 20, 90, 100])
    door.accept_angles(5, 5)
    door.send_action("save")
    text = text.replace("= 20", "= 15").replace("[200, 20, 100", "[210, 20, 90")
    assert door.path.read_bytes().decode() == f'{text}region-size = "480x360"{newline}'
    assert stat.S_IMODE(door.path.stat().st_mode) == 0o640
    assert Calibration.load(site) == Calibration.from_angles(5, 5)


def test_owner_and_group_are_kept(open_door):
    door = open_door(SOURCE)
    owner = (
        (1234, 1234) if os.geteuid() == 0 else (os.geteuid(), [os.getegid(), *os.getgroups()][-1])
    )
    os.chown(door.path, *owner)
    door.send_action("save")
    assert (door.path.stat().st_uid, door.path.stat().st_gid) == owner


def test_edits_made_by_hand_meanwhile_are_kept_and_shown(open_door):
    door = open_door(f"{SOURCE}max-yaw = 20\n{REGIONS}")
    door.send_action("set_limit", name="dwell", value=1.2)
    door.send_action("remove_region", id=door.get_state()["regions"][1]["id"])
    door.set_region("new", [1, 2, 30, 40])
    edited = REGIONS.replace("[\n", "[\n  [5, 5, 50, 50],\n")
    door.path.write_text(f"{SOURCE}max-yaw = 35\n{edited}")
    state = door.send_action("save")["state"]
    saved = read_toml(door)
    assert (saved["max-yaw"], saved["dwell"], state["limits"]["max_yaw"]) == (35, 1.2, 35)
    assert saved["roi"] == [[5, 5, 50, 50], [10, 20, 100, 100], [1, 2, 30, 40]]
    assert [region["box"] for region in state["regions"]] == saved["roi"] and state["saved"]
    assert "# The porch" in door.path.read_text() and "# steps" in door.path.read_text()


def test_new_file_holds_the_flags_and_no_defaults(open_door, tmp_path):
    (tmp_path / "door.json").write_text("another program's")
    door = open_door(source=str(tmp_path / "a.mp4"), min_size=30, ignore=[(1, 2, 30, 40)])
    door.accept_angles(0, 20)
    door.send_action("save")
    assert read_toml(door) == {
        "format_version": 1,
        "source": "a.mp4",
        "min-size": 30,
        "ignore": [[1, 2, 30, 40]],
        "region-size": "480x360",
        "calibration": "door-2.json",
    }


@pytest.mark.parametrize(
    ("line", "mode"),
    [
        ('source = "rtsp://admin:hunter2@127.0.0.1"', 0o600),
        ('source = "rtsp://127.0.0.1/hunter2"', 0o600),
        ('post = "http://127.0.0.1?key=hunter2"', 0o600),
        ("# was rtsp://admin:hunter2@127.0.0.1", 0o600),
        ('mqtt = "mqtt://127.0.0.1:1883"', 0o644),
    ],
)
def test_file_with_a_secret_in_any_url_is_private(open_door, line, mode):
    door = open_door(f"{line}\n")
    door.path.chmod(0o644)
    assert "hunter2" not in str(door.send_action("save"))
    assert stat.S_IMODE(door.path.stat().st_mode) == mode


def test_source_from_the_environment_is_not_saved(open_door, monkeypatch):
    monkeypatch.setenv("YAWGATE_SOURCE", "rtsp://admin:hunter2@127.0.0.1/1")
    door = open_door()
    saved = door.send_action("save")["state"]["saved"]
    assert "source" not in read_toml(door)
    assert saved["command"].startswith("YAWGATE_SOURCE='CAMERA-URL' ") and saved["note"]


def test_failed_save_changes_nothing_and_can_be_repeated(open_door, tmp_path):
    (site := tmp_path / "site.json").mkdir()
    door = open_door(text := 'calibration = "site.json"\n')
    assert "site.json" in door.get_state()["calibration_warning"]
    door.send_action("save", expected="rejected")
    door.accept_angles(10, 8)
    assert "cannot write" in door.send_action("save", expected="rejected")["message"]
    assert door.path.read_text() == text and len(list(tmp_path.iterdir())) == 2
    site.rmdir()
    door.send_action("save")
    assert Calibration.load(site) == Calibration.from_angles(10, 8)


def test_calibration_never_replaces_a_file_of_another_kind(open_door, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("keep")
    door = open_door('calibration = "notes.txt"\n')
    door.accept_angles(10, 8)
    door.send_action("save")
    assert notes.read_text() == "keep" and read_toml(door)["calibration"] == "door.json"


def test_settings_that_watch_would_reject_are_not_saved(open_door):
    door = open_door(f"{SOURCE}roi = [900, 0, 50, 50]\n")
    assert "outside the image" in door.get_state()["problem"]
    assert "Watch 1" in door.send_action("save", expected="rejected")["message"]
    door.send_action("remove_region", id=door.get_state()["regions"][0]["id"])
    door.accept_angles(10, 8)
    for line, expected in [("max-jaw = 3", "max-jaw"), ("rotate = 90", "rotate 0")]:
        door.path.write_text(text := f"{SOURCE}{line}\n")
        assert expected in door.send_action("save", expected="rejected")["message"]
        assert door.path.read_text() == text and len(list(door.path.parent.iterdir())) == 1
