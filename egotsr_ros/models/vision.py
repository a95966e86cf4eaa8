"""Runs the vision tower, once for each frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import PIL.Image
import torch
from torch import Tensor
from torch.nn import functional

from egotsr_ros.core import Image
from egotsr_ros.models.base import Base
from egotsr_ros.models.card import Architecture
from egotsr_ros.tracking.keyframes import is_blank

STOCK_SIDE = 256


@dataclass(frozen=True)
class Look:
    """A frame as the language model sees it."""

    tokens: Tensor
    """Tasks x tokens x width, or 1 x tokens x width when it looks the same under every task."""
    strangeness: float | None = None

    def under(self, lesson: int) -> Tensor:
        """Return the tokens for the taught task with this index."""
        return self.tokens[lesson if len(self.tokens) > 1 else 0]


@dataclass(frozen=True)
class Sight:
    """The tower's features of some frames."""

    cells: Tensor
    """Frames x cells x channels: the whole view at half and full depth, then a coarse grid."""
    patches: Tensor
    """Frames x rows x columns x channels, at full depth."""


class Tower:
    """The lower layers of the vision tower.

    Higher up, each patch knows of the whole scene, and a judge then reads one step's state off another's.
    """

    def __init__(self, base: Base, architecture: Architecture) -> None:
        self._embeddings = base.vision.embeddings
        self._layers = base.vision.encoder.layers[: architecture.vision_layers]
        self._shape = architecture

    @torch.no_grad()
    def __call__(self, images: Sequence[Image]) -> Sight:
        """Return the images' features."""
        shape, patch = self._shape, self._embeddings.patch_size
        pixels = _pixels(images, shape.width, shape.height).to(self._embeddings.patch_embedding.weight)
        rows, columns = shape.height // patch, shape.width // patch
        hidden = self._embeddings(pixels, pixels.new_ones((len(images), rows, columns), dtype=torch.bool))
        depths = []
        for layer in self._layers:
            hidden = layer(hidden, None)
            depths.append(hidden)
        half, full = (
            functional.layer_norm(depth, depth.shape[-1:])
            for depth in (depths[(len(depths) - 1) // 2], hidden)
        )
        grid = functional.adaptive_avg_pool2d(
            full.mT.unflatten(2, (rows, columns)), (shape.grid_rows, shape.grid_columns)
        )
        cells = [half.mean(1, keepdim=True), full.mean(1, keepdim=True), grid.flatten(2).mT]
        return Sight(torch.cat(cells, dim=1), full.unflatten(1, (rows, columns)))


@torch.no_grad()
def stock_looks(base: Base, images: Sequence[Image]) -> list[Look]:
    """Return the tokens of the whole tower and the model's own connector. Only a blank frame is strange."""
    pixels = _pixels(images, STOCK_SIDE, STOCK_SIDE).to(base.output.weight)
    seen = base.connector(base.vision(pixels).last_hidden_state)
    return [
        Look(tokens[None], math.inf if is_blank(image) else None)
        for tokens, image in zip(seen, images, strict=True)
    ]


def _pixels(images: Sequence[Image], width: int, height: int) -> Tensor:
    resized = [
        PIL.Image.fromarray(image).resize((width, height), PIL.Image.Resampling.BILINEAR) for image in images
    ]
    return (
        torch.from_numpy(np.stack([np.asarray(image) for image in resized])).permute(0, 3, 1, 2) / 127.5 - 1
    )
