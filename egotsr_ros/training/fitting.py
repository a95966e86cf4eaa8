"""The parts of a connector that need no gradients: the views that it knows, and its first tokens."""

from collections.abc import Sequence

import torch
from torch import Tensor

from egotsr_ros.models.connector import CENTRES, WHOLE_VIEW, code_of

FAMILIAR_VIEWS = 200
LEAST_REACH, MOST_REACH = 1.1, 1.5
"""A frame is strange at this many times the distance at which a new episode's frames lie."""
FOREIGN = 0.18
"""Views of unrelated scenes lie further apart than this, as a root mean square over channels."""
RUNGS = code_of(CENTRES, (CENTRES == 1).float())
"""The codes of a ladder's reference frames: one that is exactly at each stage."""


def familiar(episodes: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Pick views that cover the episodes' cells, and measure how far a new episode lies from them."""
    own = [cells[:, WHOLE_VIEW].flatten(1) for cells in episodes]
    views = torch.cat(own)
    chosen, nearest = [0], (views - views[0]).norm(dim=1)
    while len(chosen) < FAMILIAR_VIEWS and nearest.max() > 1e-3:
        chosen.append(int(nearest.argmax()))
        nearest = torch.minimum(nearest, (views - views[chosen[-1]]).norm(dim=1))
    foreign = torch.tensor(FOREIGN * views.shape[1] ** 0.5)
    if len(own) == 1:
        return views[chosen], foreign
    apart = torch.cat(
        [torch.cdist(one, torch.cat(own[:at] + own[at + 1 :])).amin(1) for at, one in enumerate(own)]
    )
    usual = torch.maximum(apart.quantile(0.99), nearest.max()).clamp(min=1e-3)
    return views[chosen], foreign.clamp(LEAST_REACH * usual, MOST_REACH * usual)


def first_tokens(embeddings: Tensor) -> Tensor:
    """Start the stage tokens along a line, so that later stages differ from earlier ones in one way.

    `embeddings` is the language model's table of text tokens, which sets the size of the new ones.
    """
    centre, slope, end = torch.randn(3, embeddings.shape[1]) * float(embeddings.std())
    return torch.cat([centre + 2 * (CENTRES[:, None] - 0.5) * slope, end[None] / 2])
