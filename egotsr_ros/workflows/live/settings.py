"""How a live judge runs. The launch file imports this, so it may need no library but NumPy."""

import math
from dataclasses import dataclass

from egotsr_ros.core import EgotsrError, Task
from egotsr_ros.judges.runtime import Runtime
from egotsr_ros.tracking import Overrides
from egotsr_ros.tracking.alarms import LONGEST

MAX_MARGIN = 20.0


@dataclass(frozen=True)
class JudgeSettings:
    """The judge node's parameters that mean something without ROS."""

    judge: str = ""
    task: str = ""
    subtasks: tuple[str, ...] = ()
    device: str = "auto"
    precision: str = "auto"
    model: str = ""
    threads: int = 0
    trust_untested: bool = False
    reference: str = ""
    goal_image: str = ""
    references: str = ""
    frame_timeout: float = 2.0
    freeze_timeout: float = 3.0
    max_age: float = 10.0
    unsure_timeout: float = 5.0
    max_rate: float = 0.0
    patience: float = 0.0
    fall: float = 0.0
    done_margin: float = 0.0
    record: str = ""
    record_limit: float = 10.0

    def __post_init__(self) -> None:
        Runtime(self.device, self.precision, threads=self.threads)
        if self.task or self.subtasks:
            Task(self.task or "the checkpoint's task", self.subtasks)
        if self.reference and self.goal_image:
            raise EgotsrError("give reference or goal_image, not both")
        self._require_positive("frame_timeout", "max_age", "unsure_timeout", "record_limit")
        self._check_caps()

    def _require_positive(self, *names: str) -> None:
        for name in names:
            if not 0 < getattr(self, name) < math.inf:
                raise EgotsrError(f"{name} must be above 0, not {getattr(self, name)}")

    def _check_caps(self) -> None:
        for name in ("max_rate", "patience", "freeze_timeout"):
            if not 0 <= getattr(self, name) < math.inf:
                raise EgotsrError(f"{name} must be 0 or more, not {getattr(self, name):g}")
        if self.patience > LONGEST:
            raise EgotsrError(f"patience is at most {LONGEST:g} seconds, not {self.patience:g}: give fewer")
        if not 0 <= self.fall <= 1:
            raise EgotsrError(f"fall is a share of completion from 0 to 1, such as 0.2, not {self.fall:g}")
        if not abs(self.done_margin) <= MAX_MARGIN:
            raise EgotsrError(
                f"done_margin is in log-odds from -{MAX_MARGIN:g} to {MAX_MARGIN:g}, not {self.done_margin:g}"
            )
        if self.max_rate and self.max_rate * self.max_age <= 1:
            raise EgotsrError(
                f"at a max_rate of {self.max_rate:g} Hz, estimates would grow older than max_age "
                f"({self.max_age:g} s): raise one of them"
            )

    @property
    def overrides(self) -> Overrides:
        """The changes to every task's thresholds."""
        return Overrides(self.patience or None, self.fall or None, self.done_margin)

    @property
    def runtime(self) -> Runtime:
        """How to run the models."""
        return Runtime(self.device, self.precision, self.model, self.threads)
