"""Saves and loads judges. A checkpoint is JSON and safetensors: no pickle, no code."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from egotsr_ros.core import ModelError
from egotsr_ros.models.base import Base, choose_device, first_line, load_base
from egotsr_ros.models.card import WEIGHTS_FILE, Card, read_card, write_card
from egotsr_ros.models.connector import Connector, LinearConnector, SpottingConnector
from egotsr_ros.models.judge import TaughtJudge, VlmJudge
from egotsr_ros.models.language import Language
from egotsr_ros.models.prompt import PAPER, STYLES
from egotsr_ros.models.spotter import Spotter
from egotsr_ros.models.vision import Tower, stock_looks
from egotsr_ros.tracking import Ladder


def save_checkpoint(
    folder: Path,
    card: Card,
    connector: Connector,
    adapters: Mapping[str, tuple[Tensor, Tensor]],
    rungs: Sequence[Tensor],
) -> None:
    """`adapters` maps a layer's name to its LoRA factors A and B; `rungs` holds each lesson's codes."""
    tensors = {f"connector.{name}": value for name, value in connector.state_dict().items()}
    tensors |= {f"rungs.{index}": codes for index, codes in enumerate(rungs)}
    for name, (a, b) in adapters.items():
        tensors |= {f"lora_a.{name}": a.half(), f"lora_b.{name}": b.half()}
    packed = {name: value.detach().cpu().contiguous() for name, value in tensors.items()}
    (folder / WEIGHTS_FILE).write_bytes(safetensors.torch.save(packed))
    write_card(folder, card)


def load_checkpoint(folder: Path, device: str) -> tuple[TaughtJudge, list[Ladder]]:
    """Return a taught judge, with its adapters merged, and the ladder of each of its tasks."""
    card, place = read_card(folder), choose_device(device)
    try:
        stored = safetensors.torch.load_file(folder / WEIGHTS_FILE)
        tensors = {name: value.to(place, torch.float32) for name, value in stored.items()}
        return _assemble(card, load_base(card.architecture.base, place), tensors)
    except (safetensors.SafetensorError, KeyError, TypeError, AttributeError, RuntimeError) as error:
        raise ModelError(
            f"{folder / WEIGHTS_FILE} is damaged or does not fit {card.architecture.base}: "
            f"{first_line(error)}"
        ) from error


def load_untaught(name: str, device: str) -> VlmJudge:
    """Return a pretrained model as it is, asked with the paper's prompts."""
    base = load_base(name, choose_device(device))
    return VlmJudge(partial(stock_looks, base), Language(base, PAPER))


@torch.no_grad()
def _assemble(card: Card, base: Base, tensors: Mapping[str, Tensor]) -> tuple[TaughtJudge, list[Ladder]]:
    def group(prefix: str) -> dict[str, Tensor]:
        return {
            name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)
        }

    shape = card.architecture
    for name, a in group("lora_a.").items():
        change = tensors[f"lora_b.{name}"] @ a * (shape.lora_alpha / shape.lora_rank)
        base.language.get_submodule(name).weight += change
    connector: Connector
    if shape.connector == "linear":
        connector = LinearConnector(**group("connector."))
    else:
        spotter = Spotter(tensors["connector.spotter.basis"], len(card.lessons))
        spotter.load_state_dict(group("connector.spotter."))
        rest = (tensors[f"connector.{name}"] for name in ("familiar", "reach", "tokens"))
        connector = SpottingConnector(spotter.to(spotter.basis.device), *rest)
    ladders = [
        Ladder(lesson.rungs, connector.rungs(tensors[f"rungs.{index}"]), lesson.calibration)
        for index, lesson in enumerate(card.lessons)
    ]
    return TaughtJudge(
        Tower(base, shape), connector, Language(base, STYLES[shape.prompt]), card.tasks
    ), ladders
