"""A checkpoint's `judge.json`: all that can be known about a judge without loading torch."""

import json
from dataclasses import asdict, dataclass, field, replace
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from egotsr_ros.core import EgotsrError, ModelError, Task
from egotsr_ros.core.task import Stages, list_tasks, task_key
from egotsr_ros.core.validation import first_problem
from egotsr_ros.core.wording import meaning
from egotsr_ros.judges.migrations.cards import FORMAT_VERSION, Fields, read_stored, step_card, stored_path
from egotsr_ros.judges.prompt import STYLES
from egotsr_ros.judges.runtime import is_endpoint
from egotsr_ros.tracking import TrackerConfig

CARD_FILE, WEIGHTS_FILE = "judge.json", "judge.safetensors"
WHOLE_MODEL = "model"
"""The subfolder for a model that was trained without adapters, as transformers saves it."""
VLM_BASE = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
HEAD_BASE, HEAD_REVISION = "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
TOPREWARD = "topreward"
"""Stands for LeRobot's TOPReward, which has no weights of its own."""
REWARD_MODELS = ("robometer", TOPREWARD, "sarm")
"""The values of `type`, in a `config.json` of LeRobot's, that can be judges."""
VISIONS = ("stock", "patches")
RESTORE = "Mend it, or copy the checkpoint again"


@dataclass(frozen=True)
class BackboneShape:
    """The size of picture that a backbone sees, in pixels, and how many of the base model's layers it has."""

    width: int = 224
    height: int = 168
    layers: int = 4


@dataclass(frozen=True)
class Design:
    """How a vision-language model sees, and how it is asked."""

    prompt: str = "paper"
    vision: str = "stock"
    side: int = 0
    """Pixels; 0 is the usual size for the model's family."""
    tuned: bool = False
    """Whether the checkpoint holds weights: adapters or, with a `lora_rank` of 0, the whole model."""
    lora_rank: int = 0
    lora_scale: int = 2
    reasons: bool = False
    """Whether its last stage was `cot` alone, so that it has to reason before it answers."""

    def __post_init__(self) -> None:
        if self.prompt not in STYLES or self.vision not in VISIONS:
            raise ValueError(
                f"the prompt is one of {', '.join(STYLES)}, and vision one of {', '.join(VISIONS)}"
            )


@dataclass(frozen=True)
class Served:
    """Which model is asked: one of an endpoint's, or the one that TOPReward prompts."""

    model: str = ""


ARCHITECTURES: dict[str, type[BackboneShape | Design | Served]] = {
    "head": BackboneShape,
    "linear head": BackboneShape,
    "vlm": Design,
    "endpoint": Served,
    "lerobot": Served,
}


@dataclass(frozen=True)
class TaskEntry:
    """A task that the judge was calibrated on."""

    task: Task
    config: TrackerConfig
    rungs: tuple[tuple[float, ...], ...] = ()
    """The completions of each camera's ladder. A head has none."""
    aliases: tuple[str, ...] = ()
    """Other wordings of the instruction."""
    tested: bool = field(kw_only=True)
    """Whether episodes that the judge did not learn from have tested its `DONE`."""
    stages: Stages | None = field(default=None, kw_only=True)
    """Its subtasks, if `task` has none. No prompt holds them."""

    @property
    def subtasks(self) -> tuple[str, ...]:
        """Those that were annotated or found."""
        return self.stages.names if self.stages else self.task.subtasks


@dataclass(frozen=True)
class Card:
    """Describes any judge. A stock model or an endpoint that was never calibrated has no tasks."""

    kind: str
    base: str
    """A model's name or folder, or an endpoint's URL."""
    architecture: Any
    """Of the type in `ARCHITECTURES`."""
    revision: str = ""
    """The base model's commit on the Hugging Face Hub, if it came from there."""
    entries: tuple[TaskEntry, ...] = ()
    camera: str = ""
    extra_cameras: tuple[str, ...] = ()
    training: dict[str, Any] = field(default_factory=dict)
    calibration: dict[str, Any] = field(default_factory=dict)
    """With `training`, what the commands did and measured. Loading a judge does not depend on them."""

    @property
    def tasks(self) -> tuple[Task, ...]:
        """The tasks that it was calibrated on."""
        return tuple(entry.task for entry in self.entries)

    @property
    def takes_any_task(self) -> bool:
        """Whether it reads the instruction, and so can follow one that is not among its `tasks`."""
        return not isinstance(self.architecture, BackboneShape)

    @property
    def has_patches(self) -> bool:
        """Whether its own patches show its landmarks. Any other judge needs a `PatchReader`."""
        return not self.takes_any_task or not self.needs_backbone

    @property
    def needs_backbone(self) -> bool:
        """Whether it runs a head's backbone, as the judge or for its landmarks."""
        return not (self.kind == "vlm" and self.architecture.vision == "patches")

    def find(self, instruction: str) -> TaskEntry | None:
        """Return the task with this instruction or alias, or else the only one that surely means the same."""
        for key in (task_key, meaning):
            found = [
                e for e in self.entries if key(instruction) in map(key, (e.task.instruction, *e.aliases))
            ]
            if len(found) == 1:
                return found[0]
        return None

    def wording(self, instruction: str) -> str:
        """Return the taught instruction that this one means, or else this one."""
        entry = self.find(instruction)
        return entry.task.instruction if entry else instruction

    def unknown(self, instruction: str) -> str:
        """Say which tasks it knows, and how to have it follow `instruction` as one of them."""
        known = {meaning(task.instruction): task.instruction for task in self.tasks}
        nearest = known[get_close_matches(meaning(instruction), known, 1, cutoff=0)[0]]
        return (
            f"this judge was taught {list_tasks(self.tasks)}. If this means {nearest!r}, the nearest, "
            "add the wording with `egotsr alias`"
        )

    def subtasks(self, instruction: str) -> tuple[str, ...]:
        """Return the subtasks of the task with this instruction, if it has any."""
        entry = self.find(instruction)
        return entry.subtasks if entry else ()


