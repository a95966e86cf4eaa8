import threading
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.cards import TIDY, write_weightless
from support.graph import Progress, Skeleton, String
from support.recordings import number_of
from support.rig import Camera, answer, shows

from egotsr_ros.assets import DEMO_VLM
from egotsr_ros.core import EgotsrError, ModelError, Task
from egotsr_ros.judges.card import read_card, write_card
from egotsr_ros.judges.planner import UntaughtPlanner
from egotsr_ros.judges.runtime import Runtime
from egotsr_ros.judges.text_planner import TextPlanner
from egotsr_ros.nodes.judge.node import JudgeNode
from egotsr_ros.nodes.planner import PlannerNode
from egotsr_ros.workflows.live.codes import ErrorCode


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


class Writer:
    """A planner model that answers when it is let."""

    def __init__(self, error=None):
        self.go, self.loads, self.error = threading.Event(), 0, error

    def load(self, settings):
        self.loads += 1
        return self

    def plan(self, instruction, image):
        self.go.wait(60)
        if self.error:
            raise self.error
        return (f"see {number_of(image)}", instruction)


@pytest.mark.parametrize(("error", "steps"), [(None, ["see 40", "wave"]), (RuntimeError("broken"), ["wave"])])
def test_the_judge_starts_at_once_and_takes_up_a_generated_skeleton(graph, tiny_base, reader, error, steps):
    writer, shared = Writer(error), {"judge": str(tiny_base), "image_topic": "cam"}
    graph.add(PlannerNode, writer.load, task="wave", planner=str(tiny_base), **shared)
    graph.add(JudgeNode, reader.load, **shared)
    skeletons, progress = graph.collect(Skeleton, "skeleton"), graph.collect(Progress, "progress")
    Camera(graph)
    early = graph.next(progress, shows(40))
    writer.go.set()
    late = graph.next(progress, lambda message: message.valid and message.subtask_count)
    assert (early.subtask_count, late.subtask_count, late.task_id) == (0, len(steps), early.task_id)
    assert (skeletons[-1].subtasks, skeletons[-1].source) == (steps, Skeleton.GENERATED)


def test_no_model_is_loaded_for_a_taught_skeleton(graph, checkpoint, tiny_base):
    writer = Writer()
    graph.add(PlannerNode, writer.load, judge=checkpoint, planner=str(tiny_base), image_topic="cam")
    Camera(graph)
    graph.spin(1.5)
    assert writer.loads == 0
    graph.send(String, "task", String(data="wave"))
    graph.until(lambda: writer.loads)
    writer.go.set()


@pytest.fixture
def planned(graph, tiny_base, reader):
    """A judge without tasks and a planner with a model, once they have found each other."""
    writer, shared = Writer(), {"judge": str(tiny_base), "image_topic": "cam"}
    writer.node = graph.add(PlannerNode, writer.load, planner=str(tiny_base), **shared)
    graph.add(JudgeNode, reader.load, **shared)
    Camera(graph)
    graph.until(
        lambda: graph.user.count_subscribers("plan_requests") and graph.user.count_subscribers("cam") == 2
    )
    yield writer
    writer.go.set()


def test_a_goal_starts_at_once_and_takes_up_the_planner_s_subtasks(graph, planned, client, reader):
    call = client.monitor("wave", task_id="mine", until_subtask=2)
    graph.until(lambda: call.progress.valid)
    assert call.progress.subtask_count == 0
    planned.go.set()
    graph.until(lambda: call.progress.valid and call.progress.subtask_count == 2)
    assert (call.answer, call.progress.task_id, reader.tasks[-1]) == (
        None,
        "mine",
        Task("wave", ("see 40", "wave")),
    )


def test_a_plan_that_is_too_short_for_until_subtask_ends_the_goal(graph, planned, client):
    planned.go.set()
    result = answer(graph, client.monitor("wave", until_subtask=3))
    assert result.error == ErrorCode.INVALID_GOAL and "has 2 subtasks" in result.message


