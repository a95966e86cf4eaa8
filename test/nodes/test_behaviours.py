import pytest
from support.cards import TIDY
from support.graph import Progress
from support.rig import Camera, says, shows

py_trees = pytest.importorskip("py_trees")

from egotsr_ros.core import State  # noqa: E402
from egotsr_ros.nodes.behaviours import CheckTask, MonitorTask  # noqa: E402
from egotsr_ros.nodes.client import ErrorCode  # noqa: E402

Status = py_trees.common.Status


def run(graph, tree):
    graph.until(lambda: tree.tick_once() or tree.status is not Status.RUNNING)
    return tree.status


def test_a_tree_retries_a_stalled_task(graph, watch, client, reader):
    progress = watch()
    Camera(graph)
    graph.next(progress, shows(40))
    check = CheckTask("done already?", client, TIDY.instruction)
    follow = MonitorTask("follow", client, TIDY.instruction, stall_timeout=1)
    tree = py_trees.composites.Selector("tidy", memory=True, children=[check, follow])
    assert run(graph, tree) is Status.FAILURE
    assert follow.answer.error is ErrorCode.STALLED
    reader.state = State.DONE
    assert run(graph, follow) is run(graph, check) is Status.SUCCESS


def test_an_interrupted_behaviour_cancels_its_goal(graph, watch, client):
    progress = watch()
    Camera(graph)
    graph.next(progress, shows(40))
    follow = MonitorTask("follow", client, TIDY.instruction)
    graph.until(lambda: follow.tick_once() or follow.feedback_message == "40% drop it")
    follow.stop(Status.INVALID)
    assert graph.next(progress, says(Progress.IDLE))
