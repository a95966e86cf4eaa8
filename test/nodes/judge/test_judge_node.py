import itertools

import pytest
from support.cards import write_weightless
from support.graph import CompressedImage, Float32, Image, Progress, Skeleton, String
from support.recordings import number_of, numbered, write_bag
from support.rig import Camera, says, shows

from egotsr_ros import core
from egotsr_ros.nodes.camera import colour_cameras
from egotsr_ros.nodes.judge.node import JudgeNode
from egotsr_ros.nodes.planner import PlannerNode
from egotsr_ros.nodes.player import PlayerNode
from egotsr_ros.nodes.robots import CAMERAS
from egotsr_ros.workflows.live import views


@pytest.mark.parametrize(
    ("kind", "reliable", "size"),
    [(Image, True, (640, 480)), (Image, False, (64, 48)), (CompressedImage, False, (640, 480))],
)
def test_progress_follows_any_kind_of_camera(graph, watch, kind, reliable, size):
    progress, completion = watch(), graph.collect(Float32, "completion")
    Camera(graph, kind=kind, reliable=reliable, size=size)
    message = graph.next(progress, shows(40))
    assert (message.instruction, message.header.frame_id) == ("tidy up", "lens")
    assert (message.subtask_index, message.subtask_count, message.subtask) == (1, 2, "drop it")
    assert message.state == Progress.ADVANCING
    assert message.task_id
    assert graph.next(completion).data == pytest.approx(0.4)
    assert graph.next(graph.collect(Float32, "remaining")).data == pytest.approx(6)


def test_a_camera_that_stops_is_lost_and_its_old_number_never_returns(graph, watch, reader):
    progress, completion, camera = watch(), graph.collect(Float32, "completion"), Camera(graph)
    graph.next(progress, shows(40))
    camera.timer.cancel()
    lost = graph.next(progress, says(Progress.LOST))
    graph.spin(0.2)
    heard, since = len(completion), len(progress)
    later = graph.next(progress, lambda message: message.age > lost.age + 0.4)
    assert (later.valid, later.confidence, later.header) == (False, 0.0, lost.header)
    assert lost.age >= 1.0

    reader.open.clear()
    camera.number = 10
    camera.timer.reset()
    graph.next(progress, says(Progress.STARTING))
    assert len(completion) == heard
    reader.open.set()
    graph.next(progress, shows(10))
    assert not any(map(shows(40), progress[since:]))


def test_a_camera_may_come_back_with_another_reliability(graph, watch):
    progress, camera = watch(), Camera(graph)
    graph.next(progress, shows(40))
    camera.remove()
    Camera(graph, reliable=False).number = 70
    assert graph.next(progress, shows(70))


def test_a_busy_judge_skips_to_the_newest_frame_and_decodes_no_other(graph, watch, reader, monkeypatch):
    decoded, decode = [], views.decode_message
    monkeypatch.setattr(views, "decode_message", lambda *given: decoded.append(1) or decode(*given))
    reader.open.clear()
    progress, camera = watch(), Camera(graph)
    graph.until(lambda: reader.held)
    for camera.number in (50, 60, 70):
        graph.spin(0.3)
    assert len(decoded) == 1
    reader.open.set()
    graph.next(progress, shows(70))
    assert [number_of(frame.image) for frame in reader.frames[:2]] == [40, 70]


def test_an_estimate_expires_while_the_judge_hangs(graph, watch, reader):
    progress = watch(max_age=1)
    Camera(graph)
    graph.next(progress, shows(40))
    reader.open.clear()
    message = graph.next(progress, says(Progress.UNSURE, "max_age"))
    assert not message.valid
    assert message.age > 0.99


def test_age_includes_the_delay_before_the_frame_arrived(graph, watch):
    progress = watch()
    Camera(graph).delay = 3.0
    assert 3.0 <= graph.next(progress, shows(40)).age < 10


@pytest.mark.parametrize(("stamped", "delay"), [(False, 0), (True, 86400.0), (True, -500.0)])
def test_stamps_from_another_clock_still_give_an_age_and_a_rising_time(graph, watch, reader, stamped, delay):
    progress, camera = watch(), Camera(graph)
    camera.stamped, camera.delay = stamped, delay
    assert 0 <= graph.next(progress, shows(40)).age < 10
    graph.until(lambda: len(reader.frames) > 4)
    times = [frame.time for frame in reader.frames]
    assert times == sorted(set(times))


def test_progress_repeats_while_simulated_time_stands_still(graph, watch):
    progress = watch(use_sim_time=True)
    graph.next(progress, says(Progress.LOST))
    Camera(graph)
    assert graph.next(progress, shows(40))


@pytest.mark.parametrize(
    ("field", "value", "reason"),
    [("height", 4000, "cannot use"), ("encoding", "sepia", "sepia"), ("encoding", "16UC1", "depth")],
)
def test_a_bad_frame_is_reported_and_survived(graph, watch, field, value, reason):
    progress, camera = watch(), Camera(graph)
    camera.spoil = lambda message: setattr(message, field, value)
    assert not graph.next(progress, says(Progress.UNSURE, reason)).valid
    camera.spoil = None
    assert graph.next(progress, shows(40))


