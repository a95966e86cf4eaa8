"""A camera whose driver repeats one picture, and the sources that do so with good reason."""

import array
import itertools
from functools import partial

import pytest
from rclpy.node import Node
from support.cards import TIDY
from support.graph import CompressedImage, Image, Progress
from support.packets import encode_packets
from support.recordings import number_of, numbered
from support.rig import Camera, answer, says, shows

from egotsr_ros import core
from egotsr_ros.core import State
from egotsr_ros.nodes.client import ErrorCode
from egotsr_ros.nodes.settings import Settings
from egotsr_ros.workflows.live.freezes import Successes, frozen_views
from egotsr_ros.workflows.live.views import Arrival

TASK, FROZEN = TIDY.instruction, "has not changed at all"
QUICK = {"freeze_timeout": 0.3, "unsure_timeout": 0.5}


def outcomes(graph, client, **limits):
    found = answer(graph, client.monitor(TASK, **limits)), answer(graph, client.check(TASK))
    return {(one.finished, one.error) for one in found}


def stick(graph, camera):
    stamp = graph.user.get_clock().now().to_msg()
    camera.spoil = lambda message: setattr(message.header, "stamp", stamp)


@pytest.mark.parametrize("delay", [0.0, 100.0])
def test_the_same_frame_again_is_no_frame(graph, watch, reader, client, delay):
    progress, camera, reader.state = watch(), Camera(graph), State.DONE
    graph.next(progress, says(Progress.DONE))
    stamp = graph.user.get_clock().now().to_msg()
    stamp.sec -= int(delay)
    camera.frozen, camera.spoil = True, lambda message: setattr(message.header, "stamp", stamp)
    assert not graph.next(progress, says(Progress.LOST)).valid
    assert outcomes(graph, client) == {(False, ErrorCode.CAMERA_LOST)}
    camera.frozen, camera.spoil = False, None
    assert graph.next(progress, says(Progress.DONE)).valid


def test_new_pictures_under_one_stamp_are_new_frames(graph, watch):
    progress, camera = watch(), Camera(graph)
    camera.spoil = lambda message: setattr(message.header, "stamp", type(message.header.stamp)(sec=7))
    graph.next(progress, shows(40))
    camera.number = 70
    assert graph.next(progress, shows(70))


@pytest.mark.parametrize(("kind", "stamped"), [(Image, True), (Image, False), (CompressedImage, True)])
def test_a_frozen_picture_keeps_its_done_and_gives_no_new_one(graph, watch, reader, client, kind, stamped):
    progress, camera = watch(**QUICK), Camera(graph, kind=kind)
    camera.stamped, reader.state = stamped, State.DONE
    graph.until(lambda: len(reader.frames) > 2)
    camera.frozen = True
    assert graph.next(progress, says(Progress.DONE, FROZEN)).valid
    assert outcomes(graph, client) == {(False, ErrorCode.UNSURE)}
    assert not graph.next(progress, says(Progress.UNSURE, FROZEN)).valid
    camera.frozen = False
    graph.next(progress, says(Progress.DONE))
    assert outcomes(graph, client) == {(True, ErrorCode.NONE)}


def test_a_frozen_picture_finishes_no_subtask(graph, watch, client):
    progress, camera = watch(**QUICK), Camera(graph)
    camera.frozen, camera.number = True, 60
    graph.next(progress, lambda message: FROZEN in message.status)
    result = answer(graph, client.monitor(TASK, until_subtask=1))
    assert (result.finished, result.error) == (False, ErrorCode.UNSURE) and FROZEN in result.message


def test_a_live_wrist_camera_does_not_vouch_for_a_frozen_head(graph, watch, reader, client):
    progress, head = watch(image_topic="head, wrist", **QUICK), Camera(graph, "head")
    Camera(graph, "wrist")
    head.frozen = True
    graph.next(progress, says(Progress.ADVANCING, f"/head {FROZEN}"))
    reader.state = State.DONE
    assert outcomes(graph, client) == {(False, ErrorCode.UNSURE)}


