"""Follows one attempt at a task, frame by frame. It is causal, may fall, and holds bounded memory."""

import math
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from statistics import fmean

from egotsr_ros.core import EgotsrError, Encoded, Frame, Progress, State
from egotsr_ros.tracking.alarms import History, Hold, exceeds, state, symptoms
from egotsr_ros.tracking.attempts import Attempts
from egotsr_ros.tracking.config import Overrides, TrackerConfig, read_curve
from egotsr_ros.tracking.evidence import Evidence, Source
from egotsr_ros.tracking.filter import Filter
from egotsr_ros.tracking.remaining import Remaining
from egotsr_ros.tracking.subtasks import Subtasks
from egotsr_ros.tracking.trust import (
    DAMAGED,
    LACKING,
    OTHER_CAMERA,
    REFUSALS,
    UNFAMILIAR,
    Familiarity,
    confidence,
    trust,
)

RESET = "the task was finished, and the next attempt has not begun"


class Tracker:
    """A frame's way is: evidence from a source, the filter, trust, and then the state."""

    _time: float
    _read_at: float
    """The time of the last frame that was read in full."""
    _near: float | None
    """The last reading, unless it is in doubt."""
    _done: bool
    _resetting: bool
    history: History

    def __init__(
        self,
        source: Source,
        config: TrackerConfig,
        subtasks: Sequence[str] = (),
        *,
        ends: Sequence[float] = (),
        watch: Callable[[Frame], float] | None = None,
        goal: float | None = None,
        caveat: str = "",
        untested: str = "",
    ) -> None:
        """`subtasks` name equal shares of the task, or those that `ends` divides it into.

        `watch` returns how long a frame has been still.
        `goal` is a goal image's completion in the whole task, and then counts as completion 1. Every status
        includes the `caveat`. With `untested` nothing counts as finished, and that text says why.
        """
        self.config = self._calibrated = config
        self.evidence: Sequence[Evidence] = ()
        """The last frame's, from each camera."""
        self.source, self._names, self._watch = source, subtasks, watch
        self._goal, self._caveat, self._untested = goal, caveat, untested
        self._ends = ends
        self._restart()

    @property
    def views(self) -> list[Evidence]:
        """The last frame's evidence, from each camera that gave any."""
        return [view for view in self.evidence if not view.problem]

    def update(self, frame: Frame) -> Progress:
        """Return the estimate for `frame`. Its time is in seconds, on any clock."""
        still = self._watch(frame) if self._watch else 0.0
        views = self.source.encode([frame.image, *frame.others])
        return self.follow(frame.time, views, frame.calibrated, still)

    def override(self, overrides: Overrides) -> None:
        """Use these in place of any earlier ones from the next frame on. The attempt goes on."""
        self.config, before = overrides.apply(self._calibrated), self.config
        self.history.config = self.config
        self._done = self._done and self.config.finished_above <= before.finished_above

    def follow(
        self, time: float, frames: Sequence[Encoded], calibrated: bool = True, still: float = 0.0
    ) -> Progress:
        """Do what `update` does, for encoded views, of which the first has been `still` for some seconds."""
        if not math.isfinite(time):
            raise EgotsrError(f"a frame's time must be a number of seconds, not {time}")
        if time < self._time:
            self._restart()
        config, elapsed = self.config, time - self._time
        views = self._read(time, frames, self._near if elapsed <= config.memory else None)
        self._time, self._near, lead = time, None, views[0]
        self.evidence = views
        usable = self.views
        if not usable:
            return self._unsure(0.0, lead.problem, lead.confirming)

        surprised = self._filter.update(time, [v.likelihood for v in usable if v.likelihood is not None])
        reading, certainty = self._filter.estimate()
        certainty = min(certainty * fmean(view.consistency for view in usable), 1.0)
        self._near = None if surprised or certainty < self.source.widen_below else reading
        self._whole = read_curve(config.scale, reading)
        familiarity = self._familiarity.update(elapsed, reading, usable[0].missing)
        finishing, remark = self._finishing(reading, usable)
        most = UNFAMILIAR if remark in REFUSALS else familiarity
        sureness = min(confidence(config, certainty * familiarity, self._whole), most)

        # Other cameras can hold DONE back, but only the calibrated one gives it, or finishes a subtask.
        vouched = calibrated and not lead.problem
        groundless = (self._untested or ("" if vouched else OTHER_CAMERA)) if finishing else ""
        refused = self._refused.update(time, remark in REFUSALS and not self._resetting)
        flaw = None if finishing or self._goal is not None else lead.flaw
        if doubt := trust(config, certainty * familiarity, remark if refused else "", groundless):
            return replace(self._unsure(0.0 if groundless else sureness, doubt), flaw=flaw)

        self.history.add(time, reading, still * vouched)
        now = self._state(time, finishing)
        remark = RESET if self._resetting and now is State.STARTING else remark
        if not vouched or self._familiarity.low:
            self._subtasks.doubt(time)
        self._subtasks.update(time, self._whole, lead.finished_subtasks)
        finished = len(self._names) if self._done and self._goal is None else self._subtasks.finished
        lost = "a camera's view is unlike any that the judge knows" if len(usable) < len(views) else ""
        estimate = Progress(
            time,
            self._completion(self._whole),
            sureness,
            now,
            self._subtasks.index,
            self._names[self._subtasks.index] if self._names else "",
            "; ".join(filter(None, (self._caveat, remark, lost))),
            finished_subtasks=0 if self._untested else finished,
            confirming=vouched and (finishing or lead.confirming) and not self._done,
            remaining=self._remaining.update(time, self._completion(self._whole), now),
            reading=reading,
            still=still,
            flaw=flaw,
        )
        self._follow_cycle(estimate)
        return estimate

    def revise(self, estimates: Sequence[Progress], views: Sequence[Sequence[Evidence]]) -> list[Progress]:
        """Return a whole attempt's estimates with hindsight. `views` are what `views` was after each.

        Completion and the subtasks then rest on later frames too, and `DONE` starts with its first evidence.
        """
        seen = [index for index, frame in enumerate(views) if frame]
        frames = [
            (estimates[i].time, [v.likelihood for v in views[i] if v.likelihood is not None]) for i in seen
        ]
        revised, count = list(estimates), len(self._names)
        for index, reading in reversed(list(zip(seen, Filter.smooth(self.config, frames), strict=True))):
            one, whole = estimates[index], read_curve(self.config.scale, reading)
            confirmed = one.confirming and any(e.state is State.DONE for e in revised[index + 1 : index + 2])
            now, step = (
                State.DONE if confirmed else one.state,
                min(int(self._subtasks.place(whole)), count - 1),
            )
            finished = count if now is State.DONE and self._goal is None else max(step, 0)
            revised[index] = replace(
                one,
                completion=self._completion(whole),
                state=now,
                subtask_index=step,
                subtask=self._names[step] if count else "",
                finished_subtasks=0 if self._untested or now is State.UNSURE else finished,
            )
        return revised

    def _read(self, time: float, frames: Sequence[Encoded], near: float | None) -> list[Evidence]:
        if time - self._read_at < self.source.period:
            return self.source.skim(frames, near)
        self._read_at = time
        return self.source.read(frames, near)

    def _completion(self, whole: float) -> float:
        return min(whole / (self._goal or 1), 1.0)

    def _finishing(self, reading: float, views: Sequence[Evidence]) -> tuple[bool, str]:
        """Return whether this frame shows the end, and what the status should say of that."""
        config = self.config
        if self._goal is None:
            # Once it is DONE a plain yes keeps it so, or an answer near the bar would flicker.
            bar = min(config.finished_above, 0) if self._done else config.finished_above
            finished = min(views[0].finished, fmean(view.finished for view in views))
            ended = finished > bar and reading >= config.done_from
            if ended and views[0].damaged:
                return False, DAMAGED
            # What is new in an unfamiliar scene may be what keeps a yes under its bar.
            leaning = finished > 0 and reading >= config.done_from
            unfamiliar = leaning and self._familiarity.low
            lacking = exceeds(views[0].missing_at_end, config.missing_at_end_above) if ended else unfamiliar
            return ended and not lacking, LACKING if lacking else ""
        where = f"the goal image is at {self._goal:.0%} of the taught task"
        if self._whole - self._goal > 1 - config.done_from:
            return False, f"{where}, and the scene is past it"
        reached = self._whole > max(self._goal - config.gain, self._goal * config.done_from)
        if reached and self._familiarity.low:
            return False, LACKING
        return reached, f"{where}, where DONE rests on completion alone"

    def _state(self, time: float, finishing: bool) -> State:
        self._done = self._finished.update(time, finishing)
        if self._done:
            self.history.started = True
            self.history.pause(time)
            return State.DONE
        return State.STARTING if self._resetting else state(symptoms(self.history), self.config)

    def _follow_cycle(self, estimate: Progress) -> None:
        """From `DONE` until the next attempt is under way, the scene is being reset, which is no alarm."""
        self._attempts.update(estimate)
        if self._resetting and self._attempts.current:
            self._resetting, self.history = False, History(self.config)
            self.history.started = True
        self._resetting = self._resetting or self._done

    def _unsure(self, sureness: float, status: str, confirming: bool = False) -> Progress:
        self._done = self._finished.update(self._time, False)
        self.history.pause(self._time)
        self._subtasks.doubt(self._time)
        completion = self._completion(self._whole)
        return Progress(self._time, completion, sureness, State.UNSURE, status=status, confirming=confirming)

    def _restart(self) -> None:
        """Forget all earlier frames, as when a bag loops and its clock jumps back."""
        config = self.config
        self.source.restart()
        self.history, self._filter, self._familiarity = History(config), Filter(config), Familiarity(config)
        self._attempts, self._resetting = Attempts(config), False
        self._finished, self._refused = Hold(config.hold), Hold(config.hidden)
        self._subtasks = Subtasks(len(self._names), config, self._ends)
        self._remaining = Remaining(config.seconds * (self._goal or 1) if self.source.knows_pace else None)
        self._time = self._read_at = -math.inf
        self._whole, self._near, self._done = 0.0, None, False

    def afresh(self, source: Source) -> "Tracker":
        """Return a tracker like this one for another attempt, which reads `source`."""
        tracker = copy(self)
        tracker.source = source
        tracker._restart()
        return tracker
