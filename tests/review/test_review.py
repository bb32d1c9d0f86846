"""`yawgate review`, on the sample clip."""

import base64
import csv
import io
import json
import re
import shutil
import stat
import tomllib
from datetime import UTC, datetime, timedelta

import av
import pytest
from helpers import DATA, SAMPLES, assert_rejected, needs_data, parse_json_lines, yawgate

from yawgate.config import DoorConfig
from yawgate.review.runner import review_recordings

pytestmark = pytest.mark.slow
CLIP = SAMPLES / "visits.mp4"
START = datetime(2027, 1, 31, 8, 30, tzinfo=UTC)


def write_video(path, gray_frames, start=START):
    with av.open(path, "w") as video:
        video.metadata["creation_time"] = start.isoformat()
        stream = video.add_stream("libx264", 15, {"preset": "ultrafast", "crf": "16"})
        stream.codec_context.width, stream.codec_context.height = 480, 360
        for pixels in gray_frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "gray")))
        video.mux(stream.encode())


def get_section(report, element_id):
    match = re.search(rf'<(\w+)[^>]* id="{element_id}".*?</\1>', report.read_text(), re.DOTALL)
    return match[0] if match else ""


def list_scenarios(report, element_id):
    """Each scenario's count of further visitors, and its settings."""
    section = get_section(report, element_id).replace("&#34;", '"')
    matches = re.findall(r"<b>(\d+) more.*?<pre>(.*?)</pre>", section, re.DOTALL)
    return [
        (int(count), {key.replace("-", "_"): value for key, value in tomllib.loads(lines).items()})
        for count, lines in matches
    ]


def count_faced(rows):
    return sum(row["faced"] for row in rows)


