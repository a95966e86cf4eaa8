"""Progress head: scores each patch against 20 completion levels. The lowest score decides each level."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from egotsr_ros.core import Answers, Image, Task, Verdict
from egotsr_ros.core.task import task_key
from egotsr_ros.models.backbone import Backbone, Patches, batches, load_backbone
from egotsr_ros.models.card import Card
from egotsr_ros.models.checkpoint import Arrays, group
from egotsr_ros.models.devices import choose_device, choose_dtype, memory_advice, to_tensors
from egotsr_ros.models.judge import Features, Model, Profile, strangeness
from egotsr_ros.models.runtime import Runtime
from egotsr_ros.tracking import Source
from egotsr_ros.tracking.evidence import SPREAD
from egotsr_ros.tracking.levels import LEVELS, HeadEvidence, Scores
from egotsr_ros.tracking.parts import unit
from egotsr_ros.tracking.scenes import is_blank

FAINTEST_SIGN, LOWEST_INPUT = 15, -5
"""What lies beyond has no effect but denormal gradients, which make a CPU five times slower."""


class Head(nn.Module):
    """One patch is enough to deny a level: a toy left on the table outweighs all that looks finished."""

    def __init__(self, channels: int, tasks: int, width: int) -> None:
        super().__init__()
        self.entry = nn.Conv2d(channels, width, 1)
        self.context = nn.ModuleList(nn.Conv2d(width, width, 3, padding=gap, dilation=gap) for gap in (1, 2))
        self.signs = nn.Linear(width, tasks * (len(LEVELS) + 1))
        nn.init.constant_(self.signs.bias, -5)

    def forward(self, reduced: Tensor) -> Tensor:
        """Return frames x tasks x the log-odds that each level is passed, and then that the task is over."""
        hidden = _gelu(self.entry(reduced.to(self.entry.weight).permute(0, 3, 1, 2)))
        for layer in self.context:
            hidden = hidden + _gelu(layer(hidden))
        signs: Tensor = self.signs(hidden.permute(0, 2, 3, 1).flatten(1, 2))
        denials: Tensor = signs.clamp(min=signs.detach().amax(1, keepdim=True) - FAINTEST_SIGN).logsumexp(1)
        return -denials.reshape(len(denials), -1, len(LEVELS) + 1)


class Heads(nn.Module):
    """Heads that each learnt from another share of the episodes. Where they differ, the judge doubts."""

    basis: Tensor

    def __init__(self, basis: Tensor, members: Sequence[Head]) -> None:
        """`basis` maps the backbone's channels to the few that the heads read."""
        super().__init__()
        self.register_buffer("basis", basis)
        self.members = nn.ModuleList(members)

    @torch.no_grad()
    def forward(self, reduced: Tensor) -> Tensor:
        """Return frames x heads x what each head gives."""
        return torch.stack([head(reduced) for head in self.members], dim=1)

    def read(self, seen: Patches) -> tuple[Tensor, Tensor]:
        """Return what `forward` does for the backbone's output, and the patches that it read."""
        reduced = seen.reduced(self.basis)
        return self.forward(reduced), reduced


class HeadJudge(Model):
    """Reads completion straight off a frame. A task that it was not taught is read as the first that was."""

    def __init__(
        self, backbone: Backbone, read: Callable[[Patches], tuple[Tensor, Tensor]], tasks: Sequence[Task]
    ) -> None:
        """`read` gives what `Heads.read` does."""
        self.backbone = backbone
        self._read = read
        self._rows = {task_key(task.instruction): row for row, task in enumerate(tasks)}

    @torch.no_grad()
    @memory_advice()
    def encode(self, images: Sequence[Image]) -> list[Features]:
        """Run the backbone and the heads, for every task at once."""
        found: list[Features] = []
        for batch in batches(images):
            seen = self.backbone(batch)
            found += features(*self._read(seen), seen.descriptors.flatten(1), batch)
        return found

    def ask(
        self, task: Task, pairs: Sequence[tuple[Features, Features]] = (), finished: Sequence[Features] = ()
    ) -> Answers:
        """A verdict follows from the two frames' completions, and so is the same in both orders."""
        row = self._row(task)
        leads = [(a.values.completion(row) - b.values.completion(row)) / SPREAD for a, b in pairs]
        ends = tuple(frame.values.finished(row) for frame in finished)
        return Answers(tuple(map(Verdict, leads, leads)), ends, strangeness(finished))

    def evidence(self, task: Task, profile: Profile) -> Source:
        """Return the tracker's source for one attempt."""
        return HeadEvidence(self, self._row(profile.task), profile.scenes[0], profile.parts)

    def store(self, values: Any) -> NDArray[Any]:
        return np.asarray(values)

    def restore(self, stored: NDArray[Any]) -> Any:
        return stored

    def explain(self, task: Task, first: Features, second: Features) -> str:
        return ""

    def write_plan(self, instruction: str, image: Image) -> str:
        return ""

    def _row(self, task: Task) -> int:
        return self._rows.get(task_key(task.instruction), 0)


def width_for(tasks: int) -> int:
    """Return how many channels a new head of this many tasks has inside."""
    return min(24 + 8 * tasks, 48)


def features(odds: Tensor, patches: Tensor, descriptors: Tensor, images: Sequence[Image]) -> list[Features]:
    """Return the encoded frames, from a row of each for each picture."""
    scores = map(Scores, odds.cpu().numpy(), map(unit, patches.cpu().numpy()))
    return list(map(Features, scores, descriptors.cpu().numpy(), map(is_blank, images)))


def load_head(card: Card, arrays: Arrays, runtime: Runtime) -> HeadJudge:
    """Return a checkpoint's judge. The precision is that of its backbone."""
    device = choose_device(runtime.device)
    dtype = choose_dtype(runtime.precision, device)
    backbone = load_backbone(card.base, card.revision, card.architecture, device, dtype)
    return restore_head(backbone, group(arrays, "head."), card.tasks)


def restore_head(backbone: Backbone, arrays: Arrays, tasks: Sequence[Task]) -> HeadJudge:
    """Return the judge whose heads have these weights. Before format version 4 there was one head."""
    weights = to_tensors(arrays, backbone.places.device)
    if len(weights["basis"]) != backbone.places.shape[1]:
        raise RuntimeError("its patches have another number of channels")
    basis = weights.pop("basis")
    stored = [found for number in range(len(weights)) if (found := group(weights, f"members.{number}."))]
    members = []
    for own in stored or [weights]:
        members.append(Head(basis.shape[1], len(tasks), len(own["entry.bias"])).to(basis.device))
        members[-1].load_state_dict(own)
    return HeadJudge(backbone, Heads(basis, members).read, tasks)


def _gelu(values: Tensor) -> Tensor:
    return functional.gelu(values.clamp(min=LOWEST_INPUT))
