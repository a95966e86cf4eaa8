"""A head in torch, to be trained. `judges.head.graphs` runs the same network on ONNX Runtime."""

from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from egotsr_ros.judges.devices import autocast
from egotsr_ros.judges.head.evidence import LEVELS
from egotsr_ros.judges.head.graphs import DILATIONS


class Head(nn.Module):
    """A level is passed when no patch denies it, and some patch confirms it.

    So a toy left on the table outweighs all that looks finished, and a scene in which the head recognises
    nothing does not count as finished.
    """

    def __init__(self, channels: int, tasks: int, width: int) -> None:
        super().__init__()
        self.entry = nn.Conv2d(channels, width, 1)
        self.context = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=gap, dilation=gap) for gap in DILATIONS
        )
        self.signs = nn.Linear(width, tasks * (len(LEVELS) + 1))
        self.confirmations = nn.Linear(width, tasks * (len(LEVELS) + 1))
        for layer in (self.signs, self.confirmations):
            nn.init.constant_(layer.bias, -5)

    def forward(self, reduced: Tensor) -> Tensor:
        """Return frames x tasks x the log-odds that each level is passed, and then that the task is over."""
        return self.both(reduced).amin(0)

    @torch.no_grad()
    def relax_confirmation(self, task: int, log_odds: float) -> None:
        """Let this task's levels pass on confirmations that are weaker by so much."""
        self.confirmations.bias.view(-1, len(LEVELS) + 1)[task] += log_odds

    def both(
        self, reduced: Tensor, silent: Tensor | None = None, dtype: torch.dtype = torch.float32
    ) -> Tensor:
        """Return those log-odds by the denials alone, and by the confirmations. Each learns on its own.

        `silent` marks patches that may deny nothing, as frames x rows x columns. Products are in `dtype`.
        """
        entry, outputs = self.entry.weight.flatten(1), (self.signs, self.confirmations)
        with autocast(entry.device, dtype):  # The channels stay last in memory, which is quickest.
            hidden = functional.gelu(functional.linear(reduced.to(entry), entry, self.entry.bias))
            for layer in self.context:
                hidden = hidden + functional.gelu(layer(hidden.movedim(3, 1)).movedim(1, 3))
            signs = torch.cat([one.weight for one in outputs]) @ hidden.flatten(0, 2).T
        strongest = cast(Any, _Strongest).apply(
            signs.view(2, -1, len(hidden), hidden[0, ..., 0].numel()), silent
        )
        denied, confirmed = strongest.mT + torch.stack([one.bias for one in outputs])[:, None]
        return torch.unflatten(torch.stack([-denied, confirmed]), 2, (-1, len(LEVELS) + 1))


def width_for(tasks: int) -> int:
    """Return how many channels a new head of this many tasks has inside."""
    return min(24 + 8 * tasks, 48)


class _Strongest(torch.autograd.Function):
    """The `logsumexp` over the patches, in place. Torch's own takes as long as all the rest of a step."""

    @staticmethod
    def forward(context: Any, signs: Tensor, silent: Tensor | None) -> Tensor:
        """`signs` is the denials and the confirmations x levels x frames x patches, and is overwritten."""
        if silent is not None:
            signs[0] += torch.where(silent.flatten(1), -torch.inf, 0).to(signs)
        top = signs.amax(-1, keepdim=True)
        context.shares = signs.detach().sub_(top).exp_()
        context.total = context.shares.sum(-1).float()
        found: Tensor = context.total.log() + top[..., 0]
        return found

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return context.shares.mul_((gradients[0] / context.total).to(context.shares)[..., None]), None
