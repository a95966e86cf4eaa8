import subprocess
import sys

from support.graph import Image, image_message
from support.rig import Camera

from egotsr_ros.assets import DEMO_EPISODE, DEMO_JUDGE
from egotsr_ros.data.sources import open_episodes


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
    assert (status, list(lines)) == (0, ["ROS", "camera", "device", "model", "scene"])
    assert "320x240" in lines["camera"]


def test_each_fault_is_named_and_the_rest_still_checked(graph):
    Camera(graph)
    status, lines = doctor(graph, "--image-topic", "/absent", "--device", "abacus")
    assert status == 1
    assert [line.split()[0] for line in lines.values()] == ["ok", "FAIL", "FAIL", "FAIL"]
    assert f"{graph.namespace}/cam" in lines["camera"]
    assert "abacus" in lines["device"]
