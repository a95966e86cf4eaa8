"""What a recorded attempt's bag says of itself. It is a message, so that it outlives a reindexing."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, FiniteFloat, ValidationError

from egotsr_ros.core import SourceError

MARK_TOPIC = "/egotsr/judged"
"""A `std_msgs/String` that holds a `Mark` as JSON. The last one counts."""


class Mark(BaseModel):
    """A judge's word on an attempt."""

    version: Literal[1] = 1
    attempt_id: str
    instruction: str
    judged: Literal["success", "failure", "unsure"] = "unsure"
    reason: str = "the recording was cut short"
    span: tuple[FiniteFloat, FiniteFloat] | None = None
    """The receive times, in seconds, outside which the bag shows resets."""


def read_mark(texts: Sequence[str], bag: Path) -> Mark | None:
    """Return the last mark, unless the bag has those of several attempts, as a recording of a replay may."""
    try:
        marks = [Mark.model_validate_json(text) for text in texts]
    except ValidationError as error:
        raise SourceError(f"{bag}: {MARK_TOPIC} is damaged, or from a later egotsr_ros") from error
    return marks[-1] if len({mark.attempt_id for mark in marks}) == 1 else None
