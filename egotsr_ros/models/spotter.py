"""Looks over a frame, patch by patch, for any sign that the task has not come as far as each level."""

import torch
from torch import Tensor, nn
from torch.nn import functional

LEVELS = (torch.arange(20) + 0.5) / 20
CHANNELS = 96
WIDTH = 48
FAINTEST_SIGN, LOWEST_INPUT = 15, -5
"""What lies beyond has no effect but denormal gradients, which make a CPU five times slower."""


class Spotter(nn.Module):
    """One patch is enough to deny a level: a toy left on the table outweighs all that looks finished."""

    basis: Tensor

    def __init__(self, basis: Tensor, lessons: int) -> None:
        """`basis` maps the tower's channels to the few that the spotter reads."""
        super().__init__()
        self.register_buffer("basis", basis)
        self.entry = nn.Conv2d(basis.shape[1], WIDTH, 1)
        self.context = nn.ModuleList(nn.Conv2d(WIDTH, WIDTH, 3, padding=gap, dilation=gap) for gap in (1, 2))
        self.signs = nn.Linear(WIDTH, lessons * (len(LEVELS) + 1))
        nn.init.constant_(self.signs.bias, -5)

    def reduce(self, patches: Tensor) -> Tensor:
        """Turn the tower's patches into what `forward` takes."""
        return local(patches) @ self.basis

    def forward(self, reduced: Tensor) -> Tensor:
        """Return frames x tasks x the log-odds that each level is passed, and then that the task is over."""
        hidden = _gelu(self.entry(reduced.float().permute(0, 3, 1, 2)))
        for layer in self.context:
            hidden = hidden + _gelu(layer(hidden))
        signs: Tensor = self.signs(hidden.permute(0, 2, 3, 1).flatten(1, 2))
        denials: Tensor = signs.clamp(min=signs.detach().amax(1, keepdim=True) - FAINTEST_SIGN).logsumexp(1)
        return -denials.reshape(len(denials), -1, len(LEVELS) + 1)


def _gelu(values: Tensor) -> Tensor:
    return functional.gelu(values.clamp(min=LOWEST_INPUT))


def local(patches: Tensor) -> Tensor:
    """Take away what all of a frame's patches share, so that each speaks of its own place."""
    return patches - patches.mean((1, 2), keepdim=True)


def completion(odds: Tensor) -> Tensor:
    """Return the share of levels that are passed along with all below them."""
    return odds[..., :-1].sigmoid().cummin(-1).values.mean(-1)