def test_a_check_waits_for_its_subtasks_unless_it_brings_its_own(graph, planned, client):
    call = client.check("wave")
    assert answer(graph, client.check("wave", subtasks=["a", "b", "c"])).progress.subtask_count == 3
    assert call.answer is None
    planned.go.set()
    assert answer(graph, call).progress.subtask_count == 2


def test_a_check_goes_on_without_subtasks_when_the_planner_dies(graph, planned, client):
    call = client.check("wave")
    graph.until(lambda: planned.loads)
    graph.remove(planned.node)
    progress = answer(graph, call).progress
    assert progress.valid and progress.subtask_count == 0


@pytest.fixture
def default(monkeypatch):
    """Stands in for the default model's writing, and notes what it is asked."""
    model = SimpleNamespace(asked=[], error=None)

    def write(_, instruction):
        model.asked.append(instruction)
        if model.error:
            raise model.error
        return ("lift", "swing")

    monkeypatch.delenv("EGOTSR_PLANNER", raising=False)
    monkeypatch.setattr(TextPlanner, "_write", write)
    return model


@pytest.fixture
def bare(tmp_path):
    """A judge that reads instructions, and was taught "tidy up" without subtasks."""
    card = read_card(DEMO_VLM)
    (tmp_path / "bare").mkdir()
    (tmp_path / "bare" / "judge.safetensors").touch()
    write_card(tmp_path / "bare", replace(card, entries=(replace(card.entries[0], task=Task("tidy up")),)))
    return str(tmp_path / "bare")


def test_the_default_plans_only_what_was_not_taught_and_needs_no_camera(graph, bare, default):
    graph.add(PlannerNode, judge=bare)
    skeletons = graph.collect(Skeleton, "skeleton")
    graph.until(lambda: skeletons)
    graph.spin(0.5)
    graph.send(String, "task", String(data="wave"))
    graph.until(lambda: skeletons[-1].subtasks)
    assert (skeletons[-1].subtasks, skeletons[-1].source) == (["lift", "swing"], Skeleton.GENERATED)
    assert default.asked == ["wave"]


@pytest.mark.parametrize("case", ["head", "parameter", "variable", "no torch"])
def test_where_the_default_is_off(graph, bare, checkpoint, default, monkeypatch, case):
    if case == "variable":
        monkeypatch.setenv("EGOTSR_PLANNER", "none")
    if case == "no torch":
        monkeypatch.setattr("egotsr_ros.judges.planner.find_spec", lambda _: None)
    judge = checkpoint if case == "head" else bare
    node = graph.add(PlannerNode, judge=judge, task="wave", planner="none" * (case == "parameter"))
    graph.spin(0.4)
    assert not default.asked and not node.count_subscribers("plan_requests")


def test_a_checkpoint_on_the_hub_keeps_its_taught_tasks(bare, default, monkeypatch):
    monkeypatch.setattr("egotsr_ros.judges.hub.download_checkpoint", lambda _: Path(bare))
    planner = UntaughtPlanner("lab/judge", Runtime())
    assert (planner.plan("tidy up"), planner.plan("wave")) == ((), ("lift", "swing"))


@pytest.mark.parametrize(("error", "count"), [(None, 2), (ModelError("offline"), 0)])
def test_checks_get_the_default_s_subtasks_or_go_on_without(
    graph, bare, reader, client, default, error, count
):
    default.error = error
    graph.add(PlannerNode, judge=bare, task="pour")
    skeletons = graph.collect(Skeleton, "skeleton")
    graph.add(JudgeNode, reader.load, judge=bare, image_topic="cam", max_age=600.0)
    Camera(graph)
    graph.until(lambda: graph.user.count_subscribers("plan_requests") and graph.user.count_subscribers("cam"))
    counts = [answer(graph, client.check(task)).progress.subtask_count for task in ("wave", "tidy up")]
    assert counts == [count, 0] and default.asked == ["pour", "wave"][: 1 if error else 2]
    assert (skeletons[-1].source == Skeleton.GENERATED) == (not error)
