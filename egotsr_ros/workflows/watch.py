"""The judge node without ROS: pictures in as they come; progress, goals and counted attempts out."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from egotsr_ros.core import MAX_CAMERAS, EgotsrError, Image, OutputError, Progress
from egotsr_ros.core.task import list_tasks
from egotsr_ros.core.threads import numpy_on_one_thread
from egotsr_ros.data.stillness import require_rgb
from egotsr_ros.reports.bag import ATTEMPT, NUMBER, PROGRESS, header
from egotsr_ros.workflows.cycles import Aim, Record
from egotsr_ros.workflows.live.cameras import clock, image_message
from egotsr_ros.workflows.live.catalog import TaskCatalog
from egotsr_ros.workflows.live.codes import Answer, ErrorCode, Pending
from egotsr_ros.workflows.live.goals import GoalLimits
from egotsr_ros.workflows.live.ledger import Ledger, attempt_fields
from egotsr_ros.workflows.live.pursuit import Caller, Pursuit
from egotsr_ros.workflows.live.references import launch_reference
from egotsr_ros.workflows.live.settings import JudgeSettings
from egotsr_ros.workflows.live.task_queue import TaskQueue
from egotsr_ros.workflows.live.watchdog import Assignment, Snapshot, Watchdog
from egotsr_ros.workflows.live.worker import Worker
from egotsr_ros.workflows.monitor import Monitor

__all__ = ["Answer", "Call", "ErrorCode", "Estimate", "Watch"]

PERIOD = 0.1
"""The most seconds between two looks at the limits."""
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Estimate(Progress):
    """Live progress. Check `valid` before using its numbers."""

    valid: bool = False
    age: float = 0.0
    """The seconds since the judged picture came."""


class Call(Pending):
    """A goal on its way. None of its members but `wait` blocks."""

    def __init__(self, watch: "Watch") -> None:
        super().__init__()
        self._watch, self._cancelled = watch, False

    @property
    def progress(self) -> Estimate:
        """The latest estimate, or the one that it ended on."""
        return self._watch.progress if self.answer is None else self.answer.progress

    def cancel(self) -> None:
        """Give up. The answer is then `cancelled`, unless the goal had ended already."""
        with self._watch._lock:
            self._cancelled = True
            self._watch._pursuit.advance()

    def _settle(self, code: ErrorCode, text: str, snapshot: Snapshot) -> None:
        self.answer = Answer(not (code or self._cancelled), code, text, _estimate(snapshot), self._cancelled)
        self._answered.set()


class Watch:
    """Judges the newest picture that it was shown, on threads of its own. Its limits run on real time."""

    def __init__(
        self,
        judge: str | Path | Monitor,
        task: str = "",
        *,
        subtasks: Sequence[str] = (),
        allow_repeats: bool = False,
        on_progress: Callable[[Snapshot], object] = lambda _: None,
        on_attempt: Callable[[Record], object] = lambda _: None,
        **settings: Any,
    ) -> None:
        """Load the judge, and follow `task` or the judge's only one. `settings` are the node's parameters.

        A picture that equals the last one counts as none, so that a frozen camera is `LOST`. A recording or
        a simulator repeats itself with good reason, and needs `allow_repeats`. The callbacks must not block.
        """
        if isinstance(subtasks, str):
            raise TypeError("subtasks is a list of texts, not one text")
        settings |= {name: str(one) for name, one in settings.items() if isinstance(one, Path)}
        chosen = JudgeSettings(task=task, subtasks=tuple(subtasks), **settings)
        chosen = replace(chosen, freeze_timeout=0) if allow_repeats else chosen
        launch_reference(chosen)  # Refuses a wrong path before the judge loads.
        if chosen.record:
            try:
                Path(chosen.record).mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise OutputError(f"cannot record in {chosen.record}: {error.strerror}") from error
        monitor = judge if isinstance(judge, Monitor) else _load(judge, chosen)
        self._tasks = monitor.tasks
        self.task = task or (self._tasks[0].instruction if len(self._tasks) == 1 else "")
        """The instruction of the goals that name none."""
        catalog = TaskCatalog(monitor.loaded.card, chosen)
        if complaint := self.task and catalog.untaught(self.task):
            raise EgotsrError(complaint)
        catalog.prepare(monitor)
        self._on_progress, self._on_attempt = on_progress, on_attempt
        self._lock, self._judged = threading.RLock(), threading.Event()
        self._worker = Worker(lambda: monitor, self._judged.set, chosen)
        self._eyes = _Eyes(chosen, self._worker)
        self._queue = TaskQueue(catalog, self._worker)
        self._ledger = Ledger(self._queue, self._eyes, log, self._ended)
        if recorder := self._ledger.recorder:
            self._eyes.on_picture = lambda now, name, one: recorder.add_picture(
                now, f"/{name}/compressed", one
            )
        self._pursuit = Pursuit(self._queue, self._eyes, self._ledger)
        self.counts = {"success": 0, "failure": 0, "unsure": 0}
        """The attempts that have ended, by outcome."""
        if self.task:
            self._queue.monitor(self._accept(self.task))
        self._blas = ExitStack()
        self._blas.enter_context(numpy_on_one_thread())
        self._thread = threading.Thread(target=self._run, name="watch", daemon=True)
        self._thread.start()

    def __enter__(self) -> "Watch":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def progress(self) -> Estimate:
        """The estimate as it stands now."""
        with self._lock:
            return _estimate(self._snapshot())

    def show(self, image: Image, *others: Image) -> None:
        """Copy the camera's newest picture, and any extra cameras', and return at once."""
        if len(others) >= MAX_CAMERAS:
            raise EgotsrError(f"a judge takes at most {MAX_CAMERAS} cameras, not {len(others) + 1}")
        for one in (image, *others):
            require_rgb(one)
        for camera, one in reversed(list(enumerate((image, *others)))):  # The first one starts the judge.
            self.receive(image_message(one), camera)

    def receive(self, message: Any, camera: int = 0) -> None:
        """Take a message from `cameras`, which is decoded only if it is judged or recorded."""
        with self._lock:
            self._eyes.receive(message, camera)

    def explain_silence(self, why: str) -> None:
        """Say why no pictures come, for the status of `LOST`."""
        self._eyes.explain(why)

    def monitor(
        self,
        instruction: str = "",
        *,
        until_subtask: int | None = None,
        timeout: float | None = None,
        stall_timeout: float | None = None,
        abort_on_regression: bool = False,
        fresh: bool = False,
    ) -> Call:
        """Start a goal, as `Client.monitor` does. One that cannot be followed raises `EgotsrError`."""
        limits = GoalLimits(until_subtask or 0, timeout or 0, stall_timeout or 0, abort_on_regression)
        return self._begin(instruction, Aim.FRESH if fresh else Aim.FINISHED, limits)

    def wait_for_reset(self, instruction: str = "", *, timeout: float | None = None) -> Call:
        """Start a goal that succeeds once the scene shows the task's start."""
        return self._begin(instruction, Aim.RESET, GoalLimits(timeout=timeout or 0))

    def close(self, why: str = "the watch was stopped") -> None:
        """End any goal and open attempt, and finish the recording."""
        with self._lock:
            if self._eyes.farewell:
                return
            self._eyes.farewell = why
            self._pursuit.end(ErrorCode.JUDGE_FAILED, why)
            self._ledger.stop(why)
        self._judged.set()
        self._thread.join()
        self._ledger.close()
        self._worker.close(self._eyes.settings.max_age)  # Python can crash if it ends while a model runs.
        self._blas.close()

    def require_task(self, instruction: str = "") -> str:
        """Return the instruction, or else the watch's own."""
        if not (instruction or self.task):
            raise EgotsrError(f"give a task; the judge has {list_tasks(self._tasks) or 'none of its own'}")
        return instruction or self.task

    def _accept(self, instruction: str) -> Assignment:
        asked = SimpleNamespace(task_id="", instruction=instruction, subtasks=(), reference="")
        return self._queue.accept(asked)

    def _begin(self, instruction: str, aim: Aim, limits: GoalLimits) -> Call:
        call = Call(self)
        with self._lock:
            if self._eyes.farewell:
                raise RuntimeError("this watch is closed")
            assignment = self._accept(self.require_task(instruction))
            self._pursuit.begin(assignment, aim, limits, Caller(lambda: call._cancelled, call._settle))
            self._eyes.expect()
        return call

    def _snapshot(self) -> Snapshot:
        return self._eyes.snapshot(self._queue.current)

    def _run(self) -> None:
        while True:
            self._judged.wait(PERIOD)
            self._judged.clear()
            with self._lock:
                if self._eyes.farewell:
                    return
                self._ledger.advance()
                self._report(self._snapshot())
                self._pursuit.advance()

    def _report(self, snapshot: Snapshot) -> None:
        if self._ledger.recorder:
            head = snapshot.result.arrival.message.header if snapshot.result else header(0)
            self._ledger.keep("/egotsr/progress", PROGRESS, SimpleNamespace(header=head, **snapshot.fields()))
            for name in () if snapshot.fault else ("completion", "remaining"):
                if (value := getattr(snapshot.estimate, name)) is not None:
                    self._ledger.keep(f"/egotsr/{name}", NUMBER, SimpleNamespace(data=value))
        _tell(self._on_progress, snapshot)

    def _ended(self, record: Record) -> None:
        times = {"start": header(record.start).stamp, "end": header(record.end).stamp}
        self._ledger.keep("/egotsr/attempts", ATTEMPT, SimpleNamespace(**times, **attempt_fields(record)))
        self.counts[record.outcome] += 1
        _tell(self._on_attempt, record)


