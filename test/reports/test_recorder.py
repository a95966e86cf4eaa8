import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from rosbags.highlevel import AnyReader
from support.packets import encode_packets
from support.recordings import numbered, numbers, picture_file
from support.scenes import child_env, contents

from egotsr_ros.core import SourceError
from egotsr_ros.data.sources import Selection, open_episodes
from egotsr_ros.data.sources.catalog import open_preferring
from egotsr_ros.data.sources.rosbag.marks import Mark, read_mark
from egotsr_ros.data.streams import StreamDecoder
from egotsr_ros.reports import bag, recorder
from egotsr_ros.reports.recorder import Recorder

START = 1_700_000_000.05


def mark(name="one", **ending):
    return Mark(attempt_id=name, instruction="tidy up", **ending)


def raw(number, now):
    (image,) = numbered(1, number)
    fields = {"height": 48, "width": 64, "step": 192, "encoding": "rgb8"}
    return SimpleNamespace(header=bag.header(now), data=image.tobytes(), **fields)


def settle(keeper):
    """Wait for its thread, since these tests' pictures come faster than any camera's."""
    while not (keeper._jobs.empty() or keeper.problem):
        time.sleep(0.001)


def show(keeper, steps, topics=("/head/image_raw",), message=raw, rate=10):
    for step in steps:
        for topic in topics:
            keeper.add_picture(START + step / rate, topic, message(step, START + step / rate))
        settle(keeper)


def record(folder, name="one", limit=1e9):
    keeper = Recorder(folder, limit)
    show(keeper, range(20))
    keeper.begin(START + 1.95, mark(name))
    show(keeper, range(20, 100))
    keeper.end(START + 10, mark(name, judged="success"))
    keeper.close()
    return keeper


def test_an_attempt_has_its_past_and_opens_with_the_judge_s_mark_and_without_the_reset(tmp_path):
    keeper, cameras = Recorder(tmp_path, 1e9), ("/head/image_raw", "/wrist/image_raw")
    show(keeper, range(50), cameras)
    keeper.begin(START + 2.95, mark())
    show(keeper, range(50, 80), cameras)
    keeper.end(START + 8, mark(judged="failure", span=(START + 2.5, START + 6)))
    keeper.close()
    for source in (tmp_path, tmp_path / "one", tmp_path / "one" / "one.mcap"):
        (one,) = open_episodes(source)
        assert (one.task, one.judged, one.outcome_known) == ("tidy up", "failure", False)
        assert one.camera == "/head/image_raw/compressed" and numbers(one) == list(range(25, 61))
    (one,) = open_preferring([tmp_path], Selection(), "/wrist/image_raw")
    assert one.camera == "/wrist/image_raw/compressed"
    with AnyReader([tmp_path / "one"]) as reader:
        assert reader.topics[one.camera].msgcount == 60


@pytest.mark.parametrize("kind", ["raw", "jpeg", "h264"])
def test_any_camera_is_kept_at_ten_pictures_a_second_from_between_two_keyframes(tmp_path, kind):
    packets, decoder = encode_packets(numbered(90)), StreamDecoder("h264")
    topic, message = {
        "raw": ("/cam", raw),
        "jpeg": (
            "/cam/compressed",
            lambda n, now: bag.picture(bag.header(now), picture_file(numbered(1, n)[0])),
        ),
        "h264": ("/cam/ffmpeg", lambda n, now: decoder.feed(packets[n], now, bag.header(now))[0]),
    }[kind]
    keeper = Recorder(tmp_path, 1e9)
    show(keeper, range(90), [topic], message, rate=29.9)
    keeper.begin(START + 1.25, mark())
    keeper.close()
    (one,) = open_episodes(tmp_path)
    shown = numbers(one)
    assert (one.camera, one.judged) == ("/cam/compressed", "unsure")
    assert shown[0] == 8 and shown[-1] > 86 and set(np.diff(shown)) <= {2, 3}


def test_an_attempt_without_a_picture_leaves_no_bag(tmp_path):
    keeper = Recorder(tmp_path, 1e9)
    keeper.add_picture(START, "/cam", SimpleNamespace(**vars(raw(0, START)) | {"data": b"spoilt"}))
    keeper.begin(START, mark())
    keeper.end(START, mark())
    keeper.close()
    assert not keeper.problem and not contents(tmp_path)


