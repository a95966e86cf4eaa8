"""Tasks that come with a recording or a goal image, and judges that were taught nothing."""

import pytest
from support.cards import TIDY
from support.graph import Progress, String
from support.recordings import number_of
from support.rig import Camera, Reader, answer, says, shows

from egotsr_ros.core import EgotsrError, SourceError, Task
from egotsr_ros.nodes.judge.node import JudgeNode
from egotsr_ros.workflows.live.codes import ErrorCode
from egotsr_ros.workflows.live.references import find_reference


@pytest.fixture
def folder(tmp_path):
    root = tmp_path.resolve() / "references"
    for name in ("bags/pour", "leaky"):
        (root / name).mkdir(parents=True)
    for path in (root / "pour.mp4", root / "poured.JPG", tmp_path / "private.png"):
        path.touch()
    links = {
        "alias.mp4": root / "pour.mp4",
        "out.png": tmp_path / "private.png",
        "up": tmp_path,
        "leaky/data.mcap": tmp_path / "private.png",
        "loop": root / "loop",
    }
    for name, target in links.items():
        (root / name).symlink_to(target)
    return root


@pytest.fixture
def running(graph, watch, folder):
    progress, camera = watch(references=str(folder), max_age=2, unsure_timeout=0.5), Camera(graph)
    graph.next(progress, shows(40))
    return progress, camera


@pytest.mark.parametrize(
    ("name", "keyword", "path"),
    [
        ("poured.JPG", "goal_image", "poured.JPG"),
        ("bags/pour/", "reference", "bags/pour"),
        ("alias.mp4", "reference", "pour.mp4"),
    ],
)
def test_the_suffix_tells_a_goal_image_from_a_recording(folder, name, keyword, path):
    assert find_reference(str(folder), name).keywords == {keyword: folder / path}


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("absent.mp4", "there is no reference"),
        ("{folder}/pour.mp4", "a name inside"),
        ("../private.png", "a name inside"),
        ("bags/../pour.mp4", "a name inside"),
        (".", "a name inside"),
        ("out.png", "leads out"),
        ("up/private.png", "leads out"),
        ("up/absent.png", "leads out"),
        ("leaky", "leads out"),
        ("loop", "reference 'loop'"),
        pytest.param("x" * 5000, "reference 'xxx", id="long"),
    ],
)
def test_nothing_outside_the_folder_is_found(folder, name, reason):
    with pytest.raises(EgotsrError, match=reason):
        find_reference(str(folder), name.format(folder=folder))


@pytest.mark.parametrize(("is_set", "reason"), [(False, "references:=FOLDER"), (True, "leads out")])
def test_a_refused_name_replaces_nothing(graph, watch, client, reader, folder, is_set, reason):
    progress = watch(references=str(folder) if is_set else "")
    graph.next(progress, lambda message: message.instruction == TIDY.instruction)
    for ask in (client.monitor, client.check):
        result = answer(graph, ask("pour", reference="out.png"))
        assert result.error == ErrorCode.UNKNOWN_TASK
        assert reason in result.message
    assert graph.next(progress).instruction == TIDY.instruction
    assert not reader.references


def test_a_reference_lets_any_instruction_be_followed(graph, running, client, reader, folder):
    call = client.monitor("pour", reference="pour.mp4")
    graph.until(lambda: shows(40)(call.progress))
    assert shows(40)(answer(graph, client.check("pour", reference="poured.JPG")).progress)
    assert reader.references[0] == {"reference": folder / "pour.mp4"}
    assert reader.references[-1] == {"goal_image": folder / "poured.JPG"}


def test_a_goal_image_leaves_no_room_for_until_subtask(graph, running, client):
    call = client.monitor(TIDY.instruction, reference="poured.JPG", until_subtask=1)
    assert answer(graph, call).error == ErrorCode.INVALID_GOAL


def test_a_goal_waits_for_its_reference_and_is_shown_no_frame_from_the_wait(graph, running, client, reader):
    camera = running[1]
    reader.reference_read.clear()
    call = client.monitor("pour", reference="pour.mp4")
    graph.until(lambda: says(Progress.STARTING, "preparing the reference pour.mp4")(call.progress))
    graph.spin(3)  # Past max_age and unsure_timeout.
    assert (call.answer, call.progress.state, call.progress.valid) == (None, Progress.STARTING, False)

    camera.timer.cancel()
    graph.spin(0.2)
    reader.frames.clear()
    reader.reference_read.set()
    graph.until(lambda: "preparing" not in call.progress.status)
    camera.number = 70
    camera.timer.reset()
    assert number_of(graph.until(lambda: reader.frames)[0].image) == 70


