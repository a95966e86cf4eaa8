"""Gives the current progress, and marks it invalid when the estimate is too old."""

import math
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from egotsr_ros import core
from egotsr_ros.core import EgotsrError, State
from egotsr_ros.data.encodings import BitDepth
from egotsr_ros.workflows.live.attempt import Attempt, Result, describe_failure
from egotsr_ros.workflows.live.clocks import Delays
from egotsr_ros.workflows.live.codes import ErrorCode
from egotsr_ros.workflows.live.freezes import Repeats
from egotsr_ros.workflows.live.settings import JudgeSettings
from egotsr_ros.workflows.live.views import Arrival, Moments
from egotsr_ros.workflows.live.worker import Worker

OVERDUE_SECONDS, OVERDUE_SHARE = 2.0, 0.25
"""No estimate is overdue before these seconds, or before this share of `max_age`."""
BRIEF_SECONDS = 1.0
"""A reference that has been read before is ready within this."""
ALARMS = (State.STALLED, State.REGRESSING)

Obstacle = tuple[ErrorCode, State, str]


@dataclass(frozen=True, eq=False)
class Assignment:
    """A task under the caller's name for it. Without an attempt it is no task, or was refused."""

    task_id: str = ""
    instruction: str = ""
    attempt: Attempt | None = None
    refusal: str = ""


@dataclass(frozen=True)
class Snapshot:
    """The state of an assignment at one moment."""

    assignment: Assignment
    estimate: core.Progress
    fault: ErrorCode
    """`NONE` when the estimate is valid."""
    result: Result | None = None
    age: float = 0.0
    missing: Mapping[str, str] = field(default_factory=dict)
    """By topic, why a camera adds nothing."""

    def fields(self) -> dict[str, Any]:
        """Return it as `progress` carries it, but for the header."""
        assignment, estimate = self.assignment, self.estimate
        count = len(assignment.attempt.task.subtasks) if assignment.attempt else 0
        return {
            "task_id": assignment.task_id,
            "instruction": assignment.instruction,
            "valid": self.fault is ErrorCode.NONE,
            "age": float(self.age),
            "completion": float(estimate.completion),
            "confidence": float(estimate.confidence),
            "state": int(estimate.state),
            # A reference's own subtasks are unknown to goals, so none is named.
            "subtask_index": int(estimate.subtask_index) if count else -1,
            "subtask_count": count,
            "subtask": estimate.subtask if count else "",
            "status": estimate.status,
        }


