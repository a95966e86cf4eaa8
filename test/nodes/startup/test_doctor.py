import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from support.graph import Image, image_message
from support.rig import Camera

from egotsr_ros.assets import DEMO_EPISODE, DEMO_JUDGE
from egotsr_ros.cli.doctor import Doctor
from egotsr_ros.data.sources import open_episodes
from egotsr_ros.nodes.settings import Settings
from egotsr_ros.workflows.monitor import Monitor


def doctor(graph, *arguments):
    command = [sys.executable, "-m", "egotsr_ros", "doctor", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            graph.spin(0.1)
        return process.returncode, {line.split()[1]: line for line in process.stdout}


def test_a_working_setup_passes(graph):
    message = image_message(next(open_episodes([DEMO_EPISODE])[0].frames()).image)
    publisher = graph.user.create_publisher(Image, "cam", 1)
    graph.user.create_timer(0.1, lambda: publisher.publish(message))
    status, lines = doctor(graph, "--judge", DEMO_JUDGE, "--image-topic", f"{graph.namespace}/cam")
    assert (status, list(lines)) == (0, ["install", "ROS", "camera", "device", "model", "scene"])
    assert "320x240" in lines["camera"]


def test_an_untaught_judge_is_timed_on_every_camera(graph, reader, monkeypatch):
    def look(*names):
        topics = ",".join(f"{graph.namespace}/{name}" for name in names)
        checks = Doctor(Settings(judge="owner/model", image_topic=topics))
        with ThreadPoolExecutor() as pool:
            camera = pool.submit(checks.camera)
            graph.until(camera.done)
        return checks, camera

    monkeypatch.setattr(Monitor, "load", lambda *given, **_: reader.load(*given))
    Camera(graph, "head")
    Camera(graph, "wrist", size=(32, 24))
    checks, camera = look("head", "wrist")
    assert "head, 64x48" in camera.result()
    assert "wrist, 32x24" in camera.result()
    assert checks.model().startswith("owner/model gives")
    assert len(reader.frames[-1].others) == 1
    assert f"no frames on {graph.namespace}/foot;" in str(look("head", "foot")[1].exception())


def test_each_fault_is_named_and_the_rest_still_checked(graph):
    Camera(graph)
    status, lines = doctor(graph, "--image-topic", "/absent", "--device", "abacus")
    assert status == 1
    assert [line.split()[0] for line in lines.values()] == ["ok", "ok", "FAIL", "FAIL", "FAIL"]
    assert f"{graph.namespace}/cam" in lines["camera"]
    assert "abacus" in lines["device"]
