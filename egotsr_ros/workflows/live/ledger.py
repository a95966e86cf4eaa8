"""Counts the attempts, rests the alarms between them, and hands the recorder what it keeps."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from egotsr_ros import core
from egotsr_ros.data.sources.rosbag.marks import Mark
from egotsr_ros.reports.bag import OUTCOMES
from egotsr_ros.reports.recorder import MARGIN, Recorder
from egotsr_ros.workflows.cycles import Cycles, Record, Subject
from egotsr_ros.workflows.live.codes import ErrorCode
from egotsr_ros.workflows.live.task_queue import TaskQueue
from egotsr_ros.workflows.live.watchdog import Assignment, Watchdog


class Log(Protocol):
    """Python's logger, or a node's."""

    def info(self, text: str, /) -> object: ...

    def error(self, text: str, /) -> object: ...


class Ledger:
    """One thread at a time may call it. The worker queues its estimates, so none is skipped."""

    def __init__(
        self, queue: TaskQueue, watchdog: Watchdog, log: Log, on_ended: Callable[[Record], None]
    ) -> None:
        self._queue, self._watchdog, self._log, self._on_ended = queue, watchdog, log, on_ended
        self.cycles = Cycles(self)
        settings = watchdog.settings
        self.recorder = None
        if settings.record:
            self.recorder = Recorder(Path(settings.record), settings.record_limit * 1e9)
            watchdog.on_picture = self.recorder.add_picture
            log.info(f"recording in {settings.record}, up to {settings.record_limit:g} GB")
        self._followed = Assignment()
        self._finished: Mark | None = None
        """A success whose bag may still be open."""
        self._shown = 0.0
        """When its scene last showed finished."""
        self._said = ""

    def now(self) -> float:
        """Return the time that records and bags go by."""
        return self._watchdog.clock()

    def advance(self) -> None:
        """Catch up with the estimates, and then with any change of the monitored task."""
        attempt = self._followed.attempt
        while attempt and attempt.estimates:
            estimate, at = attempt.estimates.popleft()
            if attempt.reference and attempt.reference.is_picture and estimate.reading is not None:
                estimate = replace(estimate, reading=estimate.completion)  # The picture is the task's end.
            self._end_tail(estimate, at)
            self.cycles.update(estimate, at)
        if self._followed is not self._queue.current:
            self._followed = self._queue.current
            self.cycles.follow(self._subject(self._followed), self.now())
            if self.recorder:
                self.recorder.instruction = self._followed.instruction
        if attempt := self._followed.attempt:
            attempt.between = self.cycles.between
        fault = self._watchdog.snapshot(self._followed).fault
        self.cycles.tick(self.now(), fault not in (ErrorCode.NONE, ErrorCode.NOT_READY))
        if self.recorder and self.recorder.problem != self._said:
            self._said = self.recorder.problem
            self._log.error(self._said)

    def stop(self, reason: str) -> None:
        """End the open attempt, and let the next begin from the scene as it is."""
        self.advance()
        self.cycles.stop(self.now(), reason)
        self.cycles.restart()

    def keep(self, topic: str, kind: str, message: Any) -> None:
        """Record a message, if there is a recorder."""
        if self.recorder:
            self.recorder.add(self.now(), topic, kind, message)

    def close(self) -> None:
        """Close the open bag."""
        if self.recorder:
            self.recorder.close()

    def began(self, record: Record) -> None:
        """Open the attempt's bag."""
        self._finished = None
        if self.recorder:
            self.recorder.begin(record.start, _mark(record))

    def ended(self, record: Record) -> None:
        """Pass the attempt on, and mark its bag."""
        self._on_ended(record)
        self._log.info(f"attempt {record.name}: {record.outcome}: {record.reason}")
        if self.recorder:
            done = record.outcome == "success"
            span = record.start - MARGIN, record.end + MARGIN * done
            mark = _mark(record, judged=record.outcome, reason=record.reason, span=span)
            self.recorder.end(self.now(), mark)
            self._finished = mark if done else None
            self._shown = record.end

    def _end_tail(self, estimate: core.Progress, at: float) -> None:
        """A reset that follows a success at once must not become its ending."""
        mark = self._finished
        if not (mark and mark.span and self.recorder and at < mark.span[1]):
            self._finished = None
        elif estimate.state is core.State.DONE or estimate.confirming:
            self._shown = at
        else:
            self._finished = None
            self.recorder.end(self.now(), mark.model_copy(update={"span": (mark.span[0], self._shown)}))

    def _subject(self, assignment: Assignment) -> Subject | None:
        if not (attempt := assignment.attempt):
            return None
        catalog, instruction = self._queue.catalog, attempt.task.instruction
        tested = not catalog.is_untested(instruction)
        return Subject(
            assignment.task_id, attempt.task, catalog.config(instruction), tested, attempt.reference
        )


def _mark(record: Record, **ending: Any) -> Mark:
    return Mark(attempt_id=record.name, instruction=record.subject.task.instruction, **ending)


def attempt_fields(record: Record) -> dict[str, Any]:
    """Return a record as `attempts` carries it, but for its times."""
    task, counts = record.subject.task, record.counts
    named = 0 <= record.subtask_index < len(task.subtasks)
    return {
        "attempt_id": record.name,
        "task_id": record.subject.task_id,
        "instruction": task.instruction,
        "outcome": OUTCOMES.index(record.outcome),
        "reason": record.reason,
        "furthest": float(record.furthest),
        "subtask_index": int(record.subtask_index) if named else -1,
        "subtask_count": len(task.subtasks),
        "subtask": task.subtasks[record.subtask_index] if named else "",
        "successes": counts.get("success", 0),
        "failures": counts.get("failure", 0),
        "unsure": counts.get("unsure", 0),
    }