class _Eyes(Watchdog):
    """The watchdog, on pictures that are handed to it and stamped as they come."""

    def __init__(self, settings: JudgeSettings, worker: Worker) -> None:
        super().__init__(settings, worker)
        self._last: dict[int, object] = {0: None}
        self.expect()

    @property
    def topics(self) -> list[str]:
        return [_name(camera) for camera in sorted(self._last)]

    def clock(self) -> float:
        return clock()

    def expect(self) -> None:
        """A caller may show nothing between goals, so each waits `frame_timeout` for its first picture."""
        if self._is_silent():
            self._ready_at, self._last_frame_at = time.monotonic(), None

    def explain(self, why: str) -> None:
        self._silence = why

    def receive(self, message: Any, camera: int) -> None:
        data = message.data
        if self.settings.freeze_timeout and isinstance(data, bytes) and data == self._last.get(camera):
            self._silence = "the camera repeats one picture exactly; for a simulator, allow repeats"
        elif not self.farewell:
            self._last[camera], self._silence = data, "no frames"
            self.add(camera, _name(camera), message, clock())

    def _is_noiseless(self, topic: str) -> bool:
        return False


def _tell(callback: Callable[[Any], object], news: object) -> None:
    """A caller's mistake must not leave a goal without its answer."""
    try:
        callback(news)
    except Exception:
        log.exception("a callback of the watch failed")


def _name(camera: int) -> str:
    return f"camera_{camera + 1}" if camera else "camera"


def _load(judge: str | Path, settings: JudgeSettings) -> Monitor:
    names = ("device", "precision", "model", "threads", "trust_untested")
    return Monitor.load(judge, **{name: getattr(settings, name) for name in names})


def _estimate(snapshot: Snapshot) -> Estimate:
    return Estimate(**vars(snapshot.estimate), valid=snapshot.fault is ErrorCode.NONE, age=snapshot.age)
