"""Where and how a judge runs. It needs no torch, so that bad settings are refused at once."""

import re
from dataclasses import dataclass

from egotsr_ros.core import EgotsrError

PRECISIONS = ("auto", "fp32", "bf16", "fp16", "4bit")


@dataclass(frozen=True)
class Runtime:
    """The settings that every command and node shares."""

    device: str = "auto"
    precision: str = "auto"
    model: str = ""
    """Which of an endpoint's models to ask."""
    scout: bool = True

    def __post_init__(self) -> None:
        if self.precision not in PRECISIONS:
            raise EgotsrError(f"precision must be one of {', '.join(PRECISIONS)}, not {self.precision!r}")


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
