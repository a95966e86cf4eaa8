"""A judge node under the faults that `benchmarks/live_faults.py` times, and on a video stream."""

import array
import itertools

import pytest
from support.graph import CompressedImage, Progress
from support.packets import encode_packets
from support.recordings import number_of, numbered
from support.rig import Camera, answer, says, shows

from egotsr_ros.nodes.client import Call, ErrorCode


def test_a_hung_judge_is_unsure_long_before_max_age_and_its_goal_waits(graph, watch, reader, client):
    progress, camera = watch(max_age=8, unsure_timeout=1), Camera(graph)
    call = client.monitor("tidy up")
    graph.until(lambda: call.progress.valid)
    reader.open.clear()
    assert not graph.next(progress, says(Progress.UNSURE, "overdue")).valid
    assert "max_age" in answer(graph, call).message
    camera.number = 70
    reader.open.set()
    assert graph.next(progress, shows(70))


def test_a_camera_s_clock_may_be_set_back(graph, watch):
    progress, camera = watch(), Camera(graph)
    graph.next(progress, shows(40))
    camera.delay, camera.number = 30.0, 70
    assert graph.next(progress, shows(70)).age < 10


def test_each_goal_of_a_burst_gets_the_node_s_result(graph, watch, client):
    watch()
    Camera(graph)
    calls = [client.monitor("tidy up") for _ in range(40)]
    assert {answer(graph, call).error for call in calls[:-1]} == {ErrorCode.REPLACED}


def test_a_blank_result_is_an_error():
    from rclpy.task import Future

    from egotsr_ros.action import MonitorTask

    call, reply = Call(bool, print, 1), Future()
    reply.set_result(MonitorTask.Impl.GetResultService.Response())
    call._on_result(reply)
    assert call.wait().error is ErrorCode.JUDGE_FAILED


def stream(graph, label, packets):
    def pack(message):
        message.format, message.data = label, array.array("B", next(packets))

    Camera(graph, kind=CompressedImage).spoil = pack


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_a_video_stream_is_followed_and_a_lost_packet_shows_no_smear(graph, watch, reader, codec):
    packets = encode_packets(numbered(15, 40, 128, 64), codec)
    del packets[6]
    progress = watch()
    stream(graph, codec, itertools.cycle(packets))
    assert graph.next(progress, shows(53)).header.frame_id == "lens"
    assert graph.next(progress, says(Progress.UNSURE, "next keyframe"))
    graph.next(progress, shows(53))
    assert not {47, 48, 49} & {number_of(frame.image) for frame in reader.frames}


def test_a_stream_of_another_codec_is_named(graph, watch):
    progress = watch()
    stream(graph, "av1", itertools.repeat(b"\x12\0"))
    assert graph.next(progress, says(Progress.UNSURE, "only H.264 and H.265"))