def test_segments_give_the_visits_of_the_whole_file(tmp_path, visits):
    (tmp_path / "day").mkdir()
    for second in range(0, len(visits) // 15, 6):
        frames, start = visits[15 * second : 15 * (second + 6)], START + timedelta(seconds=second)
        write_video(tmp_path / "day" / f"{second}.mp4", frames, start)
    expected = review_recordings([CLIP], DoorConfig(), None, START)
    rows = review_recordings([tmp_path / "day"], DoorConfig(), tmp_path / "report.html")
    assert [row["faced"] for row in rows] == [row["faced"] for row in expected]
    assert (len(rows), count_faced(rows)) == (4, 2)
    for row, whole in zip(rows, expected, strict=True):
        arrival = datetime.fromisoformat(row["start"])
        assert abs(arrival - START - timedelta(seconds=whole["time"])) < timedelta(seconds=0.5)
        assert row["time"] < 6 and row["blocked_by"] == whole["blocked_by"]
    assert get_section(tmp_path / "report.html", "visits").count("data:image/jpeg") == 4
    assert "<img" not in get_section(tmp_path / "report.html", "motion")
    assert stat.S_IMODE((tmp_path / "report.html").stat().st_mode) == 0o600


def test_suggested_limits_admit_the_stated_number_of_visitors(tmp_path):
    config, report = DoorConfig(max_yaw=2), tmp_path / "report.html"
    faced_count = count_faced(review_recordings([CLIP], config, report))
    scenarios = list_scenarios(report, "limits")
    assert faced_count + max(count for count, _ in scenarios) == 2
    for count, settings in scenarios:
        rows = review_recordings([CLIP], DoorConfig(**{"max_yaw": 2} | settings), None)
        assert count_faced(rows) == faced_count + count


@pytest.mark.parametrize("site", ["sample", pytest.param("high", marks=needs_data)])
def test_embedded_calibration_admits_the_stated_number_of_visitors(tmp_path, site):
    clip, max_yaw = (CLIP, 6) if site == "sample" else (DATA / "sites/high/visits.mp4", 25)
    report = tmp_path / "report.html"
    faced_count = count_faced(review_recordings([clip], DoorConfig(max_yaw=max_yaw), report))
    ((count, settings),) = list_scenarios(report, "calibration")
    data = re.search(r'application/json;base64,([^"]+)', report.read_text())[1]
    (path := tmp_path / settings["calibration"]).write_bytes(base64.b64decode(data))
    rows = review_recordings([clip], DoorConfig(max_yaw=max_yaw, calibration=path), None)
    assert count_faced(rows) == faced_count + count == 2


def test_only_person_sized_motion_inside_the_regions_is_listed(tmp_path, visits):
    def draw_frames():
        # A headless figure crosses, a bird crosses, and then a parcel stays.
        for height, width, speed in [(220, 90, 12), (20, 20, 12), (100, 100, 0)]:
            yield from [visits[0]] * 60
            for index in range(32):
                frame = visits[0].copy()
                frame[340 - height : 340, speed * index : speed * index + width] = 20
                yield frame

    clip, report = tmp_path / "motion.mp4", tmp_path / "report.html"
    write_video(clip, draw_frames())
    assert review_recordings([clip], DoorConfig(), report) == []
    assert re.findall(r"at (\d:\d\d)", get_section(report, "motion")) == ["0:04"]
    review_recordings([clip], DoorConfig(roi=[(0, 0, 480, 60)]), report)
    assert "<img" not in get_section(report, "motion")


def test_obscured_camera_is_listed(tmp_path, visits):
    clip, report = tmp_path / "covered.mp4", tmp_path / "report.html"
    write_video(clip, visits[:1] * 150 + [visits[0] // 255] * 600)
    review_recordings([clip], DoorConfig(), report)
    assert "covered, dark or out of focus" in get_section(report, "obscured")


def test_tables_crops_and_text_from_the_command_line(tmp_path):
    name = "=<img src=x onerror=alert(1)>.mp4"
    shutil.copy(CLIP, tmp_path / name)
    (tmp_path / "<b>broken.mp4").write_bytes(b"no video")
    outputs = 'save-best = "live"\nannotate = "live.mp4"\n'
    (tmp_path / "door.toml").write_text(f'name = "front"\nsource = "/dev/video9"\n{outputs}')
    arguments = "review", name, "<b>broken.mp4", "--config", "door.toml", "--start", START
    rows = parse_json_lines(yawgate(*arguments, "--json", "-o", "report.html", cwd=tmp_path))
    page = (tmp_path / "report.html").read_text()
    assert "Door review: front" in page and "&lt;img src=x" in page and "&lt;b&gt;broken" in page
    assert "<img src=x" not in page and not list(tmp_path.glob("live*"))

    process = yawgate(*arguments, "--csv", "--save-best", "crops", cwd=tmp_path)
    table = list(csv.DictReader(io.StringIO(process.stdout)))
    assert [list(row) for row in table] == [list(row) for row in rows]
    assert [json.loads(row["faced"]) for row in table] == [row["faced"] for row in rows]
    assert table[0]["source"] == f"./{name}"
    assert {path.name[:21] for path in (tmp_path / "crops").glob("*.jpg")} == {
        "yawgate-20270131T0830"
    }


def test_invalid_arguments_are_rejected(tmp_path):
    clip, report = shutil.copy(CLIP, tmp_path), tmp_path / "report.html"
    assert_rejected(yawgate("review", tmp_path, "-o", clip), "not an HTML page")
    assert_rejected(yawgate("review", tmp_path / "none.mp4", "-o", report), "none.mp4")
    assert_rejected(yawgate("review", clip), "-o report.html", status=2)
    assert_rejected(yawgate("review", clip, "--json", "--start", "1/2/27"), "--start", status=2)
    assert not report.exists()


@pytest.mark.browser
def test_report_fits_a_phone_and_loads_nothing(tmp_path, browser):
    clip, report = shutil.copy(CLIP, tmp_path / f"{'long' * 30}.mp4"), tmp_path / "report.html"
    review_recordings([clip], DoorConfig(max_yaw=2), report, START)
    page, urls = browser.new_page(viewport={"width": 360, "height": 640}), []
    page.on("request", lambda request: urls.append(request.url))
    page.goto(report.as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 50)") == [True] * 4
    assert [url for url in urls if not url.startswith("data:")] == [report.as_uri()]
