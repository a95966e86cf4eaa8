"""`lerobot-rollout --strategy.type=egotsr`: LeRobot's episodic recording, ended and marked by a judge.

Every LeRobot command imports this, so egotsr_ros is imported only once the strategy is chosen.
"""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from lerobot.rollout import EpisodicStrategy, EpisodicStrategyConfig, RolloutStrategyConfig

log = logging.getLogger(__name__)


@RolloutStrategyConfig.register_subclass("egotsr")
@dataclass
class JudgedConfig(EpisodicStrategyConfig):
    # A checkpoint folder, a model's name or folder, topreward, or an endpoint's URL.
    judge: str = ""
    # Without one: the camera that the judge was taught, or the robot's only one.
    camera: str = ""
    # Seconds without progress that end an episode; 0 is never. Without it, the judge's calibration says.
    stall_timeout: float | None = None
    # Take the judge's word on a task that it was never tested on.
    trust_untested: bool = False
    # For a simulator, whose still picture repeats exactly as a frozen camera's does.
    allow_repeats: bool = False
    device: str = "auto"
    # The model that an endpoint or topreward asks.
    model: str = ""

    def __post_init__(self) -> None:
        """Load the judge now, before any robot is connected or any dataset made."""
        from egotsr_ros.workflows.rollouts import Referee

        with _refusing():
            self.referee = Referee(
                self.judge,
                self.stall_timeout,
                self.allow_repeats,
                device=self.device,
                model=self.model,
                trust_untested=self.trust_untested,
            )

    def extra_dataset_features(self) -> dict[str, dict[str, Any]]:
        from egotsr_ros.data.sources.lerobot.judged import FEATURES

        return {name: {"dtype": kind, "shape": (1,), "names": None} for name, kind in FEATURES.items()}


class Judged(EpisodicStrategy):
    """Resets, keys and saving are those of the episodic strategy."""

    config: JudgedConfig

    def setup(self, ctx: Any) -> None:
        features = ctx.data.dataset_features
        cameras = [name for name, one in features.items() if one["dtype"] in ("video", "image")]
        with _refusing():
            self.config.referee.prepare(ctx.runtime.cfg.dataset.single_task, cameras, self.config.camera)
        super().setup(ctx)

    def _policy_loop(
        self, *, events: dict[str, bool], control_time_s: float, dataset: Any, **rest: Any
    ) -> None:
        def end() -> None:
            events["exit_early"] = True

        with self.config.referee.episode(dataset.add_frame, end, control_time_s) as episode:
            super()._policy_loop(events=events, control_time_s=control_time_s, dataset=episode, **rest)
        if episode.ended:  # If the loop ran out of time first, the flag would cut the reset short.
            events["exit_early"] = False
        log.info("Episode %d is judged %s: %s", dataset.num_episodes, episode.judged, episode.reason)


@contextmanager
def _refusing() -> Iterator[None]:
    from egotsr_ros.core import EgotsrError

    try:
        yield
    except EgotsrError as error:
        print(f"egotsr: {error}", file=sys.stderr)
        raise SystemExit(2) from error