def dump_card(card: Card) -> bytes:
    """Return the card's file. Of each task's thresholds, it holds those that differ from the defaults."""
    fields, usual = {"version": FORMAT_VERSION, **asdict(card)}, vars(TrackerConfig())
    for entry in fields["entries"]:
        entry["config"] = {name: value for name, value in entry["config"].items() if value != usual[name]}
    return (json.dumps(fields, indent=1, ensure_ascii=False) + "\n").encode()


def write_card(folder: Path, card: Card) -> None:
    """Write `card` into a checkpoint folder whose arrays have today's format."""
    (folder / CARD_FILE).write_bytes(dump_card(card))


def is_checkpoint(folder: Path) -> bool:
    """Return whether `folder` has a card."""
    return stored_path(folder / CARD_FILE).exists()


def read_card(folder: Path) -> Card:
    """Read a checkpoint's card, or say why `folder` is no checkpoint."""
    makers, path = "`egotsr teach`, `train` or `calibrate` makes one", stored_path(folder / CARD_FILE)
    if not folder.is_dir():
        raise ModelError(f"there is no checkpoint folder {folder}: {makers}")
    for needed in (path, path.with_suffix(".safetensors")):
        if not needed.is_file():
            raise ModelError(f"{folder} is not a checkpoint: it has no {needed.name}. {makers}")
    try:
        fields, steps = read_stored(path)
        for number in steps:
            fields = step_card(number, fields)
        return parse_card(fields)
    except ModelError:
        raise
    except ValidationError as error:
        raise ModelError(f"{path} is damaged: {first_problem(error)}. {RESTORE}") from error
    except (ValueError, KeyError, TypeError, AttributeError, EgotsrError) as error:
        raise ModelError(f"{path} is damaged: {type(error).__name__}: {error}. {RESTORE}") from error


def parse_card(fields: Fields) -> Card:
    """Return the card that has these fields, in today's format."""
    card: Card = _typed(Card, fields)
    card = replace(card, architecture=_typed(ARCHITECTURES[card.kind], {**card.architecture}))
    if not (card.takes_any_task or card.entries):
        raise ValueError("it names no task")
    if (card.kind == "endpoint") != is_endpoint(card.base):
        raise ValueError("an endpoint's base is its URL, and no other kind's is one")
    return card


def find_card(judge: str | Path) -> Card:
    """Describe what a user gave as a judge. A name on the Hub counts as a stock model until it is loaded."""
    if is_endpoint(judge):
        return Card("endpoint", str(judge), Served())
    folder = Path(judge).expanduser()
    if folder.exists():
        stock = (folder / "config.json").exists() and not is_checkpoint(folder)
    elif str(judge) == TOPREWARD:
        return Card("lerobot", TOPREWARD, Served())
    else:
        # A clone of LeRobot in the working directory must not hide the models that it publishes.
        stock = str(judge).count("/") == 1 and (
            str(judge).startswith("lerobot/") or not folder.parent.is_dir()
        )
    return stock_card(str(judge), folder / "config.json") if stock else read_card(folder)


def stock_card(model: str, config: Path) -> Card:
    """Describe a model that is no checkpoint, by its `config.json` if that is at hand."""
    try:
        fields = json.loads(config.read_bytes())
        kind = None if "model_type" in fields else fields.get("type")
    except (OSError, ValueError, TypeError, AttributeError):  # Loading it says more.
        kind = None
    if kind is None:
        return Card("vlm", full_name(model), Design())
    if kind not in REWARD_MODELS:
        raise ModelError(
            f"{model} is a LeRobot model of type {kind!r}: only {', '.join(REWARD_MODELS)} can be judges"
        )
    return Card("lerobot", full_name(model), Served())


def full_name(model: str) -> str:
    """Return a model's name, or its folder's whole path, as a card should record it."""
    folder = Path(model).expanduser()
    return str(folder.resolve()) if folder.is_dir() else model


def _typed(shape: type, fields: Fields) -> Any:
    """Only from JSON does pydantic's strict mode take a list for a tuple, and a mapping for a dataclass."""
    return _adapter(shape).validate_json(json.dumps(fields), strict=True)


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    """pydantic takes no `config` for a bare dataclass, so it gets a union."""
    return TypeAdapter(shape | None, config=ConfigDict(extra="forbid"))
