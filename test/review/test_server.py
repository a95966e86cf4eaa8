import base64
import re
import signal
import socket
import subprocess
import sys
from urllib.request import Request, urlopen

import h5py
import numpy as np
import pytest
from support.commands import HEED_CTRL_C, egotsr
from support.packets import encode_packets
from support.recordings import (
    EPOCH,
    compressed_message,
    number_of,
    numbered,
    picture_file,
    write_bag,
    write_messages,
    write_video,
)
from support.scenes import child_env

from egotsr_ros.data.images import decode_image
from egotsr_ros.data.sources import Selection
from egotsr_ros.review.board import Board
from egotsr_ros.review.guard import PAGE, application
from egotsr_ros.review.server import routes_of

OWN = {"Origin": "http://localhost"}


def client_of(source, **selection):
    return application(routes_of(Board([source], Selection(**selection)), list), "secret").test_client()


def write_hdf5(path, images):
    with h5py.File(path, "w") as file:
        file["observations/images/top"], file.attrs["fps"] = np.array(images), 10
    return path


def write_stream(path, images):
    times = [EPOCH + count * 10**8 for count in range(len(images))]
    packets = zip(times, encode_packets(images), strict=True)
    return write_messages(path, [("/cam", at, compressed_message(data, "h264", at)) for at, data in packets])


def write_frames(path, images):
    path.mkdir()
    for count, image in enumerate(images):
        (path / f"{count}.png").write_bytes(picture_file(image, "PNG"))
    (path / "meta.json").write_text('{"fps": 10}')
    return path


WRITERS = {
    "take.mp4": lambda path, images: write_video(path, images, 10),
    "mcap": lambda path, images: write_bag(path, images, 10),
    "sqlite": lambda path, images: write_bag(path, images, 10, storage="sqlite3", compression="file"),
    "take.bag": lambda path, images: write_bag(path, images, 10, compressed=True),
    "take.hdf5": write_hdf5,
    "h264": write_stream,
    "frames": write_frames,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_kind_of_source_plays_and_takes_a_mark(tmp_path, name):
    client = client_of(source := WRITERS[name](tmp_path / name, numbered(50)))

    def still(query):
        return number_of(decode_image(client.get(f"/secret/recordings/0/still?side=64&{query}").data))

    frames = client.get("/secret/recordings/0/frames?start=2&end=4&rate=5&side=64").json
    found = {round(time * 10): number_of(decode_image(base64.b64decode(jpeg))) for time, jpeg in frames}
    assert found == {count: count for count in range(20, 40, 2)}
    queries = ("time=0", "time=3", "time=3.05", "time=3&before", "time=5&before", "time=99")
    assert list(map(still, queries)) == [0, 30, 30, 29, 49, 49]
    assert client.get("/secret/recordings/0/frames?start=8&end=10&rate=5&side=64").json == []
    edit = {"recording": 0, "attempt": 0, "action": "mark", "mark": "failure"}
    edit["stamp"] = client.get("/secret/state").json["recordings"][0]["stamp"]
    assert client.post("/secret/edit", json=edit, headers=OWN).status_code == 200
    for given in (source, tmp_path):
        assert client_of(given).get("/secret/state").json["recordings"][0]["attempts"][0]["mark"] == "failure"


def test_an_unreadable_recording_is_named_and_the_others_are_still_offered(folder):
    (day := folder()).joinpath("take_2.mp4").write_text("no video")
    client = client_of(day, episodes="2-3")
    assert [one["name"] for one in client.get("/secret/state").json["recordings"]] == ["take_2", "take_3"]
    assert "not a readable video" in client.get("/secret/recordings/0").json["recording"]["problem"]
    assert "not a readable video" in client.get("/secret/recordings/0/still?time=0&side=64").json["error"]


@pytest.mark.parametrize(
    ("method", "path", "headers", "status"),
    [
        ("GET", "/secret/", {"Host": "localhost:9000"}, 200),
        ("GET", "/", {}, 403),
        ("GET", "/sécret/state", {}, 403),
        ("GET", "/secret/state", {"Host": "localhost.example"}, 403),
        ("GET", "/secret/state", {"Origin": "http://localhost:9000"}, 403),
        ("POST", "/secret/undo", {}, 403),
        ("POST", "/secret/undo", {"Origin": "null"}, 403),
        ("POST", "/secret/undo", OWN, 409),
        ("POST", "/secret/edit", OWN, 400),
        ("GET", "/secret/..%2Fserver.py", {}, 404),
        ("GET", "/secret/recordings/3", {}, 404),
        ("GET", "/secret/recordings/0/still?time=nan&side=64", {}, 400),
        ("GET", "/secret/recordings/0/frames?start=0&end=20&rate=10&side=64", {}, 400),
    ],
)
def test_only_its_own_page_is_answered(folder, method, path, headers, status):
    answer = client_of(folder()).open(path, method=method, headers=headers)
    assert answer.status_code == status
    assert answer.headers["Content-Security-Policy"].startswith("default-src 'none'")


def test_the_page_names_nothing_outside_and_never_parses_text_as_html():
    texts = "".join(path.read_text() for path in PAGE.iterdir() if path.suffix != ".svg")
    assert "<main>" in texts and not re.search(r"https?:|innerHTML|insertAdjacentHTML", texts)


def test_a_port_in_use_is_named(folder, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert egotsr("review", folder(), "--port", taken.getsockname()[1]) == 2
    assert "choose another --port" in capsys.readouterr().err


def test_the_command_prints_its_address_and_ends_with_the_next_command(folder):
    script = HEED_CTRL_C + "import sys; from egotsr_ros.cli.main import main; sys.exit(main())"
    command = [sys.executable, "-c", script, "review", folder(), "--no-browser", "--task", "tidy"]
    with subprocess.Popen(command, env=child_env(), stdout=subprocess.PIPE, text=True) as process:
        try:
            url, origin = re.search(r"((http://127.0.0.1:\d+)/\S{20,})", process.stdout.readline()).groups()
            stamp = re.search(rb'"stamp":"\w+"', urlopen(f"{url}state").read())[0]
            edit = b'{"recording": 1, "attempt": 0, "action": "mark", "mark": "exclude", %s}' % stamp
            urlopen(Request(f"{url}edit", edit, {"Origin": origin}))
        finally:
            process.send_signal(signal.SIGINT)
        assert "--task tidy --out my-judge" in process.stdout.read()
    assert process.returncode == 0


def test_a_head_only_install_names_the_missing_package(folder):
    script = "import sys; sys.modules['flask'] = None; from egotsr_ros.cli.main import main; sys.exit(main())"
    done = subprocess.run(
        [sys.executable, "-c", script, "review", folder()], env=child_env(), capture_output=True
    )
    assert done.returncode == 2 and b"pip install flask" in done.stderr
