import pytest
from support.cards import TIDY, write_weightless
from support.graph import Skeleton, String

from egotsr_ros.core import EgotsrError, Task
from egotsr_ros.nodes.planner import PlannerNode


def test_a_late_subscriber_gets_the_only_taught_task(graph, checkpoint):
    graph.add(PlannerNode, judge=checkpoint)
    skeleton = graph.next(graph.collect(Skeleton, "skeleton"))
    assert Task(skeleton.instruction, tuple(skeleton.subtasks)) == TIDY
    assert skeleton.source == Skeleton.TAUGHT
    assert (skeleton.standing, skeleton.header.frame_id) == (True, "")


def test_with_several_tasks_it_waits_to_be_told(graph, tmp_path):
    graph.add(PlannerNode, judge=write_weightless(tmp_path / "two", [TIDY, Task("wave", ("lift", "swing"))]))
    skeletons = graph.collect(Skeleton, "skeleton")
    graph.send(String, "task", String(data=" Wave. "))
    graph.until(lambda: skeletons)
    assert (skeletons[0].instruction, skeletons[0].subtasks) == ("Wave.", ["lift", "swing"])


def test_given_subtasks_belong_to_the_given_task_alone(graph, checkpoint):
    graph.add(PlannerNode, judge=checkpoint, task="pour", subtasks=["tilt", "level"])
    skeletons = graph.collect(Skeleton, "skeleton")
    given = graph.next(skeletons)
    assert (given.subtasks, given.source) == (["tilt", "level"], Skeleton.GIVEN)
    graph.send(String, "task", String(data="tidy up"))
    assert tuple(graph.next(skeletons).subtasks) == TIDY.subtasks


def test_text_that_ros_read_as_something_else_is_refused(graph, checkpoint):
    with pytest.raises(EgotsrError, match=r"task .* quotes"):
        graph.add(PlannerNode, judge=checkpoint, task=True)
