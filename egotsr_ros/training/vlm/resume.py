"""Keeps a run's weights, optimiser and position, so that it can go on after a crash."""

import json
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from egotsr_ros.core import ModelError
from egotsr_ros.core.errors import first_line
from egotsr_ros.training.vlm.distributed import ProcessGroup

MOMENTS = ("exp_avg", "exp_avg_sq")


@dataclass
class Position:
    """How far a run has come. The samples of a step follow from its number."""

    step: int = 0
    samples: int = 0
    tokens: int = 0
    seconds: float = 0.0
    pretraining: float = 0.0
    """Of those seconds, the ones before the first stage."""
    stage: int = 0
    spent: dict[str, int] = field(default_factory=dict)
    """In the current stage, by kind."""
    ends: list[int] = field(default_factory=list)
    """The last step of each stage that is over."""
    checks: list[dict[str, Any]] = field(default_factory=list)


def has_state(run: Path) -> bool:
    """Return whether there is a state to resume from."""
    return any(run.glob("state-*"))


def save_state(
    run: Path, processes: ProcessGroup, optimizer: torch.optim.Optimizer, position: Position
) -> None:
    """Each process writes its own part. The folder gets its name once all have, and then older ones go."""
    partial = run / "state.partial"
    partial.mkdir(exist_ok=True)
    tensors = {name: value.detach().cpu().contiguous() for name, value in _tensors(optimizer).items()}
    safetensors.torch.save_file(tensors, partial / f"{processes.rank}.safetensors")
    processes.total([0])
    if not processes.rank:
        (partial / "position.json").write_text(json.dumps(asdict(position)))
        older = list(run.glob("state-*"))
        partial.rename(run / f"state-{position.step:09d}")
        for folder in older:
            shutil.rmtree(folder)
    processes.total([0])


@torch.no_grad()
def load_state(run: Path, processes: ProcessGroup, optimizer: torch.optim.Optimizer) -> Position:
    """Restore the newest state."""
    folder = max(run.glob("state-*"))
    try:
        position = Position(**json.loads((folder / "position.json").read_bytes()))
        for parameter in (one for group in optimizer.param_groups for one in group["params"]):
            optimizer.state[parameter] = {name: torch.zeros_like(parameter) for name in MOMENTS}
            optimizer.state[parameter]["step"] = torch.tensor(float(position.step))
        stored = safetensors.torch.load_file(folder / f"{processes.rank}.safetensors")
        for name, value in _tensors(optimizer).items():
            value.copy_(stored[name])
    except (safetensors.SafetensorError, ValueError, TypeError, KeyError, RuntimeError) as error:
        raise ModelError(f"{folder} is damaged: {first_line(error)}. Remove it to start again") from error
    return position


def _tensors(optimizer: torch.optim.Optimizer) -> dict[str, Tensor]:
    """Return this process's part of each parameter and of its moments."""
    parameters = [one for group in optimizer.param_groups for one in group["params"]]
    found = {}
    for index, parameter in enumerate(parameters):
        own = {"weight": parameter} | {name: optimizer.state[parameter][name] for name in MOMENTS}
        for name, value in own.items():
            found[f"{index}.{name}"] = value.to_local() if hasattr(value, "to_local") else value
    return found
