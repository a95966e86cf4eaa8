import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from support.cards import TIDY
from support.curves import HALF, RESET, UNDO, WAIT, WORK, move, stay
from support.graph import Attempt, CompressedImage, Progress, String
from support.recordings import number_of
from support.rig import Shift, Tracking, answer, says

from egotsr_ros.data.sources import open_episodes
from egotsr_ros.nodes.client import ErrorCode

TASK = TIDY.instruction


@pytest.fixture
def reader():
    return Tracking()


def stop_judge(graph):
    (node,) = (one for one in graph.user.executor.get_nodes() if one.get_name() == "judge")
    node.take_leave()
    graph.remove(node)


def valid(graph, call):
    graph.until(lambda: call.progress.valid)
    return call


def test_a_shift_under_a_standing_task_is_published_and_recorded(graph, watch, tmp_path):
    progress = watch(record=str(tmp_path / "day"), frame_timeout=10.0)
    attempts, scene = graph.collect(Attempt, "attempts"), Shift(graph)
    graph.next(progress, lambda message: message.valid)
    scene.play(WAIT, WORK, RESET, HALF, stay(0.5, 4), UNDO, HALF)
    stop_judge(graph)
    graph.until(lambda: len(attempts) == 3)
    assert [one.outcome for one in attempts] == [Attempt.SUCCESS, Attempt.FAILURE, Attempt.UNSURE]
    first, last = attempts[0], attempts[-1]
    assert (last.successes, last.failures, last.unsure) == (1, 1, 1)
    assert (first.task_id, first.subtask) == (progress[-1].task_id, TIDY.subtasks[1])

    episodes = open_episodes(tmp_path / "day")
    assert [one.name for one in episodes] == [one.attempt_id for one in attempts]
    assert [one.judged for one in episodes] == ["success", "failure", "unsure"]
    assert {(one.task, one.outcome_known, *one.cameras) for one in episodes} == {
        (TASK, False, f"{graph.namespace}/cam/compressed")
    }
    made, failed = ([number_of(frame.image) for frame in one.frames()] for one in episodes[:2])
    assert min(made) < 10 and min(made[-2:]) > 80 and failed[-1] > 20

    (file,) = (tmp_path / "day" / first.attempt_id).glob("*.mcap")
    with file.open("rb") as stream:
        records = make_reader(stream, decoder_factories=[DecoderFactory()]).iter_decoded_messages()
        kept = {one.channel.topic.rpartition("/")[2]: one.decoded_message for one in records}
    assert kept.keys() >= {"compressed", "progress", "completion", "attempts", "judged"}
    assert (kept["attempts"].reason, kept["attempts"].end.sec) == (first.reason, first.end.sec)


def test_an_executor_s_cycle(graph, watch, client):
    progress = watch(frame_timeout=10.0)
    attempts, scene = graph.collect(Attempt, "attempts"), Shift(graph)
    graph.next(progress, lambda message: message.valid)
    goal = valid(graph, client.monitor(TASK, task_id="first"))
    scene.play(WAIT, WORK)
    assert answer(graph, goal) and not goal.answer.message
    again = answer(graph, client.monitor(TASK))
    assert again and again.message.startswith("already finished")
    assert answer(graph, client.wait_for_reset(TASK, timeout=0.5)).error is ErrorCode.TIMEOUT

    scene.play(move(1, 0.8, 1))
    goal = valid(graph, client.monitor(TASK, task_id="second", fresh=True, abort_on_regression=True))
    scene.play(stay(0.8, 4), move(0.8, 0, 2), WAIT)
    assert goal.answer is None
    assert {one.state for one in progress if one.task_id == "second"} == {Progress.STARTING}
    scene.play(WORK)
    assert answer(graph, goal)

    reset = valid(graph, client.wait_for_reset(TASK))
    scene.play(RESET)
    assert answer(graph, reset)
    goal = client.monitor(TASK, task_id="third", fresh=True, stall_timeout=1)
    assert answer(graph, goal).error is ErrorCode.STALLED
    graph.until(lambda: len(attempts) >= 3)
    assert [(one.task_id, one.outcome) for one in attempts] == [
        ("first", Attempt.SUCCESS),
        ("second", Attempt.SUCCESS),
        ("third", Attempt.FAILURE),
    ]


def test_a_tree_waits_for_the_reset_and_then_for_new_work(graph, watch, client):
    py_trees = pytest.importorskip("py_trees")
    from egotsr_ros.nodes.behaviours import MonitorAttempt, WaitForReset

    progress = watch(frame_timeout=10.0)
    scene = Shift(graph)
    scene.number = 100
    graph.next(progress, says(Progress.DONE))
    steps = [WaitForReset("reset", client, TASK), MonitorAttempt("work", client, TASK)]
    tree = py_trees.composites.Sequence("cycle", memory=True, children=steps)
    graph.user.create_timer(0.05, lambda: tree.status.name == "SUCCESS" or tree.tick_once())
    graph.until(lambda: "%" in steps[0].feedback_message)
    assert steps[0].answer is None
    scene.play(RESET)
    graph.until(lambda: "%" in steps[1].feedback_message)
    assert steps[1].answer is None
    scene.play(WORK)
    assert graph.until(lambda: steps[1].answer)


def test_a_cancel_or_a_new_task_ends_the_attempt_and_an_unwritable_folder_harms_nothing(
    graph, watch, client, tmp_path
):
    from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus

    (tmp_path / "file").touch()
    progress = watch(record=str(tmp_path / "file" / "day"), frame_timeout=10.0)
    attempts, health = graph.collect(Attempt, "attempts"), graph.collect(DiagnosticArray, "/diagnostics")
    scene = Shift(graph, kind=CompressedImage)
    graph.next(progress, lambda message: message.valid)
    scene.play(WAIT, HALF)
    graph.send(String, "task", String(data=TASK))
    graph.until(lambda: attempts)
    goal = valid(graph, client.monitor(TASK))
    goal.cancel()
    graph.until(lambda: len(attempts) == 2)
    assert "task topic" in attempts[0].reason and "cancelled" in attempts[1].reason
    assert not attempts[1].successes
    valid(graph, client.monitor(TASK))
    (status,) = graph.next(health).status
    assert status.level == DiagnosticStatus.WARN
    assert "has stopped: Not a directory" in {one.key: one.value for one in status.values}["recording"]
