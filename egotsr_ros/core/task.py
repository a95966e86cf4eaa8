"""What the robot was told to do."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from egotsr_ros.core.errors import EgotsrError

MAX_TEXT = 500
MAX_SUBTASKS = 32


@dataclass(frozen=True)
class Task:
    """An instruction and, when known, its subtasks in order (the skeleton)."""

    instruction: str
    subtasks: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if isinstance(self.subtasks, str):
            raise EgotsrError(f"subtasks are a tuple of texts, such as ({self.subtasks!r},)")
        if len(self.subtasks) > MAX_SUBTASKS:
            raise EgotsrError(
                f"a task has at most {MAX_SUBTASKS} subtasks, not {len(self.subtasks)}: merge some"
            )
        for text in (self.instruction, *self.subtasks):
            if not text.strip():
                raise EgotsrError("an instruction or subtask is empty: give it a text")
            if len(text) > MAX_TEXT:
                raise EgotsrError(
                    f"an instruction or subtask has at most {MAX_TEXT} characters, "
                    f"and the one starting {text[:30]!r} has {len(text)}: shorten it"
                )


@dataclass(frozen=True)
class Stages:
    """Subtasks that a judge did not learn from, and that are unequal shares of completion."""

    names: tuple[str, ...]
    ends: tuple[float, ...]
    """The completion at which each but the last is finished."""

    def __post_init__(self) -> None:
        Task("any", self.names)
        if len(self.ends) != len(self.names) - 1 or not all(a < b for a, b in pairwise((0, *self.ends, 1))):
            raise EgotsrError("the stages' ends must rise from 0 to 1, and be one fewer than their names")


def numbered(count: int) -> tuple[str, ...]:
    """Return the names of so many stages that nothing has named."""
    return tuple(f"step {number} of {count}" for number in range(1, count + 1))


def task_key(instruction: str) -> str:
    """Return what two spellings of one instruction share: no case, spacing or full stop."""
    return " ".join(instruction.casefold().split()).rstrip(".! ")


def list_tasks(tasks: Iterable[Task]) -> str:
    """Return the instructions, quoted, for a message."""
    return ", ".join(repr(task.instruction) for task in tasks)
