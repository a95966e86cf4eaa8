"""Has a model write subtasks from a task's first frame, on a thread of its own. It needs no ROS."""

import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from egotsr_ros.core import Image, Planner, SourceError, Task
from egotsr_ros.data.images import decode_message

MAX_WANTED = 64
"""Past this many unwritten plans, the oldest is dropped."""


@dataclass(frozen=True)
class Plan:
    """Subtasks for the request `key`. With a `problem`, there are none."""

    key: str
    instruction: str
    subtasks: tuple[str, ...]
    problem: str = ""


class PlanWriter:
    """Loads the model when it first has to write, and writes one plan at a time."""

    def __init__(self, load: Callable[[], Planner], looks: bool = True) -> None:
        """Only a planner that `looks` waits for a frame."""
        self._planner, self._looks = cache(load), looks
        self._wanted: dict[str, tuple[str, Image | None]] = {}
        self._written: queue.SimpleQueue[Plan] = queue.SimpleQueue()
        self._busy = False

    def want(self, key: str, instruction: str) -> None:
        """Plan this from the next frame."""
        self._wanted[key] = instruction, None
        if len(self._wanted) > MAX_WANTED:
            self.drop(next(iter(self._wanted)))

    def drop(self, key: str) -> None:
        """Undo `want`."""
        self._wanted.pop(key, None)

    def offer(self, message: Any) -> None:
        """Take a camera's message as the first frame of the tasks that lack one, if it can be decoded."""
        if blind := {key: text for key, (text, image) in self._wanted.items() if image is None}:
            with suppress(SourceError):
                image = decode_message(message)
                self._wanted |= {key: (text, image) for key, text in blind.items()}

    def take(self) -> Plan | None:
        """Return a finished plan that is still wanted, and start on the next. Call it now and then."""
        plan = None
        with suppress(queue.Empty):
            plan, self._busy = self._written.get_nowait(), False
        wanted = plan and self._wanted.pop(plan.key, None)
        ready = [(key, *one) for key, one in self._wanted.items() if one[1] is not None or not self._looks]
        if ready and not self._busy:
            self._busy = True
            threading.Thread(target=self._write, args=ready[0], name="planner", daemon=True).start()
        return plan if wanted else None

    def _write(self, key: str, instruction: str, image: Image | None) -> None:
        try:
            plan = Plan(key, instruction, self._planner().plan(Task(instruction).instruction, image))
        except Exception as error:  # The task goes on without a plan, whatever went wrong.
            plan = Plan(key, instruction, (), str(error))
        self._written.put(plan)
