"""A trained checkpoint's `trained.json`, which is read without torch."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from egotsr_ros.core import ModelError
from egotsr_ros.models.card import TRAINED_FILE
from egotsr_ros.models.prompt import STYLES

TRAINED_VERSION = 1
VISIONS = ("stock", "patches")


@dataclass(frozen=True)
class Design:
    """How a trained model sees, and how it is asked."""

    base: str
    prompt: str = "paper"
    vision: str = "stock"
    side: int = 256
    lora_rank: int = 0
    """0 when all weights were trained."""
    lora_scale: int = 2
    reasons: bool = False
    """Whether its last stage was `cot` alone, so that it has to reason before it answers."""


def read_trained(folder: Path) -> tuple[Design, dict[str, Any]]:
    """Return a trained checkpoint's design, and what `train` did and measured."""
    try:
        fields = json.loads((folder / TRAINED_FILE).read_bytes())
        if fields["version"] > TRAINED_VERSION:
            raise ModelError(
                f"{folder} has format version {fields['version']}, and this release reads up to "
                f"{TRAINED_VERSION}: upgrade egotsr_ros"
            )
        design = Design(**fields["design"])
        if design.prompt not in STYLES or design.vision not in VISIONS:
            raise ValueError("it names an unknown prompt or vision")
        return design, dict(fields["training"])
    except (ValueError, KeyError, TypeError) as error:
        raise ModelError(f"{folder / TRAINED_FILE} is damaged: {type(error).__name__}: {error}") from error
