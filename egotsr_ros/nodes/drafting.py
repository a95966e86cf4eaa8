"""Has a model write a skeleton from a task's first frame, on a thread of its own. It needs no ROS."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from egotsr_ros.core import Image, Planner, SourceError, Task
from egotsr_ros.data.images import decode_message


@dataclass(frozen=True)
class Draft:
    """Subtasks. With a `problem`, they are the instruction alone."""

    subtasks: tuple[str, ...]
    problem: str = ""


class Drafter:
    """Loads the model when it first has to write. Only the newest instruction's draft is handed over."""

    def __init__(self, load: Callable[[], Planner]) -> None:
        self._planner = cache(load)
        self._busy = threading.Lock()
        self._instruction = ""
        self._drafts: list[Draft] = []

    def want(self, instruction: str) -> None:
        """Plan this from the next frame; if it is empty, plan nothing."""
        self._instruction, self._drafts = instruction, []

    def offer(self, message: Any) -> None:
        """Take a camera's message as the first frame, if one is wanted and it can be decoded."""
        if self._instruction:
            with suppress(SourceError):
                work = (self._instruction, decode_message(message), self._drafts)
                self._instruction = ""
                threading.Thread(target=self._write, args=work, name="planner", daemon=True).start()

    def take(self) -> Draft | None:
        """Return the draft, once."""
        return self._drafts.pop() if self._drafts else None

    def close(self) -> None:
        """Start no more drafts."""
        self.want("")

    def _write(self, instruction: str, image: Image, drafts: list[Draft]) -> None:
        with self._busy:
            if drafts is not self._drafts:
                return
            try:
                drafts.append(Draft(self._planner().plan(Task(instruction).instruction, image)))
            except Exception as error:  # The task goes on without a plan, whatever went wrong.
                drafts.append(Draft((instruction,), str(error)))
