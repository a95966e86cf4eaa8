"""Ridge regression on the backbone's features, with exact leave-one-episode-out predictions."""

from collections.abc import Sequence

import torch
from torch import Tensor

WHOLE_VIEW = slice(0, 2)
"""The cells that cover the whole picture."""


class Ridge:
    """Solved over frames, of which there are fewer than features. One inverse serves every target."""

    def __init__(self, episodes: Sequence[Tensor], grid_weight: float, penalty: float) -> None:
        """`grid_weight` is how much the grid's cells count beside the whole view."""
        features = torch.cat(list(episodes))
        self._sizes = [len(episode) for episode in episodes]
        centred = features - features.mean(0)
        power = centred.square().sum(2).mean(0) + 1e-9
        grid = slice(WHOLE_VIEW.stop, None)
        weights = torch.empty_like(power)
        weights[WHOLE_VIEW] = 1 / power[WHOLE_VIEW] / WHOLE_VIEW.stop
        weights[grid] = grid_weight / power[grid].sum()
        gram = ((centred * weights[:, None]).flatten(1) @ centred.flatten(1).T).double()
        self._inverse = torch.linalg.inv(gram + penalty * torch.eye(len(gram)))

    def held_out(self, targets: Tensor) -> Tensor:
        """Predict each episode's targets from the other episodes alone."""
        duals = self._inverse @ (targets - targets.mean(0)).double()
        errors, start = [], 0
        for size in self._sizes:
            rows = slice(start, start + size)
            errors.append(torch.linalg.solve(self._inverse[rows, rows], duals[rows]))
            start += size
        return targets - torch.cat(errors).float()
