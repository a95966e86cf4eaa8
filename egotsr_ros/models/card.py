"""A checkpoint's `judge.json`: all that can be known about a judge without loading torch."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from egotsr_ros.core import EgotsrError, ModelError, Task
from egotsr_ros.core.task import task_key
from egotsr_ros.models.prompt import STYLES
from egotsr_ros.models.runtime import is_endpoint
from egotsr_ros.tracking import Calibration

CARD_FILE = "judge.json"
WEIGHTS_FILE = "judge.safetensors"
TRAINED_FILE = "trained.json"
FORMAT_VERSION = 2
DEFAULT_BASE = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"


@dataclass(frozen=True)
class Architecture:
    """How a taught judge differs from its base model."""

    base: str = DEFAULT_BASE
    prompt: str = "compact"
    width: int = 256
    height: int = 192
    vision_layers: int = 3
    grid_rows: int = 3
    grid_columns: int = 4
    lora_rank: int = 8
    lora_alpha: int = 16
    lora_modules: tuple[str, ...] = ("q_proj", "k_proj", "v_proj", "o_proj", "down_proj")
    connector: str = "spotting"
    """Or `linear`, as in every checkpoint of version 1."""


@dataclass(frozen=True)
class ScoutShape:
    """The part of DINOv2 that a scout reads."""

    base: str = "facebook/dinov2-small"
    width: int = 196
    height: int = 140
    layers: int = 2


@dataclass(frozen=True)
class Lesson:
    """One taught task."""

    task: Task
    rungs: tuple[float, ...]
    calibration: Calibration


@dataclass(frozen=True)
class Card:
    """A taught judge's description."""

    architecture: Architecture
    camera: str
    lessons: tuple[Lesson, ...]
    training: dict[str, Any] = field(default_factory=dict)
    """What `teach` did and measured. Loading a judge does not depend on it."""
    extra_cameras: tuple[str, ...] = ()
    scout: ScoutShape | None = None

    @property
    def tasks(self) -> tuple[Task, ...]:
        """The taught tasks."""
        return tuple(lesson.task for lesson in self.lessons)

    def find(self, instruction: str) -> int | None:
        """Return the index of the lesson with this instruction, whatever its case and spacing."""
        keys = [task_key(task.instruction) for task in self.tasks]
        return keys.index(task_key(instruction)) if task_key(instruction) in keys else None


def write_card(folder: Path, card: Card) -> None:
    """Write `card` into a checkpoint folder."""
    text = json.dumps({"version": FORMAT_VERSION, **asdict(card)}, indent=2, ensure_ascii=False)
    (folder / CARD_FILE).write_text(text + "\n", encoding="utf-8")


def read_card(folder: Path) -> Card:
    """Read a checkpoint's card, or say why `folder` is no checkpoint."""
    if not folder.is_dir():
        raise ModelError(f"there is no checkpoint folder {folder}: `egotsr teach` or `train` makes one")
    for name in (CARD_FILE, WEIGHTS_FILE):
        if not (folder / name).is_file():
            raise ModelError(
                f"{folder} is not a checkpoint: it has no {name}. `egotsr teach` or `train` makes one"
            )
    try:
        fields = json.loads((folder / CARD_FILE).read_bytes())
        if fields["version"] <= FORMAT_VERSION:
            return _parse(fields)
    except (ValueError, KeyError, TypeError, EgotsrError) as error:
        raise ModelError(f"{folder / CARD_FILE} is damaged: {type(error).__name__}: {error}") from error
    raise ModelError(
        f"{folder} has format version {fields['version']}, and this release reads up to "
        f"{FORMAT_VERSION}: upgrade egotsr_ros"
    )


def find_card(judge: str | Path) -> Card | None:
    """Read a taught folder's card. An endpoint, a trained or stock model and a name on the Hub have none."""
    if is_endpoint(judge):
        return None
    folder = Path(judge).expanduser()
    if folder.exists():
        general = any((folder / name).exists() for name in ("config.json", TRAINED_FILE))
        untaught = general and not (folder / CARD_FILE).exists()
    else:
        untaught = str(judge).count("/") == 1 and not folder.parent.is_dir()
    return None if untaught else read_card(folder)


def _parse(fields: dict[str, Any]) -> Card:
    shape = {"connector": "linear", **fields["architecture"]}
    architecture = Architecture(**{**shape, "lora_modules": tuple(shape["lora_modules"])})
    lessons = tuple(
        Lesson(
            Task(lesson["task"]["instruction"], tuple(lesson["task"]["subtasks"])),
            tuple(map(float, lesson["rungs"])),
            _calibration(**lesson["calibration"]),
        )
        for lesson in fields["lessons"]
    )
    if architecture.prompt not in STYLES or not lessons:
        raise ValueError("it names no task, or an unknown prompt")
    scout = ScoutShape(**fields["scout"]) if fields.get("scout") else None
    further = tuple(fields.get("extra_cameras", ()))
    return Card(architecture, fields["camera"], lessons, fields["training"], further, scout)


def _calibration(hits: Sequence[float] = Calibration.hits, **numbers: float) -> Calibration:
    if len(hits) < 2:
        raise ValueError("a calibration needs two hits or more")
    return Calibration(
        hits=tuple(map(float, hits)), **{name: float(value) for name, value in numbers.items()}
    )
