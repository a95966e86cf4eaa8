"""Compiled clients break when an interface changes, so these lists never do."""

import pytest
from mcap.reader import make_reader
from support.scenes import scene

from egotsr_ros.core import Progress, State, Task
from egotsr_ros.reports.bag import write_bag
from egotsr_ros.reports.runs import Run

msg = pytest.importorskip("egotsr_ros.msg")
MonitorTask = pytest.importorskip("egotsr_ros.action").MonitorTask
CheckTask = pytest.importorskip("egotsr_ros.srv").CheckTask

RESULT = "error_code:uint16 error_msg:string progress:egotsr_ros/Progress"
CODES = (
    "NONE TIMEOUT STALLED REGRESSED UNSURE CAMERA_LOST JUDGE_FAILED NOT_READY UNKNOWN_TASK REPLACED "
    "INVALID_GOAL"
)
HEAD = "header:std_msgs/Header task_id:string instruction:string"


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        (msg.Task, "task_id:string instruction:string subtasks:sequence<string> reference:string"),
        (msg.Skeleton, f"{HEAD} subtasks:sequence<string> source:uint8 standing:boolean"),
        (
            msg.Progress,
            f"{HEAD} valid:boolean age:float completion:float confidence:float state:uint8 "
            "subtask_index:int32 subtask_count:int32 subtask:string status:string",
        ),
        (
            msg.Attempt,
            "attempt_id:string task_id:string instruction:string start:builtin_interfaces/Time "
            "end:builtin_interfaces/Time outcome:uint8 reason:string furthest:float subtask_index:int32 "
            "subtask_count:int32 subtask:string successes:uint32 failures:uint32 unsure:uint32",
        ),
        (
            MonitorTask.Goal,
            "task:egotsr_ros/Task until_subtask:int32 timeout:double stall_timeout:double "
            "abort_on_regression:boolean",
        ),
        (MonitorTask.Result, RESULT),
        (MonitorTask.Feedback, "progress:egotsr_ros/Progress"),
        (CheckTask.Request, "task:egotsr_ros/Task"),
        (CheckTask.Response, RESULT),
    ],
)
def test_fields(kind, fields):
    assert [":".join(field) for field in kind.get_fields_and_field_types().items()] == fields.split()


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        (msg.Progress, " ".join(State(value).name for value in range(8))),
        (msg.Attempt, "UNSURE SUCCESS FAILURE"),
        (msg.Skeleton, "GIVEN TAUGHT GENERATED"),
        (MonitorTask.Result, CODES),
        (CheckTask.Response, CODES),
    ],
)
def test_constants(kind, names):
    assert [getattr(kind, name) for name in names.split()] == list(range(len(names.split())))


def test_ros_reads_the_progress_in_a_bag_that_was_written_without_it(tmp_path):
    from rclpy.serialization import deserialize_message

    write_bag(
        tmp_path, [Run(scene("é"), Task("push", ("go",)), [Progress(0.0, 0.5, 0.25, State.DONE, 0, "go")])]
    )
    with (tmp_path / "replay" / "replay.mcap").open("rb") as file:
        ((_, _, record),) = make_reader(file).iter_messages("/egotsr/progress")
    one = deserialize_message(record.data, msg.Progress)
    assert (one.task_id, one.confidence, one.state, one.subtask_count, one.subtask) == (
        "é",
        0.25,
        one.DONE,
        1,
        "go",
    )