class Watchdog(ABC):
    """Passes the cameras' frames to the worker, and knows whether both are keeping up."""

    def __init__(self, settings: JudgeSettings, worker: Worker) -> None:
        self.settings = settings
        self._worker = worker
        self._moments = Moments(settings.frame_timeout)
        self._delays: dict[str, Delays] = defaultdict(Delays)
        self._repeats: dict[str, Repeats] = defaultdict(Repeats)
        self._bits: dict[str, BitDepth] = defaultdict(BitDepth)
        self.farewell = ""
        """Why the judge is leaving. From then on nothing is valid."""
        self.frames = 0
        self.on_picture: Callable[[float, str, Any], None] = lambda *_: None
        """Is given each new frame's `clock`, topic and message."""
        self._ready_at: float | None = None
        self._last_frame_at: float | None = None
        self._streaming_since = 0.0
        self._silence = "no frames"

    @property
    @abstractmethod
    def topics(self) -> list[str]:
        """The names of the cameras from which frames are expected."""

    @abstractmethod
    def clock(self) -> float:
        """Return the seconds that stamps, records and bags go by."""

    @abstractmethod
    def _is_noiseless(self, topic: str) -> bool:
        """Whether it shows a simulation or a recording, in which a still scene can repeat exactly."""

    def _is_simulated(self) -> bool:
        return False

    @property
    def watching(self) -> bool:
        """Whether it has begun to look for cameras."""
        return self._ready_at is not None

    def retune(self, settings: JudgeSettings) -> None:
        """Go on with other time limits."""
        self.settings, self._moments.frame_timeout = settings, settings.frame_timeout

    def expects_estimate(self, attempt: Attempt) -> bool:
        """Return whether the judge has loaded, and the attempt is not held up by its reference."""
        held_up = attempt.unprepared and time.monotonic() - attempt.since > BRIEF_SECONDS
        return self._ready_at is not None and not held_up

    def add(self, camera: int, topic: str, message: Any, stamp: float) -> Arrival | None:
        """Take a camera's undecoded message, and return its arrival unless it is the last one again."""
        now = time.monotonic()
        repeats = self._repeats[topic]
        changed = repeats.add(message, stamp, now)
        if changed is None:
            return None
        if (changed < now or not repeats.has_changed) and self._is_noiseless(topic):
            changed = None
        if self._is_silent():
            self._streaming_since = now
        self._last_frame_at = now
        self.frames += 1
        clock = self.clock()
        self.on_picture(clock, topic, message)
        delay = self._delays[topic].measure(stamp, clock)
        arrival = Arrival(
            camera, topic, message, stamp, now, delay, changed, repeats.has_changed, self._bits[topic], clock
        )
        if moment := self._moments.add(arrival):
            self._worker.offer(moment)
        return arrival

    def snapshot(self, assignment: Assignment) -> Snapshot:
        """Return the last estimate if it still holds, and otherwise what is in the way."""
        result = assignment.attempt.result if assignment.attempt else None
        age = self._age(result.arrival) if result else 0.0
        estimate = result.estimate if result and _is_number(result.estimate) else None
        estimate = estimate or core.Progress(0.0, 0.0, 0.0, State.UNSURE)
        fault = ErrorCode.UNSURE if estimate.state is State.UNSURE else ErrorCode.NONE
        if assignment.attempt and assignment.attempt.between and estimate.state in ALARMS:
            estimate = replace(estimate, state=State.STARTING, status="the next attempt has not begun")
        missing = self._missing(result)
        if obstacle := self._obstacle(assignment, result, age):
            fault, state, status = obstacle
            estimate = replace(estimate, confidence=0.0, state=state, status=status)
        elif missing:
            estimate = replace(estimate, status="; ".join(filter(None, [estimate.status, *missing.values()])))
        return Snapshot(assignment, estimate, fault, result, age, missing)

    def now(self) -> float:
        """Return seconds for time limits: simulated under `use_sim_time`, else on a clock that none sets."""
        return self.clock() if self._is_simulated() else time.monotonic()

    def _obstacle(self, assignment: Assignment, result: Result | None, age: float) -> Obstacle | None:
        attempt = assignment.attempt
        if self.farewell:
            return ErrorCode.JUDGE_FAILED, State.UNSURE, self.farewell
        if assignment.refusal:
            return ErrorCode.UNKNOWN_TASK, State.UNSURE, assignment.refusal
        if attempt is None:
            return ErrorCode.UNKNOWN_TASK, State.IDLE, "no task"
        if isinstance(attempt.failure, EgotsrError):
            return ErrorCode.UNKNOWN_TASK, State.UNSURE, f"cannot use {attempt.reference}: {attempt.failure}"
        if attempt.failure:
            return ErrorCode.JUDGE_FAILED, State.UNSURE, describe_failure(attempt.failure)
        if self._ready_at is None:
            launched = self.settings.reference or self.settings.goal_image
            status = "loading the judge and preparing its reference" if launched else "loading the judge"
            return ErrorCode.NOT_READY, State.STARTING, status
        if self._awaits_first_frame():
            return ErrorCode.NOT_READY, State.STARTING, "waiting for the camera"
        if self._is_silent():
            return ErrorCode.CAMERA_LOST, State.LOST, self._silence
        return self._judging_obstacle(attempt, result, age)

    def _judging_obstacle(self, attempt: Attempt, result: Result | None, age: float) -> Obstacle | None:
        max_age = self.settings.max_age
        if attempt.unprepared:
            return ErrorCode.NOT_READY, State.STARTING, f"preparing {attempt.reference}"
        if result is None or result.arrival.received < self._streaming_since:
            if time.monotonic() - max(attempt.since, self._streaming_since) > max_age:
                return ErrorCode.JUDGE_FAILED, State.UNSURE, f"no answer within max_age ({max_age:g} s)"
            return ErrorCode.NOT_READY, State.STARTING, "judging the first frame"
        if result.problem:
            fault = ErrorCode.UNSURE if result.image is None else ErrorCode.JUDGE_FAILED
            return fault, State.UNSURE, result.problem
        if not _is_number(result.estimate):
            return ErrorCode.JUDGE_FAILED, State.UNSURE, "the judge's answer is not a number"
        if age > max_age:
            cause = "the judge is slow, or the camera's frames or clock are behind"
            status = f"the last judged frame is older than max_age ({max_age:g} s): {cause}"
            return ErrorCode.JUDGE_FAILED, State.UNSURE, status
        if attempt.is_overdue(max(OVERDUE_SECONDS, OVERDUE_SHARE * max_age)):
            # Goals and checks wait for it, up to max_age.
            return ErrorCode.NOT_READY, State.UNSURE, "the judge's next answer is overdue"
        return None

    def _silent_topics(self) -> list[str]:
        live = {view.topic for view in self._moments.live(time.monotonic())}
        return [topic for topic in self.topics if topic not in live]

    def _missing(self, result: Result | None) -> dict[str, str]:
        in_step = {view.topic for view in self._moments.in_step(time.monotonic())}
        behind = {topic: f"{topic} is behind" for topic in self.topics if topic not in in_step}
        silent = {topic: f"no frames on {topic}" for topic in self._silent_topics()}
        return {**(result.unusable if result else {}), **behind, **silent}

    def _awaits_first_frame(self) -> bool:
        assert self._ready_at is not None
        waited = time.monotonic() - self._ready_at
        return self._last_frame_at is None and waited < self.settings.frame_timeout

    def _is_silent(self) -> bool:
        last = self._last_frame_at
        return last is None or time.monotonic() - last > self.settings.frame_timeout

    def _age(self, arrival: Arrival) -> float:
        simulated = self._is_simulated() and arrival.delay is not None
        if simulated and (age := self.clock() - arrival.stamp) >= 0:
            return age
        return time.monotonic() - arrival.taken


def _is_number(estimate: core.Progress | None) -> bool:
    return estimate is not None and math.isfinite(estimate.completion + estimate.confidence)
