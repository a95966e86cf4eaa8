"""Ends and marks the episodes that LeRobot records. It needs no LeRobot: the plugin hands it the rows."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from egotsr_ros.core import EgotsrError, Task
from egotsr_ros.data.sources.lerobot.judged import JUDGED, PROGRESS, SUCCESS
from egotsr_ros.data.sources.tables import Row
from egotsr_ros.tracking.alarms import LONGEST
from egotsr_ros.workflows.cycles import Record
from egotsr_ros.workflows.live.goals import GoalLimits
from egotsr_ros.workflows.monitor import Monitor
from egotsr_ros.workflows.watch import PERIOD, Call, ErrorCode, Watch

RATE = 6.0
"""The most frames that are judged in a second. The policy needs the rest of the computer."""
PATIENCE = 30.0
"""The seconds that a policy may take over one step, or a judge over one frame."""
ENDINGS = (ErrorCode.NONE, ErrorCode.STALLED)
log = logging.getLogger(__name__)


class JudgedEpisode:
    """Stands for the dataset in the control loop. It holds one row back, since the last gets the mark."""

    def __init__(
        self,
        watch: Watch,
        call: Call,
        cameras: Sequence[str],
        add: Callable[[Row], None],
        end: Callable[[], None],
    ) -> None:
        self._watch, self._call, self._cameras, self._add, self._end = watch, call, cameras, add, end
        self._held: Row | None = None
        self._completion = 0.0
        self.ended = False
        """Whether the judge has ended it."""
        self.judged, self.reason = "unsure", ""

    def add_frame(self, row: Row) -> None:
        """Take a row, without waiting for the judge. A judge in doubt or in trouble ends nothing."""
        self._watch.show(*(row[name] for name in self._cameras))
        self._pass_on("")
        now, answer = self._watch.progress, self._call.answer
        if now.valid:  # A NaN for the others would spread into the dataset's statistics.
            self._completion = now.completion
        self._held = row | {PROGRESS: np.array([self._completion], np.float32)}
        if answer is not None and answer.error in ENDINGS:
            self.ended = True
            self._end()

    def finish(self, records: Sequence[Record]) -> None:
        """Write the last row, with the outcome of the last attempt that was seen."""
        answer = self._call.answer
        assert answer is not None
        self.reason = answer.message
        if records and (answer.finished or records[-1].outcome != "success"):
            self.judged, self.reason = records[-1].outcome, records[-1].reason
        self._pass_on(self.judged)

    def _pass_on(self, judged: str) -> None:
        if self._held is not None:
            self._add(self._held | {JUDGED: judged, SUCCESS: np.array([judged == "success"])})


class Referee:
    """One judge for a session of rollouts."""

    def __init__(self, judge: str, stall_timeout: float | None, allow_repeats: bool, **runtime: Any) -> None:
        """Load the judge. `runtime` has keywords of `Monitor.load`."""
        if not judge:
            raise EgotsrError("give --strategy.judge, such as a folder made by `egotsr teach`")
        GoalLimits(stall_timeout=stall_timeout or 0)
        self._monitor, self._stall_timeout = Monitor.load(judge, **runtime), stall_timeout
        self._settings: dict[str, Any] = runtime | {"allow_repeats": allow_repeats, "max_rate": RATE}
        self._settings |= {"frame_timeout": PATIENCE, "max_age": PATIENCE, "unsure_timeout": LONGEST}
        self._task = ""
        self._cameras: list[str] = []

    def prepare(self, task: str, cameras: Sequence[str], named: str = "") -> None:
        """Choose among the robot's `cameras`, and refuse a task that the judge cannot follow."""
        card = self._monitor.loaded.card
        found = [one for one in cameras if (named or card.camera) in (one, one.rpartition(".")[2])]
        if len(found := found or ([] if named else list(cameras))) != 1:
            raise EgotsrError(
                f"choose the judge's camera with --strategy.camera: {', '.join(cameras) or 'none'}"
            )
        self._cameras = found + [one for one in card.extra_cameras if one in cameras and one not in found]
        with Watch(self._monitor, task, **self._settings) as watch:
            self._task = watch.require_task()
        profile = self._monitor.loaded.profile(self._task)
        if self._stall_timeout is None and profile:
            self._stall_timeout = min(max(profile.config.patience, profile.config.start_patience), LONGEST)
        if not self._monitor.tested(Task(self._task)):
            log.warning(
                "this judge was never tested on the task, so it marks every episode unsure: run "
                "`egotsr calibrate`, or give --strategy.trust_untested=true"
            )

    @contextmanager
    def episode(
        self, add: Callable[[Row], None], end: Callable[[], None], seconds: float
    ) -> Iterator[JudgedEpisode]:
        """Follow an episode of at most these `seconds`. Its rows go to `add`, and `end` stops its loop."""
        records: list[Record] = []
        watch = Watch(self._monitor, self._task, on_attempt=records.append, **self._settings)
        call = watch.monitor(timeout=seconds, stall_timeout=self._stall_timeout)
        episode = JudgedEpisode(watch, call, self._cameras, add, end)
        try:
            yield episode
            with suppress(TimeoutError):  # The goal's time runs out a moment after the loop's.
                call.wait(3 * PERIOD)
        finally:
            watch.close("the episode was ended by hand")
            episode.finish(records)
