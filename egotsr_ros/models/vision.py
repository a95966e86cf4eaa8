"""Runs the vision tower, once for each frame."""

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

STOCK_SIDE = 256


@dataclass(frozen=True)
class Look:
    """A frame as the language model sees it."""

    tokens: Tensor
    strangeness: float | None = None


class Tower:
    """The lower layers of the vision tower.

    They tell the moments of one task apart better than the top ones, which name what is in view.
    """

    def __init__(self, base: Base, architecture: Architecture) -> None:
        self._embeddings = base.vision.embeddings
        self._layers = base.vision.encoder.layers[: architecture.vision_layers]
        self._shape = architecture

    @torch.no_grad()
    def __call__(self, images: Sequence[Image]) -> Tensor:
        """Return frames x cells x channels: the whole view at half and full depth, then a grid."""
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
        return torch.cat([half.mean(1, keepdim=True), full.mean(1, keepdim=True), grid.flatten(2).mT], dim=1)


@torch.no_grad()
def stock_looks(base: Base, images: Sequence[Image]) -> list[Look]:
    """Return the tokens of the whole tower and the model's own connector."""
    pixels = _pixels(images, STOCK_SIDE, STOCK_SIDE).to(base.output.weight)
    return [Look(tokens) for tokens in base.connector(base.vision(pixels).last_hidden_state)]


def _pixels(images: Sequence[Image], width: int, height: int) -> Tensor:
    resized = [
        PIL.Image.fromarray(image).resize((width, height), PIL.Image.Resampling.BILINEAR) for image in images
    ]
    return (
        torch.from_numpy(np.stack([np.asarray(image) for image in resized])).permute(0, 3, 1, 2) / 127.5 - 1
    )
