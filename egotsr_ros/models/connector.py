"""A taught judge's connector, which turns the tower's features into one token for each frame and task."""

import torch
from torch import Tensor, nn

from egotsr_ros.models.spotter import Spotter, completion
from egotsr_ros.models.vision import Look, Sight

STAGES = 11
"""A code's first entries say how much a frame resembles each tenth of the demonstrations."""
CENTRES = torch.linspace(0, 1, STAGES)
WHOLE_VIEW = slice(0, 2)
"""The tower's cells that cover the whole picture."""


def sharpen(scores: Tensor) -> Tensor:
    """Turn linear scores into codes: shares of the stages, then each task's resemblance to its end."""
    stages = scores[:, :STAGES].clamp(min=0) ** 2
    return torch.cat([stages / (stages.sum(1, keepdim=True) + 1e-6), scores[:, STAGES:].clamp(0, 1)], dim=1)


def code_of(completions: Tensor, finished: Tensor) -> Tensor:
    """Share each completion between the two stages around it, and append the chance that it is the end."""
    shares = 1 - (completions[..., None] - CENTRES.to(completions)).abs() * (STAGES - 1)
    return torch.cat([shares.clamp(min=0), finished[..., None]], dim=-1)


def spotted_code(odds: Tensor) -> Tensor:
    """Return the codes for a spotter's log-odds."""
    return code_of(completion(odds), odds[..., -1].sigmoid())


class Connector(nn.Module):
    """Features become a short code, and the code a mixture of learnt tokens."""

    familiar: Tensor
    reach: Tensor

    def __init__(self, familiar: Tensor, reach: Tensor, tokens: Tensor) -> None:
        """A frame is strange when its whole view is further than `reach` from all that are `familiar`."""
        super().__init__()
        self.register_buffer("familiar", familiar)
        self.register_buffer("reach", reach)
        self.tokens = nn.Parameter(tokens)

    def codes(self, sight: Sight) -> Tensor:
        """Return frames x tasks x code, or frames x 1 x code when one code serves every task."""
        raise NotImplementedError

    def forward(self, codes: Tensor) -> Tensor:
        """Turn each code into 1 x the language model's width."""
        return (codes @ self.tokens)[..., None, :]

    @torch.no_grad()
    def looks(self, codes: Tensor, cells: Tensor) -> list[Look]:
        """Return the frames as the language model sees them."""
        views = cells[:, WHOLE_VIEW].flatten(1).to(self.familiar)
        distances = torch.cdist(views, self.familiar).amin(1) / self.reach
        return [Look(*look) for look in zip(self(codes.to(views)), distances.tolist(), strict=True)]

    @torch.no_grad()
    def rungs(self, codes: Tensor) -> tuple[Look, ...]:
        """Return the looks of one task's reference frames."""
        return tuple(map(Look, self(codes[:, None].to(self.tokens))))


class SpottingConnector(Connector):
    """Reads a frame with a spotter."""

    def __init__(self, spotter: Spotter, familiar: Tensor, reach: Tensor, tokens: Tensor) -> None:
        super().__init__(familiar, reach, tokens)
        self.spotter = spotter

    def codes(self, sight: Sight) -> Tensor:
        """Return a code for each frame and task."""
        return spotted_code(self.spotter(self.spotter.reduce(sight.patches)))


class LinearConnector(Connector):
    """Reads a frame by a projection of its cells."""

    projection: Tensor
    offset: Tensor

    def __init__(
        self, projection: Tensor, offset: Tensor, familiar: Tensor, reach: Tensor, tokens: Tensor
    ) -> None:
        super().__init__(familiar, reach, tokens)
        self.register_buffer("projection", projection)
        self.register_buffer("offset", offset)

    def codes(self, sight: Sight) -> Tensor:
        """Return one code for each frame."""
        return sharpen(sight.cells.flatten(1) @ self.projection + self.offset)[:, None]
