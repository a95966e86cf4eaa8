"""Ridge regression on the tower's features, with exact leave-one-episode-out predictions."""

from collections.abc import Sequence

import torch
from torch import Tensor

from egotsr_ros.models.connector import WHOLE_VIEW


class Ridge:
    """Solved over frames, of which there are fewer than features. One inverse serves every target."""

    def __init__(self, episodes: Sequence[Tensor], grid_weight: float, penalty: float) -> None:
        """`grid_weight` is how much the grid's cells count beside the whole view."""
        features = torch.cat(list(episodes))
        self._sizes = [len(episode) for episode in episodes]
        self._mean = features.mean(0)
        centred = features - self._mean
        power = centred.square().sum(2).mean(0) + 1e-9
        grid = slice(WHOLE_VIEW.stop, None)
        weights = torch.empty_like(power)
        weights[WHOLE_VIEW] = 1 / power[WHOLE_VIEW] / WHOLE_VIEW.stop
        weights[grid] = grid_weight / power[grid].sum()
        self._weighted = (centred * weights[:, None]).flatten(1)
        gram = (self._weighted @ centred.flatten(1).T).double()
        self._inverse = torch.linalg.inv(gram + penalty * torch.eye(len(gram)))

    def held_out(self, targets: Tensor) -> Tensor:
        """Predict each episode's targets from the other episodes alone."""
        duals = self._duals(targets)
        errors, start = [], 0
        for size in self._sizes:
            rows = slice(start, start + size)
            errors.append(torch.linalg.solve(self._inverse[rows, rows], duals[rows]))
            start += size
        return targets - torch.cat(errors).float()

    def fit(self, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Return the projection and the offset that map flattened features to `targets`."""
        projection = self._weighted.T @ self._duals(targets).float()
        return projection, targets.mean(0) - self._mean.flatten() @ projection

    def _duals(self, targets: Tensor) -> Tensor:
        duals: Tensor = self._inverse @ (targets - targets.mean(0)).double()
        return duals