@pytest.mark.parametrize(("stuck", "status"), [(False, f"/wrist {FROZEN}"), (True, "no frames on")])
def test_a_frozen_extra_camera_is_left_out(graph, watch, reader, client, stuck, status):
    progress, wrist = watch(image_topic="head, wrist", **QUICK), Camera(graph, "wrist")
    Camera(graph, "head")
    wrist.frozen, reader.state = True, State.DONE
    if stuck:
        stick(graph, wrist)
    graph.next(progress, says(Progress.DONE, status))
    frame = graph.next(reader.frames, lambda frame: not frame.others)
    assert number_of(frame.image) == 40 and frame.calibrated
    assert outcomes(graph, client) == {(True, ErrorCode.NONE)}


@pytest.mark.parametrize("source", ["use_sim_time", "freeze_timeout", "player", "rosbag2_player", "h264"])
def test_a_still_scene_may_repeat_exactly(graph, watch, reader, client, source):
    settings = {"use_sim_time": {"use_sim_time": True}, "freeze_timeout": {"freeze_timeout": 0.0}}
    progress = watch(**QUICK | settings.get(source, {}))
    node = graph.add(partial(Node, source)) if "player" in source else None
    camera = Camera(graph, kind=CompressedImage, node=node)
    camera.frozen = True
    if source == "h264":
        packets = itertools.cycle(encode_packets(numbered(1, 40, 128, 64) * 15, "h264"))

        def pack(message):
            message.format, message.data = "h264", array.array("B", next(packets))

        camera.spoil = pack
    graph.next(progress, shows(40))
    graph.until(lambda: reader.frames[-1].time > 1)
    reader.state = State.DONE
    assert FROZEN not in graph.next(progress, says(Progress.DONE)).status
    assert answer(graph, client.monitor(TASK)).finished


def view(received, changed):
    return Arrival(0, "cam", None, received, received, None, changed)


@pytest.mark.parametrize(("received", "frozen"), [(12.9, False), (13.0, True), (70.0, True)])
def test_a_picture_is_frozen_after_three_seconds(received, frozen):
    assert bool(frozen_views((view(received, 10.0),), Settings().freeze_timeout)) == frozen


@pytest.mark.parametrize(
    ("first_changed", "confirming", "state"),
    [(5.0, True, State.DONE), (5.0, False, State.UNSURE), (10.0, True, State.UNSURE)],
)
def test_a_slow_judge_may_confirm_only_an_end_that_it_saw_come(first_changed, confirming, state):
    successes = Successes()
    successes.admit(core.Progress(0, 0.5, 1, State.ADVANCING), view(10, first_changed), 3)
    successes.admit(core.Progress(1, 1, 1, State.ADVANCING, confirming=confirming), view(11, 10.0), 3)
    assert successes.admit(core.Progress(5, 1, 1, State.DONE), view(15, 10.0), 3).state is state


def test_a_camera_that_was_frozen_from_the_start_gives_no_success_before_the_timeout(
    graph, watch, reader, client
):
    progress, camera = watch(freeze_timeout=1000.0, unsure_timeout=0.5), Camera(graph)
    camera.frozen, camera.number, reader.state = True, 60, State.DONE
    graph.next(progress, says(Progress.UNSURE, "change once"))
    for limits in ({}, {"until_subtask": 1}):
        assert answer(graph, client.monitor(TASK, **limits)).error == ErrorCode.UNSURE
    check, judged = client.check(TASK), len(reader.frames)
    graph.until(lambda: len(reader.frames) > judged + 20)
    assert check.answer is None and not any(message.state == Progress.DONE for message in progress)
    camera.frozen = False
    assert answer(graph, check).finished


def test_a_check_on_a_camera_that_never_changes_ends_unsure(graph, watch, reader, client):
    watch(freeze_timeout=2.0)
    Camera(graph).frozen, reader.state = True, State.DONE
    result = answer(graph, client.check(TASK))
    assert (result.finished, result.error) == (False, ErrorCode.UNSURE) and FROZEN in result.message
