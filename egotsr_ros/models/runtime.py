"""Where and how a judge runs. It needs no torch, so that bad settings are refused at once."""

import logging
import re
from dataclasses import dataclass
from functools import cache

from egotsr_ros.core import EgotsrError

PRECISIONS = ("auto", "fp32", "bf16", "fp16", "4bit")


@dataclass(frozen=True)
class Runtime:
    """The settings that every command and node shares."""

    device: str = "auto"
    precision: str = "auto"
    model: str = ""
    """Which of an endpoint's models to ask."""

    def __post_init__(self) -> None:
        if self.precision not in PRECISIONS:
            raise EgotsrError(f"precision must be one of {', '.join(PRECISIONS)}, not {self.precision!r}")


@cache
def warn_unused(option: str) -> None:
    """Say, once, that an option which earlier releases needed is accepted and ignored."""
    logging.getLogger(__name__).warning(
        "%s no longer matters: a head judge has no language model or scout", option
    )


def is_endpoint(name: object) -> bool:
    """Tell a server's URL from a folder or a model's name. One that may hold a secret is refused."""
    if not str(name).lower().startswith(("http://", "https://")):
        return False
    if not re.fullmatch(r"\w+://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[^@?#\s]*)?", str(name)):
        raise EgotsrError(
            "an endpoint's URL is like http://localhost:8000/v1, with no user, password or query: "
            "its key goes in OPENAI_API_KEY"
        )
    return True
