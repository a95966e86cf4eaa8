"""Saves and loads taught judges. A checkpoint is JSON and safetensors: no pickle, no code."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from egotsr_ros.core import ModelError
from egotsr_ros.core.errors import first_line
from egotsr_ros.models.adapters import adapter_tensors, apply_adapters, group
from egotsr_ros.models.base import load_base
from egotsr_ros.models.card import WEIGHTS_FILE, Card, read_card, write_card
from egotsr_ros.models.connector import Connector, LinearConnector, SpottingConnector
from egotsr_ros.models.devices import choose_device, choose_dtype, memory_advice
from egotsr_ros.models.judge import TaughtJudge
from egotsr_ros.models.language import Language
from egotsr_ros.models.loading import Loaded
from egotsr_ros.models.prompt import STYLES
from egotsr_ros.models.runtime import Runtime
from egotsr_ros.models.scout import Scout
from egotsr_ros.models.spotter import Spotter
from egotsr_ros.models.vision import judge_tower, scout_tower
from egotsr_ros.tracking import Ladder

log = logging.getLogger(__name__)


def save_checkpoint(
    folder: Path, card: Card, judge: TaughtJudge, rungs: Sequence[Tensor], scout: Scout | None
) -> None:
    """`rungs` holds each lesson's codes."""
    tensors = judge.connector.state_dict(prefix="connector.") | (
        scout.state_dict(prefix="scout.") if scout else {}
    )
    tensors |= {f"rungs.{index}": codes for index, codes in enumerate(rungs)}
    tensors |= {name: factor.half() for name, factor in adapter_tensors(judge.language.model).items()}
    write_tensors(folder / WEIGHTS_FILE, tensors)
    write_card(folder, card)


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    """Write safetensors with the permissions of any other new file."""
    path.write_bytes(safetensors.torch.save({k: v.detach().cpu().contiguous() for k, v in tensors.items()}))


@contextmanager
def read_tensors(path: Path, base: str, device: torch.device) -> Iterator[dict[str, Tensor]]:
    """Yield a file's tensors. An error in using them means that they do not fit the model `base`."""
    try:
        with memory_advice():
            stored = safetensors.torch.load_file(path)
            yield {name: value.to(device, torch.float32) for name, value in stored.items()}
    except (safetensors.SafetensorError, KeyError, TypeError, AttributeError, RuntimeError) as error:
        raise ModelError(f"{path} is damaged or does not fit {base}: {first_line(error)}") from error


def load_checkpoint(folder: Path, runtime: Runtime, plain: bool = False) -> Loaded:
    """Return a taught judge with its adapters merged. The precision is that of its vision towers."""
    card, device = read_card(folder), choose_device(runtime.device)
    shape, dtype = card.architecture, choose_dtype(runtime.precision, device)
    with read_tensors(folder / WEIGHTS_FILE, shape.base, device) as tensors:
        base = load_base(shape.base, device)
        apply_adapters(base.language, tensors, shape.lora_alpha / shape.lora_rank)
        connector = _connector(card, group(tensors, "connector."))
        tower, language = judge_tower(base, shape, dtype), Language(base, STYLES[shape.prompt])
        del base.model.model.vision_model
        ladders = [
            Ladder(lesson.rungs, connector.rungs(tensors[f"rungs.{index}"]), lesson.calibration)
            for index, lesson in enumerate(card.lessons)
        ]
        scout = _scout(card, group(tensors, "scout."), device, dtype) if runtime.scout else None
    return Loaded(TaughtJudge(tower, connector, language, card.tasks, plain), card, ladders, scout)


def _connector(card: Card, tensors: Mapping[str, Tensor]) -> Connector:
    if card.architecture.connector == "linear":
        return LinearConnector(**tensors)
    return SpottingConnector(
        _spotter(card, tensors), tensors["familiar"], tensors["reach"], tensors["tokens"]
    )


def _scout(
    card: Card, tensors: Mapping[str, Tensor], device: torch.device, dtype: torch.dtype
) -> Scout | None:
    if card.scout is None:
        return None
    try:
        tower = scout_tower(card.scout, device, dtype)
    except ModelError as error:
        log.warning("the judge runs without its scout: %s", error)
        return None
    return Scout(tower, _spotter(card, tensors), tensors["familiar"], tensors["reach"])


def _spotter(card: Card, tensors: Mapping[str, Tensor]) -> Spotter:
    spotter = Spotter(tensors["spotter.basis"], len(card.lessons))
    spotter.load_state_dict(group(tensors, "spotter."))
    return spotter.to(spotter.basis.device)
