"""A taught judge's connector, which turns the tower's features into one token for each frame."""

import torch
from torch import Tensor, nn

from egotsr_ros.models.vision import Look

STAGES = 11
"""A code's first entries say how much a frame resembles each tenth of the demonstrations."""
WHOLE_VIEW = slice(0, 2)
"""The tower's cells that cover the whole picture."""


def sharpen(scores: Tensor) -> Tensor:
    """Turn linear scores into codes: shares of the stages, then each task's resemblance to its end."""
    stages = scores[:, :STAGES].clamp(min=0) ** 2
    return torch.cat([stages / (stages.sum(1, keepdim=True) + 1e-6), scores[:, STAGES:].clamp(0, 1)], dim=1)


class Connector(nn.Module):
    """Features become a short code by a fitted projection, and the code a mixture of learnt tokens."""

    projection: Tensor
    offset: Tensor
    familiar: Tensor
    reach: Tensor

    def __init__(
        self, projection: Tensor, offset: Tensor, familiar: Tensor, reach: Tensor, tokens: Tensor
    ) -> None:
        """A frame is strange when its whole view is further than `reach` from all that are `familiar`."""
        super().__init__()
        self.register_buffer("projection", projection)
        self.register_buffer("offset", offset)
        self.register_buffer("familiar", familiar)
        self.register_buffer("reach", reach)
        self.tokens = nn.Parameter(tokens)

    def codes(self, features: Tensor) -> Tensor:
        """Return one code for each frame's features."""
        return sharpen(features.flatten(1) @ self.projection + self.offset)

    def forward(self, codes: Tensor) -> Tensor:
        """Return frames x 1 x the language model's width."""
        return (codes @ self.tokens)[:, None]

    @torch.no_grad()
    def looks(self, features: Tensor) -> list[Look]:
        """Return the frames as the language model sees them."""
        distances = torch.cdist(features[:, WHOLE_VIEW].flatten(1), self.familiar).amin(1) / self.reach
        return [Look(*look) for look in zip(self(self.codes(features)), distances.tolist(), strict=True)]
