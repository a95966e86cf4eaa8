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
from egotsr_ros.tracking.levels import LEVELS, HeadEvidence, completion
from egotsr_ros.tracking.scenes import is_blank

WIDTH = 48
FAINTEST_SIGN, LOWEST_INPUT = 15, -5
"""What lies beyond has no effect but denormal gradients, which make a CPU five times slower."""


class Head(nn.Module):
    """One patch is enough to deny a level: a toy left on the table outweighs all that looks finished."""

    basis: Tensor

    def __init__(self, basis: Tensor, tasks: int) -> None:
        """`basis` maps the backbone's channels to the few that the head reads."""
        super().__init__()
        self.register_buffer("basis", basis)
        self.entry = nn.Conv2d(basis.shape[1], WIDTH, 1)
        self.context = nn.ModuleList(nn.Conv2d(WIDTH, WIDTH, 3, padding=gap, dilation=gap) for gap in (1, 2))
        self.signs = nn.Linear(WIDTH, tasks * (len(LEVELS) + 1))
        nn.init.constant_(self.signs.bias, -5)
        self.to(basis.device)

    def forward(self, reduced: Tensor) -> Tensor:
        """Return frames x tasks x the log-odds that each level is passed, and then that the task is over."""
        hidden = _gelu(self.entry(reduced.to(self.basis).permute(0, 3, 1, 2)))
        for layer in self.context:
            hidden = hidden + _gelu(layer(hidden))
        signs: Tensor = self.signs(hidden.permute(0, 2, 3, 1).flatten(1, 2))
        denials: Tensor = signs.clamp(min=signs.detach().amax(1, keepdim=True) - FAINTEST_SIGN).logsumexp(1)
        return -denials.reshape(len(denials), -1, len(LEVELS) + 1)

    def read(self, seen: Patches) -> Tensor:
        """Do what `forward` does, for the backbone's output."""
        return self.forward(seen.reduced(self.basis))


class HeadJudge(Model):
    """Reads completion straight off a frame. A task that it was not taught is read as the first that was."""

    def __init__(self, backbone: Backbone, read: Callable[[Patches], Tensor], tasks: Sequence[Task]) -> None:
        """`read` gives what `Head.read` does."""
        self.backbone = backbone
        self._read = read
        self._rows = {task_key(task.instruction): row for row, task in enumerate(tasks)}

    @torch.no_grad()
    @memory_advice()
    def encode(self, images: Sequence[Image]) -> list[Features]:
        """Run the backbone and the head, for every task at once."""
        found: list[Features] = []
        for batch in batches(images):
            seen = self.backbone(batch)
            odds, descriptors = self._read(seen).cpu().numpy(), seen.descriptors.flatten(1).cpu().numpy()
            found += map(Features, odds, descriptors, map(is_blank, batch))
        return found

    def ask(
        self, task: Task, pairs: Sequence[tuple[Features, Features]] = (), finished: Sequence[Features] = ()
    ) -> Answers:
        """A verdict follows from the two frames' completions, and so is the same in both orders."""
        row = self._row(task)
        leads = [float(completion(a.values[row]) - completion(b.values[row])) / SPREAD for a, b in pairs]
        ends = tuple(float(frame.values[row, -1]) for frame in finished)
        return Answers(tuple(map(Verdict, leads, leads)), ends, strangeness(finished))

    def evidence(self, task: Task, profile: Profile) -> Source:
        """Return the tracker's source for one attempt."""
        return HeadEvidence(self, self._row(profile.task), profile.scenes[0])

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


def load_head(card: Card, arrays: Arrays, runtime: Runtime) -> HeadJudge:
    """Return a checkpoint's judge. The precision is that of its backbone."""
    device = choose_device(runtime.device)
    dtype = choose_dtype(runtime.precision, device)
    backbone = load_backbone(card.base, card.revision, card.architecture, device, dtype)
    return restore_head(backbone, group(arrays, "head."), card.tasks)


def restore_head(backbone: Backbone, arrays: Arrays, tasks: Sequence[Task]) -> HeadJudge:
    """Return the judge whose head has these weights."""
    weights = to_tensors(arrays, backbone.places.device)
    if len(weights["basis"]) != backbone.places.shape[1]:
        raise RuntimeError("its patches have another number of channels")
    head = Head(weights["basis"], len(tasks))
    head.load_state_dict(weights)
    return HeadJudge(backbone, head.read, tasks)


def _gelu(values: Tensor) -> Tensor:
    return functional.gelu(values.clamp(min=LOWEST_INPUT))
