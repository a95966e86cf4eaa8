import time

import pytest
from support.cards import write_weightless
from support.graph import Image
from support.recordings import camera_messages, number_of, numbered, write_bag, write_messages, write_video

from egotsr_ros.core import SourceError
from egotsr_ros.data.images import decode_message
from egotsr_ros.nodes.messages import seconds
from egotsr_ros.nodes.player import PlayerNode


def painted(messages):
    return [number_of(decode_message(message)) for message in messages]


@pytest.mark.parametrize(("name", "write"), [("clip.mp4", write_video), ("bag", write_bag)])
def test_it_waits_for_a_subscriber_then_plays_at_the_recorded_speed(graph, tmp_path, name, write):
    write(tmp_path / name, numbered(6), 5)
    player = graph.add(PlayerNode, bag=str(tmp_path / name))
    graph.spin(0.5)
    assert player.started is None
    frames = graph.collect(Image, "camera/image_raw")
    graph.until(lambda: len(frames) == 6)
    assert time.time() - player.started >= 0.99
    assert painted(frames) == list(range(6))
    times = [seconds(frame.header.stamp) - player.started for frame in frames]
    assert times == pytest.approx([0, 0.2, 0.4, 0.6, 0.8, 1.0], abs=1e-3)
    graph.until(lambda: player.finished)


def test_it_loops(graph, tmp_path):
    write_video(tmp_path / "clip.mp4", numbered(2), 5)
    graph.add(PlayerNode, bag=str(tmp_path / "clip.mp4"), loop=True)
    frames = graph.collect(Image, "camera/image_raw")
    graph.until(lambda: len(frames) >= 4)
    assert painted(frames[:4]) == [0, 1, 0, 1]


@pytest.fixture
def two_cameras(tmp_path):
    messages = [*camera_messages(numbered(3), 5, "/head"), *camera_messages(numbered(3, 50), 5, "/wrist")]
    write_messages(tmp_path / "bag", sorted(messages, key=lambda message: message[1]))
    return str(tmp_path / "bag")


def test_it_plays_the_camera_that_the_judge_was_taught_on(graph, tmp_path, two_cameras):
    graph.add(PlayerNode, bag=two_cameras, judge=write_weightless(tmp_path / "judge", camera="/wrist"))
    assert painted([graph.next(graph.collect(Image, "camera/image_raw"))])[0] >= 50


@pytest.mark.parametrize("camera", ["/foot", "/head,/foot", "/head,head"])
def test_an_unknown_camera_lists_those_there_are(graph, two_cameras, camera):
    with pytest.raises(SourceError, match=r"/head.*/wrist"):
        graph.add(PlayerNode, bag=two_cameras, camera=camera)


@pytest.mark.parametrize("named", [True, False])
def test_further_cameras_reach_the_judge(graph, watch, reader, two_cameras, checkpoint, taught_on, named):
    judge = checkpoint if named else taught_on("/wrist", "/foot", "/head")
    watch(judge, image_topic="camera/image_raw")
    graph.add(PlayerNode, bag=two_cameras, judge=judge, camera="wrist, head" if named else "", loop=True)
    frame = graph.until(lambda: [frame for frame in reader.frames if frame.others])[0]
    assert [number_of(image) // 50 for image in (frame.image, *frame.others)] == [1, 0]


def test_it_needs_no_checkpoint(graph, two_cameras):
    graph.add(PlayerNode, bag=two_cameras, judge="owner/model")
    assert painted([graph.next(graph.collect(Image, "camera/image_raw"))])[0] < 50
