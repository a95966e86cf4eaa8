"""Turns what a user gave as a judge into one: a checkpoint, a model or an endpoint."""

import logging
import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from egotsr_ros.core import ModelError
from egotsr_ros.core.errors import naming_packages
from egotsr_ros.data.signatures import Signatures, stack
from egotsr_ros.judges.base import Model, Profile
from egotsr_ros.judges.card import Card, find_card, is_checkpoint, read_card, stock_card
from egotsr_ros.judges.checkpoint import SIGNATURES, Arrays, read_profiles
from egotsr_ros.judges.migrations.arrays import open_checkpoint
from egotsr_ros.judges.patch_reader import See
from egotsr_ros.judges.runtime import Runtime, is_endpoint

SERVER_VARIABLE = "EGOTSR_ENDPOINT"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Loaded:
    """A judge, with a profile for each of its card's tasks."""

    judge: Model
    card: Card
    profiles: tuple[Profile, ...] = ()
    arrays: Arrays = field(default_factory=dict)
    """Its checkpoint's."""
    folder: Path | None = None

    @property
    def learnt(self) -> Signatures:
        """The signatures of the episodes that it was trained on, or that gave it a ladder."""
        return stack(self.arrays.get(SIGNATURES, ()))

    def profile(self, instruction: str) -> Profile | None:
        """Return the profile of the task with this instruction, whatever its case and spacing."""
        entry = self.card.find(instruction)
        return self.profiles[self.card.entries.index(entry)] if entry else None


@naming_packages()
def load_judge(name: str | Path, runtime: Runtime) -> Loaded:
    """Load `name`, downloading what is not cached. Slow imports wait until the name is known to be good."""
    card, folder = find_card(name), Path(name).expanduser()
    if card.kind == "vlm" and not folder.exists():
        from egotsr_ros.judges.hub import download_description

        if (downloaded := download_description(str(name))) and is_checkpoint(downloaded):
            card, folder = read_card(downloaded), downloaded
        elif downloaded:
            card = stock_card(str(name), downloaded / "config.json")
    if not is_checkpoint(folder):
        return Loaded(*_loader(card)(card, {}, folder, runtime))
    base = _named_server(name, card.base) if card.kind == "endpoint" else card.base
    with open_checkpoint(folder, runtime.device) as (card, arrays):
        judge, card = _loader(card)(replace(card, base=base), arrays, folder, runtime)
        backbone = cache(partial(_backbone, card, arrays, folder))
        profiles = read_profiles(card, arrays, judge, backbone, folder)
        return Loaded(judge, card, profiles, arrays, folder)


def _named_server(checkpoint: str | Path, stored: str) -> str:
    """Return the URL that the user gave for an endpoint's checkpoint. Its own is only its author's word."""
    if not is_endpoint(url := os.environ.get(SERVER_VARIABLE, "").strip()):
        raise ModelError(
            f"{checkpoint} sends your frames and OPENAI_API_KEY to a server, so {SERVER_VARIABLE} must hold "
            f"that server's URL. If you trust the one that it was calibrated with, run: "
            f"export {SERVER_VARIABLE}={shlex.quote(stored)}"
        )
    log.info("%s sends frames to %s", checkpoint, url)
    return url


def _backbone(card: Card, arrays: Arrays, folder: Path) -> See:
    from egotsr_ros.judges.head.load import backbone_weights, open_for_landmarks

    return open_for_landmarks(backbone_weights(card, arrays, folder))


def _loader(card: Card) -> Callable[[Card, Arrays, Path, Runtime], tuple[Model, Card]]:
    """Return the function that gives this kind's judge, and its card with what only loading can tell."""
    if card.kind == "endpoint":
        from egotsr_ros.judges.endpoint.judge import load_endpoint

        return load_endpoint
    if card.kind == "lerobot":
        from egotsr_ros.judges.lerobot.judge import load_lerobot

        return load_lerobot
    if card.kind == "vlm":
        from egotsr_ros.judges.vlm.model import load_vlm_judge

        return load_vlm_judge
    from egotsr_ros.judges.head.load import load_head

    return load_head