def test_a_judge_that_throws_is_reported_and_survived(graph, watch, reader):
    reader.error = MemoryError("no room")
    progress = watch()
    Camera(graph)
    assert not graph.next(progress, says(Progress.UNSURE, "no room")).valid
    reader.error = None
    assert graph.next(progress, shows(40))


def test_an_unsure_estimate_is_not_valid_and_completion_is_silent(graph, watch, reader):
    reader.state = core.State.UNSURE
    progress, completion = watch(), graph.collect(Float32, "completion")
    Camera(graph)
    assert not graph.next(progress, says(Progress.UNSURE)).valid
    graph.spin(0.3)
    assert not completion


def test_a_new_task_never_gets_the_last_one_s_estimate(graph, watch, reader):
    progress, camera = watch(), Camera(graph)
    first = graph.next(progress, shows(40))
    reader.open.clear()
    graph.until(lambda: reader.held)
    camera.number = 5
    graph.spin(0.2)
    graph.send(String, "task", String(data="wave"))
    graph.next(progress, lambda message: message.instruction == "wave")
    reader.open.set()
    second = graph.next(progress, lambda message: message.valid)
    assert shows(5)(second)
    assert second.task_id != first.task_id
    assert reader.tasks[-1] == core.Task("wave")

    graph.send(String, "task", String(data=""))
    assert not graph.next(progress, says(Progress.IDLE)).valid


def test_an_overlong_task_is_refused_in_the_status(graph, watch):
    progress = watch()
    graph.send(String, "task", String(data="x" * 5000))
    assert not graph.next(progress, says(Progress.UNSURE, "at most 500")).valid


def test_any_planner_may_send_the_skeleton(graph, checkpoint, reader):
    graph.add(JudgeNode, reader.load, judge=checkpoint, image_topic="cam")
    progress = graph.collect(Progress, "progress")
    Camera(graph)
    graph.send(Skeleton, "skeleton", Skeleton(task_id="mine", instruction="go", subtasks=["a", "b", "c"]))
    message = graph.next(progress, shows(40))
    assert (message.task_id, message.subtask_count) == ("mine", 3)


def test_a_judge_that_cannot_load_ends_the_node(graph, checkpoint):
    def load(judge, device):
        raise core.ModelError("the download failed")

    graph.add(JudgeNode, load, judge=checkpoint)
    with pytest.raises(core.ModelError, match="the download failed"):
        graph.spin(30)


def test_without_frames_the_image_topics_are_listed(graph, watch):
    progress = watch(image_topic="color/image_raw")
    Camera(graph, "color/image_rect_raw")
    message = graph.next(progress, says(Progress.LOST, f"{graph.namespace}/color/image_rect_raw"))
    assert f"no frames on {graph.namespace}/color/image_raw" in message.status
    assert "overlay" not in message.status


@pytest.mark.parametrize(("task", "warnings"), [("juggle", 1), ("Tidy up.", 0)])
def test_an_untaught_task_gets_a_warning_that_lists_the_taught(
    graph, checkpoint, reader, monkeypatch, task, warnings
):
    logged, judge = [], graph.add(JudgeNode, reader.load, judge=checkpoint)
    monkeypatch.setattr(judge.get_logger(), "warning", lambda text, **_: logged.append(text))
    progress = graph.collect(Progress, "progress")
    graph.send(Skeleton, "skeleton", Skeleton(instruction=task))
    graph.next(progress, lambda message: message.instruction)
    assert sum("was taught 'tidy up'" in text for text in logged) == warnings


def test_the_only_colour_camera_is_found(graph, watch):
    Camera(graph, "depth/image_rect_raw").number = 1
    Camera(graph, "color/image_rect_raw")
    assert shows(40)(graph.next(watch(image_topic=""), lambda message: message.valid))


def test_two_cameras_are_not_guessed_between(graph, watch):
    Camera(graph, "head")
    Camera(graph, "wrist")
    message = graph.next(watch(image_topic=""), says(Progress.LOST, "set image_topic"))
    assert "/head" in message.status
    assert "/wrist" in message.status


def test_the_taught_camera_wins_even_when_it_starts_late(graph, watch, tmp_path):
    Camera(graph, "head").number = 1
    progress = watch(write_weightless(tmp_path / "wrist", camera=f"{graph.namespace}/wrist"), image_topic="")
    graph.next(progress, shows(1))
    Camera(graph, "wrist")
    assert graph.next(progress, shows(40))