def test_a_long_wait_for_an_attempt_takes_no_room(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "PRE_ROLL", 0.02)
    keeper = Recorder(tmp_path, 80_000)
    keeper.instruction = "tidy up"
    for step in range(100):
        show(keeper, [step])
        time.sleep(0.01)
    assert len(list(tmp_path.glob("*/*"))) <= 2
    keeper.close()
    assert not keeper.problem and not keeper.used and not any(tmp_path.iterdir())


def test_it_stops_at_the_limit_and_deletes_nothing(tmp_path):
    record(tmp_path)
    before = contents(tmp_path)
    limit = 1.7 * sum(map(len, before.values()))
    for name in ("two", "three"):
        assert "record_limit" in record(tmp_path, name, limit).problem
    after = contents(tmp_path)
    assert after.items() >= before.items() and sum(map(len, after.values())) <= limit
    assert [(one.name, one.judged) for one in open_episodes(tmp_path)] == [
        ("one", "success"),
        ("two", "unsure"),
    ]


def test_it_leaves_room_on_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "SPARE_BYTES", 1e18)
    assert "MB free" in record(tmp_path).problem


def test_a_disk_that_hangs_costs_frames_and_holds_up_no_caller(tmp_path, monkeypatch):
    disk, flush = threading.Event(), bag.Bag.flush
    monkeypatch.setattr(bag.Bag, "flush", lambda self: disk.wait() and flush(self))
    keeper = Recorder(tmp_path, 1e9)
    show(keeper, [0])
    keeper.begin(START, mark())
    for step in range(1, 101):
        keeper.add_picture(START + step / 10, "/head/image_raw", raw(step, START + step / 10))
    disk.set()
    keeper.close()
    assert keeper.dropped >= 100 - recorder.MOST_PICTURES
    assert len(numbers(open_episodes(tmp_path)[0])) == 101 - keeper.dropped


def child(folder, before="", begins=0):
    """A recorder in a process of its own, which prints each picture's number as it hands it over."""
    code = f"""
import sys, time; sys.path.insert(0, {str(Path(__file__).parent)!r})
from test_recorder import *
{before}
keeper = Recorder(Path({str(folder)!r}), 1e9)
keeper.instruction = "tidy up"
for step in range(250):
    show(keeper, [step])
    step == {begins} and keeper.begin(START, mark())
    print(keeper.problem or step, flush=True)
    time.sleep(0.1)
"""
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True, env=child_env())


@pytest.mark.parametrize(("begins", "where"), [(5, ""), (999, recorder.DRAFTS)])
def test_kill_9_loses_under_a_second_and_leaves_a_bag_that_opens(tmp_path, begins, where):
    with child(tmp_path, begins=begins) as process:
        next(line for line in process.stdout if int(line) == 25)
        process.kill()
        last = int(["25", *process.stdout][-1])
    (one,) = open_episodes(tmp_path / where)
    shown = numbers(one)
    assert shown == list(range(len(shown))) and last - shown[-1] <= 10
    assert (one.task, one.judged) == ("tidy up", "unsure")
    (listing,) = tmp_path.rglob("metadata.yaml")
    listed = yaml.safe_load(listing.read_text())["rosbag2_bagfile_information"]
    assert (listed["storage_identifier"], listed["relative_file_paths"]) == ("mcap", [f"{one.name}.mcap"])
    assert one.camera in [topic["topic_metadata"]["name"] for topic in listed["topics_with_message_count"]]


def test_a_write_that_fails_stops_it_and_keeps_what_was_written(tmp_path):
    with child(
        tmp_path, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))"
    ) as process:
        said = next(line for line in process.stdout if not line.strip().isdigit())
        process.kill()
    assert "has stopped: File too large" in said and numbers(open_episodes(tmp_path)[0])


def test_marks_of_several_attempts_say_nothing_and_one_of_a_later_format_is_refused():
    assert read_mark([mark(name).model_dump_json() for name in "ab"], Path("day")) is None
    with pytest.raises(SourceError, match="later egotsr_ros"):
        read_mark([mark().model_copy(update={"version": 2}).model_dump_json()], Path("day"))


def test_the_bag_s_definition_of_an_attempt_is_the_message_s():
    lines = (Path(__file__).parents[2] / "msg" / "Attempt.msg").read_text().splitlines()
    fields = tuple(" ".join(words[:2]) for line in lines if (words := line.partition("#")[0].split()))
    assert fields == bag.ATTEMPT_DEFINITION
