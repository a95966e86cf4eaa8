"""`egotsr watch`, on streams that the tests serve on loopback."""

import json
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, islice, repeat

import numpy as np
import pytest
from support.commands import egotsr
from support.painted import Painted, picture
from support.recordings import number_of, write_video
from support.scenes import child_env
from support.streams import PASSWORD, Stream

from egotsr_ros.assets import DEMO_EPISODE, DEMO_JUDGE
from egotsr_ros.core.errors import BEYOND_A_HEAD
from egotsr_ros.data.sources import open_episodes
from egotsr_ros.workflows.live import cameras
from egotsr_ros.workflows.monitor import Monitor

WORK = [*[0] * 60, *np.linspace(0, 100, 50)]
WITHOUT = (
    f"import sys; sys.modules.update(dict.fromkeys({(*BEYOND_A_HEAD, 'rclpy')})); "
    "from egotsr_ros.cli.main import main; sys.exit(main())"
)


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.delenv("http_proxy", raising=False)


@pytest.fixture
def watch(tmp_path, monkeypatch, capfd, caplog):
    """Returns the exit status, the JSON lines and the messages, none of which may hold the password."""
    judge = Painted(tmp_path / "judge")
    monkeypatch.setattr(Monitor, "load", lambda *_, **__: judge)

    def run(camera, *options):
        status = egotsr("watch", camera, "--judge", "paint", *options)
        out, err = capfd.readouterr()
        assert PASSWORD not in out + err + caplog.text
        return status, [json.loads(line) for line in out.splitlines()], err

    return run


def states(lines):
    return {line.get("state") for line in lines}


@pytest.mark.parametrize("kind", ["mjpeg", "mpegts", "raw", "rtsp"])
def test_a_stream_is_followed_to_done_and_recorded(watch, tmp_path, kind):
    with Stream(kind, lambda: map(picture, chain(WORK, repeat(100)))) as stream:
        status, lines, _ = watch(stream.url, "--until", "done", "--record", tmp_path / "day")
    assert status == 0 and lines[-1] == {"event": "result", "finished": True, "error": "NONE", "message": ""}
    (attempt,) = [line for line in lines if line["event"] == "attempt"]
    assert (attempt["outcome"], attempt["successes"]) == ("success", 1) and "ADVANCING" in states(lines)
    (episode,) = open_episodes(tmp_path / "day")
    numbers = [number_of(frame.image) for frame in episode.frames()]
    assert episode.name == attempt["attempt_id"] and numbers[0] < 15 and numbers[-1] > 95
    assert not any(PASSWORD.encode() in one.read_bytes() for one in (tmp_path / "day").rglob("*.*"))


@pytest.mark.parametrize(("kind", "status"), [("mjpeg", 15), ("raw", 15), ("rtsp", 14)])
def test_a_camera_that_is_frozen_on_a_finished_scene_gives_no_done(watch, kind, status):
    with Stream(kind, lambda: repeat(picture(100))) as stream:
        found, lines, _ = watch(stream.url, "--until", "done", "--frame-timeout", 1, "--unsure-timeout", 1.5)
    assert found == status and "DONE" not in states(lines) and "repeats" in lines[-1]["message"]


@pytest.mark.parametrize("then", [repeat(picture(50)), [None], []], ids=["freezes", "hangs", "leaves"])
def test_a_camera_that_stops_partway_is_lost(watch, then):
    once = iter([chain(map(picture, np.linspace(0, 50, 60)), then)])
    with Stream("mjpeg", lambda: next(once, [])) as stream:
        status, lines, err = watch(stream.url, "--until", "done", "--frame-timeout", 1)
    last = [line for line in lines if line["event"] == "progress"][-1]
    assert status == 15 and "CAMERA_LOST" in err and "DONE" not in states(lines)
    assert (last["state"], last["valid"], last["completion"]) == ("LOST", False, None)


