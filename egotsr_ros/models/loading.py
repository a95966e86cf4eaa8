"""Turns what a user gave as a judge into one: a checkpoint, a model or an endpoint."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from egotsr_ros.core import Encoded, Image, Judge, Task
from egotsr_ros.models.card import CARD_FILE, TRAINED_FILE, Card, find_card
from egotsr_ros.models.design import read_trained
from egotsr_ros.models.runtime import Runtime, is_endpoint
from egotsr_ros.tracking import Ladder

if TYPE_CHECKING:
    from egotsr_ros.models.scout import Scout


class Model(Judge, Protocol):
    """A judge that can also write."""

    def explain(self, task: Task, first: Encoded, second: Encoded) -> str:
        """Return the model's own words on where things are in the two frames."""
        ...

    def write_plan(self, instruction: str, image: Image) -> str:
        """Return the model's subtasks for a first frame, unchecked."""
        ...


@dataclass(frozen=True)
class Loaded:
    """A judge. Only one that `teach` made has a card, ladders and perhaps a scout."""

    judge: Model
    card: Card | None = None
    ladders: Sequence[Ladder] = ()
    scout: "Scout | None" = None
    training: dict[str, Any] = field(default_factory=dict)
    """What `train` did and measured."""


def load_judge(name: str | Path, runtime: Runtime) -> Loaded:
    """Load `name`, downloading what is not cached. Slow imports wait until the name is known to be good."""
    if is_endpoint(name):
        from egotsr_ros.models.endpoint import Endpoint
        from egotsr_ros.models.remote import RemoteJudge

        return Loaded(RemoteJudge(Endpoint(str(name), runtime.model)))
    find_card(name)
    folder = Path(name).expanduser()
    if not folder.exists():
        folder = _from_hub(str(name)) or folder
    if (folder / CARD_FILE).exists():
        from egotsr_ros.models.checkpoint import load_checkpoint

        return load_checkpoint(folder, runtime)
    training = read_trained(folder)[1] if (folder / TRAINED_FILE).exists() else None
    from egotsr_ros.models.trained import load_untaught, load_vlm

    if training is None:
        return Loaded(load_untaught(str(folder), runtime))
    return Loaded(load_vlm(folder, runtime).judge(), training=training)


def _from_hub(name: str) -> Path | None:
    """Return the cached copy of a checkpoint on the Hub. If it is none, loading it as a model says more."""
    from huggingface_hub import snapshot_download

    from egotsr_ros.models.base import fetching

    with suppress(Exception), fetching(name):
        folder = Path(snapshot_download(name, allow_patterns=["judge.*", "trained.*", "model/*"]))
        if (folder / CARD_FILE).exists() or (folder / TRAINED_FILE).exists():
            return folder
    return None
