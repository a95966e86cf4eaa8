"""A head in torch, to be trained. `models.head.graphs` runs the same network on ONNX Runtime."""

from torch import Tensor, nn
from torch.nn import functional

from egotsr_ros.models.head.graphs import DILATIONS, FAINTEST_SIGN, LOWEST_INPUT
from egotsr_ros.tracking.levels import LEVELS


class Head(nn.Module):
    """One patch is enough to deny a level: a toy left on the table outweighs all that looks finished."""

    def __init__(self, channels: int, tasks: int, width: int) -> None:
        super().__init__()
        self.entry = nn.Conv2d(channels, width, 1)
        self.context = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=gap, dilation=gap) for gap in DILATIONS
        )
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


def width_for(tasks: int) -> int:
    """Return how many channels a new head of this many tasks has inside."""
    return min(24 + 8 * tasks, 48)


def _gelu(values: Tensor) -> Tensor:
    return functional.gelu(values.clamp(min=LOWEST_INPUT))
