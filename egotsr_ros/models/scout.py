"""The scout: a spotter on DINOv2's first layers, several times quicker than the judge."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from egotsr_ros.core import Image
from egotsr_ros.models.connector import strangeness
from egotsr_ros.models.devices import memory_advice
from egotsr_ros.models.spotter import Spotter, completion
from egotsr_ros.models.vision import Tower
from egotsr_ros.tracking.scouting import Glimpse


class Scout(nn.Module):
    """Reads completion straight off a frame, with no language model."""

    familiar: Tensor
    reach: Tensor

    def __init__(self, tower: Tower, spotter: Spotter, familiar: Tensor, reach: Tensor) -> None:
        super().__init__()
        self.tower = tower
        self.spotter = spotter
        self.register_buffer("familiar", familiar)
        self.register_buffer("reach", reach)

    @torch.inference_mode()
    @memory_advice()
    def glimpse(self, lesson: int, image: Image) -> Glimpse:
        """Return what a frame seems to show of the taught task with this index."""
        sight = self.tower([image])
        odds = self.spotter(self.spotter.reduce(sight.patches))[0, lesson]
        strange = strangeness(sight.cells, self.familiar, self.reach)[0]
        values: Sequence[float] = torch.stack([completion(odds), odds[-1], strange]).tolist()
        return Glimpse(*values)