def test_a_stream_that_drops_is_taken_up_again(watch, monkeypatch):
    monkeypatch.setattr(cameras, "RETRY_SECONDS", 0.05)
    parts = iter([[30] * 40, repeat(100)])
    with Stream("mjpeg", lambda: map(picture, next(parts))) as stream:
        assert watch(stream.url, "--until", "done", "--frame-timeout", 30)[0] == 0


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ([], 0),
        (["--until", "done", "--frame-timeout", 0.5], 15),
        (["--until", "done", "--stall-timeout", 0.4], 12),
        (["--until", "reset", "--timeout", 0.4], 11),
    ],
)
def test_a_video_that_stops_short(watch, tmp_path, options, status):
    video = write_video(tmp_path / "half.mp4", [picture(50)] * 3, 10)
    found, lines, _ = watch(video, *options)
    assert found == status and (lines[-1]["event"] == "result") == bool(options)


def test_a_video_that_stops_at_its_outcome_plays_at_its_pace_and_is_done(watch, tmp_path):
    video = write_video(tmp_path / "whole.mp4", list(map(picture, np.linspace(0, 100, 15))), 10)
    status, lines, _ = watch(video, "--until", "done")
    assert status == 0 and lines[-2]["time"] - lines[0]["time"] > 1.4


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([f"robot:{PASSWORD}@camera/live"], "no such camera"),
        ([f"ftp://robot:{PASSWORD}@127.0.0.1/{'x' * 5000}"], "no such camera"),
        (["/dev/null"], "cannot read the camera /dev/null"),
        ([__file__], "not a readable video"),
        ([DEMO_EPISODE, "--size", "64x48"], "for a USB camera"),
        ([DEMO_EPISODE, "--timeout", 5], "needs --until"),
        ([DEMO_EPISODE, "--until", "reset", "--fresh"], "needs --until done"),
        ([DEMO_EPISODE, "--until", "done", "--timeout", "nan"], "0 or more"),
        ([DEMO_EPISODE, "--task", "fold the towel"], "unknown task"),
    ],
)
def test_bad_input_is_refused(watch, words, said):
    status, lines, err = watch(*words)
    assert status == 2 and said in err and not lines


def test_a_stream_that_cannot_be_read_is_refused(watch, monkeypatch):
    monkeypatch.setattr(cameras, "READ_SECONDS", 0.3)
    with Stream("mjpeg", lambda: [None]) as stream, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        refusals = {
            stream.url: "no data came",
            stream.url.replace("robot", "nobody"): "401",
            f"rtsp://robot:{PASSWORD}@127.0.0.1:{deaf.getsockname()[1]}": "refused",
        }
        for url, said in refusals.items():
            status, _, err = watch(url)
            assert status == 2 and said in err


def test_a_url_of_a_recording_or_a_playlist_is_refused(watch, tmp_path):
    write_video(tmp_path / "take.mkv", [picture(100)] * 20, 10)
    (tmp_path / "list.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\ntake.mkv\n")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        found = [watch(f"http://127.0.0.1:{server.server_port}/{name}") for name in ("take.mkv", "list.m3u8")]
        server.shutdown()
    assert [one[0] for one in found] == [2, 2] and "download it" in found[0][2]
    assert "no playlist" in found[1][2] and "take.mkv" not in found[1][2]


def test_a_head_needs_neither_torch_nor_flask_nor_ros_and_sigterm_is_no_success():
    images = [frame.image for frame in islice(open_episodes(DEMO_EPISODE)[0].frames(), 20, 60)]
    with Stream("mjpeg", lambda: images, fps=10) as stream:
        command = [
            sys.executable,
            "-c",
            WITHOUT,
            "watch",
            stream.url,
            "--judge",
            DEMO_JUDGE,
            "--until",
            "done",
        ]
        refused = subprocess.run([*command, "--page"], env=child_env(), capture_output=True, text=True)
        assert refused.returncode == 2 and "pip install flask" in refused.stderr
        with subprocess.Popen(
            [*command, "--frame-timeout", "60"], env=child_env(), stdout=subprocess.PIPE
        ) as process:
            with suppress(StopIteration):
                next(line for line in process.stdout if json.loads(line).get("valid"))
            process.send_signal(signal.SIGTERM)
            process.communicate()
        assert process.returncode == 130
