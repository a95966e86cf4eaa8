"""Runs a vision tower, once for each frame."""

import copy
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel

from egotsr_ros.core import Image
from egotsr_ros.models.base import Base, fetching
from egotsr_ros.models.card import Architecture, ScoutShape
from egotsr_ros.models.families import HALF, IMAGENET, Colour, pixels
from egotsr_ros.tracking.keyframes import is_blank


@dataclass(frozen=True)
class Look:
    """A frame as the language model sees it."""

    tokens: Tensor
    """Tasks x tokens x width, or 1 x tokens x width when it looks the same under every task."""
    strangeness: float | None = None
    keys: tuple[Hashable, ...] = ()
    """For each task, a value that is equal in two looks only if their tokens are."""

    def under(self, lesson: int) -> Tensor:
        """Return the tokens for the taught task with this index."""
        return self.tokens[lesson if len(self.tokens) > 1 else 0]

    def key(self, lesson: int) -> Hashable:
        """Return the key of those tokens."""
        return self.keys[lesson if len(self.keys) > 1 else 0]


@dataclass(frozen=True)
class Sight:
    """The tower's features of some frames."""

    cells: Tensor
    """Frames x cells x channels: the whole view at half and full depth, then a coarse grid."""
    patches: Tensor
    """Frames x rows x columns x channels, at full depth."""


@dataclass(frozen=True)
class Tower:
    """The lower layers of a vision transformer, for one size of picture.

    Higher up, each patch knows of the whole scene, and a judge then reads one step's state off another's.
    """

    stem: nn.Conv2d
    places: Tensor
    """What is added to the patches. Any rows before theirs are class tokens."""
    layers: nn.ModuleList
    size: tuple[int, int]
    colours: tuple[Colour, Colour]
    grid: tuple[int, int] = (1, 1)

    @torch.no_grad()
    def __call__(self, images: Sequence[Image]) -> Sight:
        """Return the images' features."""
        patches = self.stem(pixels(images, *self.size, self.colours).to(self.places))
        rows, columns = patches.shape[2:]
        extra = len(self.places) - rows * columns
        hidden = functional.pad(patches.flatten(2).mT, (0, 0, extra, 0)) + self.places
        depths = []
        for layer in self.layers:
            hidden = layer(hidden, None)
            depths.append(hidden[:, extra:])
        half, full = (
            functional.layer_norm(depth.float(), depth.shape[-1:])
            for depth in (depths[(len(depths) - 1) // 2], depths[-1])
        )
        grid = functional.adaptive_avg_pool2d(full.mT.unflatten(2, (rows, columns)), self.grid)
        cells = [half.mean(1, keepdim=True), full.mean(1, keepdim=True), grid.flatten(2).mT]
        return Sight(torch.cat(cells, dim=1), full.unflatten(1, (rows, columns)))


@torch.no_grad()
def judge_tower(base: Base, shape: Architecture, dtype: torch.dtype = torch.float32) -> Tower:
    """Return a copy of SmolVLM's first layers, as `dtype`."""
    embeddings = base.vision.embeddings
    stem, patch = embeddings.patch_embedding, embeddings.patch_size
    black = stem.weight.new_zeros(1, 3, shape.height, shape.width)
    whole = black.new_ones((1, shape.height // patch, shape.width // patch), dtype=torch.bool)
    return Tower(
        copy.deepcopy(stem).to(dtype),
        (embeddings(black, whole)[0] - stem.bias).to(dtype),
        copy.deepcopy(base.vision.encoder.layers[: shape.vision_layers]).to(dtype),
        (shape.width, shape.height),
        (HALF, HALF),
        (shape.grid_rows, shape.grid_columns),
    )


@torch.no_grad()
def scout_tower(shape: ScoutShape, device: torch.device, dtype: torch.dtype) -> Tower:
    """Return DINOv2's first layers."""
    with fetching(shape.base):
        model: Any = AutoModel.from_pretrained(shape.base, use_safetensors=True, trust_remote_code=False)
        stem = model.requires_grad_(False).embeddings.patch_embeddings.projection
    places = model.embeddings(torch.zeros(1, 3, shape.height, shape.width))[0]
    places[1:] -= stem.bias
    layers = model.encoder.layer[: shape.layers].to(device, dtype)
    return Tower(
        stem.to(device, dtype), places.to(device, dtype), layers, (shape.width, shape.height), IMAGENET
    )


def plain_looks(tokens: Tensor, images: Sequence[Image]) -> list[Look]:
    """Return the looks of a judge that knows no scenes. Only a blank frame is strange to it."""
    return [
        Look(own[None], math.inf if is_blank(image) else None)
        for own, image in zip(tokens, images, strict=True)
    ]
