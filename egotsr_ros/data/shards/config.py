"""The settings of one sharding run."""

from dataclasses import dataclass

from egotsr_ros.core import EgotsrError

MAX_RATE = 120
MIN_SIDE = 32
MAX_SIDE = 4096


@dataclass(frozen=True)
class ShardConfig:
    """Everything but `workers` decides the bytes of the shards."""

    rate: float = 3.0
    """Frames kept for each second of recording."""
    max_side: int = 448
    """Larger pictures are shrunk until their longer side has this many pixels."""
    validation: float = 0.1
    test: float = 0.1
    seed: int = 0
    workers: int | None = None
    """Episodes decoded at once; by default, one for each core. With 1, no other process starts."""
    shard_megabytes: float = 128.0
    """A shard is closed before its frames pass this size, but an episode is never divided."""

    def __post_init__(self) -> None:
        if not 0 < self.rate <= MAX_RATE:
            raise EgotsrError(f"the rate must be above 0 and at most {MAX_RATE} Hz, not {self.rate:g}")
        if not MIN_SIDE <= self.max_side <= MAX_SIDE:
            raise EgotsrError(f"the longer side must be {MIN_SIDE} to {MAX_SIDE} pixels, not {self.max_side}")
        if not (self.validation >= 0 and self.test >= 0 and self.validation + self.test < 1):
            raise EgotsrError(
                "validation and test are fractions, such as 0.1, that together stay below 1, "
                f"not {self.validation:g} and {self.test:g}"
            )
        if self.workers is not None and self.workers < 1:
            raise EgotsrError(f"there must be at least one worker, not {self.workers}")
        if not 0 < self.shard_megabytes < float("inf"):
            raise EgotsrError(f"a shard's size must be above 0 megabytes, not {self.shard_megabytes:g}")
