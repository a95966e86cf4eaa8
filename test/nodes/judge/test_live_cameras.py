"""A judge node with several cameras."""

import array

import numpy as np
import pytest
from support.graph import CompressedImage, Image, Progress
from support.recordings import number_of
from support.rig import Camera, says, shows

from egotsr_ros.core import EgotsrError
from egotsr_ros.nodes.messages import seconds
from egotsr_ros.workflows.live import views


@pytest.fixture
def sees(graph, reader):
    """Wait until the tracker is shown these numbers together."""

    def painted(frame):
        return tuple(number_of(image) for image in (frame.image, *frame.others))

    return lambda *numbers: graph.next(reader.frames, lambda frame: painted(frame) == numbers)


@pytest.fixture
def pair(graph, watch, sees):
    cameras = {
        "head": Camera(graph, "head"),
        "wrist": Camera(graph, "wrist", CompressedImage, False, (96, 32)),
    }
    cameras["wrist"].number = 70
    progress = watch(image_topic="head, wrist")
    sees(40, 70)
    return progress, cameras


def whole(message):
    return message.valid and not message.status


@pytest.mark.parametrize(("name", "left"), [("head", 70), ("wrist", 40)])
def test_either_camera_may_be_unplugged_and_come_back(graph, pair, sees, reader, name, left):
    from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus

    (progress, cameras), topic = pair, f"{graph.namespace}/{name}"
    cameras[name].remove()
    assert shows(left)(graph.next(progress, says(Progress.ADVANCING, f"no frames on {topic}")))
    assert sees(left).calibrated == (name == "wrist")
    arrays = graph.collect(DiagnosticArray, "/diagnostics")
    status = graph.next(arrays, lambda array: graph.namespace in array.status[0].name).status[0]
    assert status.level == DiagnosticStatus.WARN
    assert {pair.key: pair.value for pair in status.values}["missing_cameras"] == topic

    Camera(graph, name, CompressedImage if name == "wrist" else Image).number = cameras[name].number
    sees(40, 70)
    assert graph.next(progress, whole)
    times = [frame.time for frame in reader.frames]
    assert times == sorted(set(times))


@pytest.mark.parametrize(("name", "left"), [("head", 70), ("wrist", 40)])
def test_either_camera_may_send_corrupt_frames(graph, pair, sees, name, left):
    progress, cameras = pair
    cameras[name].spoil = lambda message: setattr(message, "data", message.data[:20])
    message = graph.next(progress, says(Progress.ADVANCING, f"the frame on {graph.namespace}/{name}"))
    assert shows(left)(message)
    sees(left)
    cameras[name].spoil = None
    assert graph.next(progress, whole)


def test_it_is_lost_when_all_are_silent(graph, pair):
    progress, cameras = pair
    for camera in cameras.values():
        camera.timer.cancel()
    assert not graph.next(progress, says(Progress.LOST, f"/head, {graph.namespace}/wrist")).valid


@pytest.mark.parametrize(("name", "left"), [("head", 70), ("wrist", 40)])
def test_a_view_that_is_behind_is_left_out(graph, pair, sees, name, left):
    progress, cameras = pair
    stuck = graph.user.get_clock().now().to_msg()
    cameras[name].spoil = lambda message: setattr(message.header, "stamp", stuck)
    sees(left)
    message = graph.next(progress, lambda message: shows(left)(message) and message.header.stamp != stuck)
    assert f"{name} is behind" in message.status


def test_the_header_is_the_oldest_view_s(graph, watch, sees, monkeypatch):
    monkeypatch.setattr(views, "MAX_SKEW", 20.0)
    progress, head, wrist = watch(image_topic="head, wrist"), Camera(graph, "head"), Camera(graph, "wrist")
    wrist.delay, wrist.number = 5.0, 71
    sees(40, 71)
    head.number = 42
    message = graph.next(progress, shows(42))
    assert message.age >= 5
    assert graph.user.get_clock().now().nanoseconds / 1e9 - seconds(message.header.stamp) >= 5


def test_a_busy_judge_decodes_no_camera(graph, pair, reader, monkeypatch):
    reader.open.clear()
    graph.until(lambda: reader.held)
    decoded = []
    monkeypatch.setattr(views, "decode_message", decoded.append)
    graph.spin(0.3)
    assert not decoded


def test_a_camera_that_never_starts_holds_nothing_up(graph, watch):
    Camera(graph, "wrist")
    message = graph.next(watch(image_topic=["head", "wrist"]), shows(40))
    assert message.status == f"no frames on {graph.namespace}/head"


def test_two_names_for_one_topic_are_refused(graph, watch):
    with pytest.raises(EgotsrError, match="twice"):
        watch(image_topic=f"head,{graph.namespace}/head")


def test_the_checkpoint_s_further_cameras_are_followed_if_they_exist(graph, watch, sees, taught_on):
    head, wrist, foot = (f"{graph.namespace}/{name}" for name in ("head", "wrist", "foot"))
    Camera(graph, "wrist/compressed", CompressedImage).number = 70
    progress = watch(taught_on(head, wrist, foot), image_topic="")
    assert graph.next(progress, shows(70)).status == f"no frames on {head}"
    sees(70)
    Camera(graph, "head")
    sees(40, 70)
    assert graph.next(progress, whole)


def test_the_calibrated_camera_leads_in_whatever_order_they_are_named(graph, watch, sees, taught_on):
    Camera(graph, "head")
    Camera(graph, "wrist").number = 70
    watch(taught_on(f"{graph.namespace}/head"), image_topic="wrist,head")
    assert sees(40, 70).calibrated


def test_slow_cameras_that_fire_together_are_judged_together():
    moments = views.Moments(frame_timeout=2.0)
    for second in (1.0, 2.0, 3.0):
        head, wrist = (
            views.Arrival(at, name, None, second, second, 0.0) for at, name in enumerate(("head", "wrist"))
        )
        assert moments.add(head) == (head,)
        assert moments.add(wrist) == (head, wrist)
    assert moments.add(views.Arrival(1, "wrist", None, 3.1, 3.1, 0.0)) == ()


def test_a_16_bit_camera_keeps_its_brightness_when_a_lamp_goes_out(graph, watch, reader):
    watch()
    camera, pixels = Camera(graph), np.full((48, 64), 800, "<u2")

    def widen(message):
        message.encoding, message.step, message.data = "mono16", 128, array.array("B", pixels.tobytes())

    pixels[0, 0], camera.spoil = 4095, widen
    assert graph.next(reader.frames, lambda frame: frame.image[0, 0, 0] == 255).image[9, 9, 0] == 50
    pixels[0, 0] = 0
    assert graph.next(reader.frames, lambda frame: frame.image[0, 0, 0] == 0).image[9, 9, 0] == 50