def test_a_check_s_slow_reference_does_not_blind_the_goal(graph, running, client, reader):
    goal = client.monitor(TIDY.instruction)
    graph.until(lambda: goal.progress.valid)
    reader.reference_read.clear()
    check = client.check("pour", reference="poured.JPG")
    graph.until(lambda: says(Progress.STARTING, "preparing the goal image")(check.progress))
    for running[1].number in (70, 40):
        graph.until(lambda: shows(running[1].number)(goal.progress))
    reader.reference_read.set()
    assert shows(40)(answer(graph, check).progress)
    graph.until(lambda: goal.progress.valid)
    assert goal.answer is None


def test_a_reference_that_hangs_does_not_hold_up_another(graph, running, client, reader):
    reader.reference_read.clear()
    client.monitor("pour", reference="pour.mp4")
    graph.until(lambda: reader.references)
    reader.start = Reader().start
    call = client.monitor("pour", reference="poured.JPG")
    assert graph.until(lambda: call.progress.valid)


@pytest.mark.parametrize(
    ("error", "code"),
    [(SourceError("no frames"), ErrorCode.UNKNOWN_TASK), (MemoryError("no room"), ErrorCode.JUDGE_FAILED)],
)
def test_a_reference_that_fails_aborts_the_goal_and_is_tried_once(
    graph, running, client, reader, error, code
):
    reader.reference_error = error
    result = answer(graph, client.monitor("pour", reference="pour.mp4"))
    assert result.error == code
    assert str(error) in result.message
    graph.spin(0.3)
    assert len(reader.references) == 1

    reader.reference_error = None
    call = client.monitor("pour", reference="pour.mp4")
    assert graph.until(lambda: call.progress.valid)


def test_a_check_hears_of_a_failure_that_came_after_its_first_answer(graph, running, client, reader):
    reader.reference_read.clear()
    reader.reference_error = SourceError("it is cut short")
    check = client.check("pour", reference="pour.mp4")
    graph.until(lambda: "preparing" in check.progress.status)
    reader.reference_read.set()
    assert answer(graph, check).message == "cannot use the reference pour.mp4: it is cut short"
    assert len(reader.references) == 1


@pytest.mark.parametrize(("name", "file"), [("reference", "pour.mp4"), ("goal_image", "poured.JPG")])
def test_the_launch_reference_belongs_to_the_launch_task(graph, watch, client, reader, folder, name, file):
    reader.reference_read.clear()
    progress = watch(task="pour", **{name: str(folder / file)})
    Camera(graph)
    graph.next(progress, says(Progress.STARTING, "preparing its reference"))
    assert not graph.user.count_subscribers("cam")  # So a player has not begun.
    reader.reference_read.set()
    assert graph.next(progress, shows(40)).instruction == TIDY.instruction
    assert reader.references == [{name: folder / file}]

    graph.send(String, "task", String(data="Pour."))
    graph.next(progress, lambda message: message.valid and message.instruction == "Pour.")
    assert shows(40)(answer(graph, client.check("pour")).progress)
    assert reader.references == [{name: folder / file}] * 3
    assert answer(graph, client.check("juggle")).error == ErrorCode.UNKNOWN_TASK


def test_an_unusable_launch_reference_ends_the_node(graph, checkpoint, reader, folder):
    reader.reference_error = SourceError("it has no frames")
    graph.add(JudgeNode, reader.load, judge=checkpoint, reference=str(folder / "pour.mp4"))
    with pytest.raises(EgotsrError, match=r"pour\.mp4: it has no frames"):
        graph.spin(30)
    assert reader.tasks == [TIDY]


def test_an_untaught_judge_waits_for_a_task_and_takes_any(graph, watch, client, reader):
    loaded = []
    reader.load = lambda judge, device: loaded.append(judge) or reader
    progress = watch("owner/model", image_topic="")
    Camera(graph)
    graph.next(progress, says(Progress.IDLE))
    graph.send(String, "task", String(data="juggle"))
    assert graph.next(progress, shows(40)).subtask_count == 0
    assert answer(graph, client.monitor("pour", subtasks=["a", "b", "c"], until_subtask=1))
    assert reader.tasks == [Task("juggle"), Task("pour", ("a", "b", "c"))]
    assert loaded == ["owner/model"]


def test_a_mistyped_checkpoint_is_not_taken_for_a_hub_name(graph, reader):
    with pytest.raises(EgotsrError, match="no checkpoint folder"):
        graph.add(JudgeNode, reader.load, judge="./runs/typo")