@pytest.mark.parametrize(
    ("colour", "others"),
    [
        (
            "/camera/color/image_raw",
            [
                "/camera/color/image_raw/compressed",
                "/camera/color/image_raw/compressedDepth",
                "/camera/color/image_raw/ffmpeg",
                "/camera/color/image_raw/zstd",
                "/camera/depth/image_rect_raw/zstd",
                "/camera/infra1/image_rect_raw",
                "/camera/aligned_depth_to_color/image_raw",
            ],
        ),
        ("/depth_camera/rgb/image_raw", ["/depth_camera/depth/image_raw", "/depth_camera/ir/image_raw"]),
        ("/rgbd_head/rgb_image/compressed", ["/rgbd_head/depth_image"]),
        ("/gdk/head_color/compressed", ["/gdk/head_color/zstd"]),
        ("/first/chair_cam", ["/egotsr/overlay/compressed"]),
    ],
)
def test_colour_cameras_are_told_by_name(colour, others):
    assert colour_cameras([*others, colour]) == [colour]


@pytest.mark.parametrize(
    ("robot", "taught", "expected"),
    [
        ("franka", "video", "/camera/camera/color/image_raw"),
        ("franka", "observation.images.wrist", "/camera/camera/color/image_rect_raw"),
        ("agibot", "head_color", "/gdk/camera/head_color"),
        ("agibot", "hand_left_color", "/gdk/camera/hand_left_color"),
        ("so100", "observation.images.top", "/static_camera/image_raw/compressed"),
        ("so100", "observation.images.wrist", "/follower/image_raw/compressed"),
        ("so100", "/follower/cam_front/image_raw", "/follower/cam_front/image_raw"),
    ],
)
def test_a_preset_picks_the_camera_mounted_as_the_taught_one(graph, watch, tmp_path, robot, taught, expected):
    for topic in CAMERAS[robot]:
        Camera(graph, topic, CompressedImage, reliable=False).number = 40 if topic == expected else 1
    progress = watch(write_weightless(tmp_path / "taught", camera=taught), image_topic="", robot=robot)
    assert shows(40)(graph.next(progress, lambda message: message.valid))


@pytest.mark.parametrize("taught", ["video", "/twins/image_raw/compressed"])
def test_a_camera_s_twins_are_one_camera_and_the_best_is_followed(graph, watch, tmp_path, taught):
    Camera(graph, "/twins/image_raw/zstd", CompressedImage).spoil = lambda one: setattr(one, "format", "zstd")
    progress = watch(write_weightless(tmp_path / "taught", camera=taught), image_topic="")
    graph.next(progress, says(Progress.UNSURE, "zstd is not read"))
    Camera(graph, "/twins/image_raw/compressedDepth", CompressedImage).number = 1
    Camera(graph, "/twins/image_raw")
    assert shows(40)(graph.next(progress, lambda message: message.valid))


def test_a_planner_may_start_late_die_and_come_back(graph, checkpoint, reader):
    graph.add(JudgeNode, reader.load, judge=checkpoint, image_topic="cam")
    progress, camera = graph.collect(Progress, "progress"), Camera(graph)
    graph.next(progress, says(Progress.IDLE))
    planner = graph.add(PlannerNode, judge=checkpoint)
    first = graph.next(progress, shows(40))

    graph.remove(planner)
    graph.until(lambda: not graph.user.count_publishers("skeleton"))
    camera.number = 70
    assert graph.next(progress, shows(70)).task_id == first.task_id

    graph.add(PlannerNode, judge=checkpoint)
    assert shows(70)(graph.next(progress, lambda message: message.valid and message.task_id != first.task_id))
    graph.send(String, "task", String(data="wave"))
    assert graph.next(progress, lambda message: message.instruction == "wave")


def test_a_bag_that_loops_is_followed_round_with_a_rising_time(graph, watch, reader, tmp_path):
    write_bag(tmp_path / "bag", numbered(3, 10), 5)
    progress = watch(image_topic="camera/image_raw")
    graph.add(PlayerNode, bag=str(tmp_path / "bag"), loop=True)
    for number in (12, 10, 12, 10):
        graph.next(progress, shows(number))
    times = [frame.time for frame in reader.frames]
    assert times == sorted(set(times))


def test_stamps_that_loop_back_do_not_turn_the_tracker_s_clock_back(graph, watch, reader):
    stamps = itertools.cycle([1000, 1001, 1002])
    progress = watch()
    Camera(graph).spoil = lambda message: setattr(message.header.stamp, "sec", next(stamps))
    graph.until(lambda: len(reader.frames) > 9)
    times = [frame.time for frame in reader.frames]
    assert times == sorted(set(times))
    assert graph.next(progress, shows(40))


def test_a_corrupt_jpeg_is_reported_and_survived(graph, watch):
    progress, camera = watch(), Camera(graph, kind=CompressedImage)
    camera.spoil = lambda message: setattr(message, "data", message.data[:20])
    assert not graph.next(progress, says(Progress.UNSURE, "cannot use the frame")).valid
    camera.spoil = None
    assert graph.next(progress, shows(40))


def test_the_resolution_may_change(graph, watch):
    progress, camera = watch(), Camera(graph)
    graph.next(progress, shows(40))
    camera.remove()
    Camera(graph, size=(320, 180)).number = 70
    assert graph.next(progress, shows(70))
