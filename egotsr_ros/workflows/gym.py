"""A Gymnasium wrapper that takes an environment's reward from a judge."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium
import numpy as np

from egotsr_ros.core import EgotsrError, Frame, State, Task
from egotsr_ros.core.task import list_tasks
from egotsr_ros.reports.reward import Reward
from egotsr_ros.tracking import Tracker
from egotsr_ros.tracking.evidence import LINGER
from egotsr_ros.workflows.monitor import Monitor

__all__ = ["ProgressReward"]


class ProgressReward(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """The reward is the change in completion, and 1 more for becoming `DONE`. Each reset is a new attempt."""

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        judge: str | Path | Monitor,
        task: str | Task | None = None,
        *,
        camera: Callable[[Any], Any] | None = None,
        fps: float | None = None,
        terminate: bool = False,
    ) -> None:
        """`camera` takes the picture out of an observation; without it, the picture is `env.render()`.

        `fps` is the steps in a second, by default the `render_fps`. With `terminate`, success ends it.
        """
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, _disable_deepcopy=True, judge=judge, task=task, camera=camera, fps=fps, terminate=terminate
        )
        super().__init__(env)
        if camera is None and env.render_mode != "rgb_array":
            raise EgotsrError("make the environment with render_mode='rgb_array', or give `camera`")
        self._fps = env.metadata.get("render_fps", 0) if fps is None else fps
        if not 0 < (self._fps or 0) < math.inf:
            raise EgotsrError("give `fps`, the environment's steps in a second, as a positive number")
        self._monitor = judge if isinstance(judge, Monitor) else Monitor.load(judge)
        self._task, self._camera, self._terminate = _choose(self._monitor, task), camera, terminate
        self._tracker: Tracker | None = None
        self._reward, self._steps = Reward(), 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._tracker, self._reward, self._steps = self._monitor.start(self._task, alone=True), Reward(), 0
        return observation, info | self._judge(observation)[1]

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, own, terminated, truncated, info = self.env.step(action)
        reward, found = self._judge(observation, terminated or truncated)
        terminated = terminated or (self._terminate and self._reward.success)
        return observation, reward, terminated, truncated, info | found | {"env_reward": own}

    def _judge(self, observation: Any, last: bool = False) -> tuple[float, dict[str, Any]]:
        """The `last` picture of an episode is shown for longer, as `DONE` takes a moment to confirm."""
        if self._tracker is None:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        image = np.asarray(self._camera(observation) if self._camera else self.env.render())
        now, self._steps = self._steps / self._fps, self._steps + 1
        *_, one = (self._tracker.update(Frame(now + more, image)) for more in (0.0, *LINGER * last))
        reward = self._reward.update(one.completion if self._tracker.views else None, one.state is State.DONE)
        found = {"completion": one.completion, "confidence": one.confidence, "state": one.state.name}
        return reward, {"progress": found | {"subtask": one.subtask, "success": self._reward.success}}


def _choose(monitor: Monitor, task: str | Task | None) -> Task:
    """Refuse a task that would be `UNSURE` throughout, and so earn nothing in silence."""
    card = monitor.loaded.card
    if task is None:
        if len(monitor.tasks) != 1:
            raise EgotsrError(f"give a task; the judge has {list_tasks(monitor.tasks) or 'none of its own'}")
        return monitor.tasks[0]
    chosen = Task(task) if isinstance(task, str) else task
    if not (card.takes_any_task or card.find(chosen.instruction)):
        raise EgotsrError(card.unknown(chosen.instruction))
    return chosen
