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
CODE_STEPS = 20
"""A spotter's code is rounded to twentieths, which is completion to half a percent."""


def strangeness(cells: Tensor, familiar: Tensor, reach: Tensor) -> Tensor:
    """Return how far each frame's whole view is from the nearest `familiar` one, in units of `reach`."""
    return torch.cdist(cells[:, WHOLE_VIEW].flatten(1).to(familiar), familiar).amin(1) / reach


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

    def rounded(self, codes: Tensor) -> Tensor:
        """Return the codes as coarse as they can be without changing a verdict."""
        return codes

    @torch.no_grad()
    def looks(self, codes: Tensor, cells: Tensor, exact: bool = False) -> list[Look]:
        """Return the frames as the language model sees them."""
        distances = strangeness(cells, self.familiar, self.reach).tolist()
        return list(map(self._look, codes if exact else self.rounded(codes), distances))

    @torch.no_grad()
    def rungs(self, codes: Tensor) -> tuple[Look, ...]:
        """Return the looks of one task's reference frames."""
        return tuple(map(self._look, codes[:, None]))

    def _look(self, codes: Tensor, distance: float | None = None) -> Look:
        keys = tuple(code.tobytes() for code in codes.cpu().numpy())
        return Look(self(codes.to(self.tokens)), distance, keys)


class SpottingConnector(Connector):
    """Reads a frame with a spotter."""

    def __init__(self, spotter: Spotter, familiar: Tensor, reach: Tensor, tokens: Tensor) -> None:
        super().__init__(familiar, reach, tokens)
        self.spotter = spotter

    def codes(self, sight: Sight) -> Tensor:
        """Return a code for each frame and task."""
        return spotted_code(self.spotter(self.spotter.reduce(sight.patches)))

    def rounded(self, codes: Tensor) -> Tensor:
        """Round to `CODE_STEPS`."""
        return (codes * CODE_STEPS).round() / CODE_STEPS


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
