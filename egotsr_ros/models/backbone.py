"""The backbone: the frozen first layers of a vision transformer, which turn a picture into patches."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import PIL.Image
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel

from egotsr_ros.core import Image
from egotsr_ros.models.card import BackboneShape
from egotsr_ros.models.hub import fetching

Colour = tuple[float, float, float]
HALF: Colour = (0.5, 0.5, 0.5)
IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
GRID = (3, 4)
FRAMES_PER_PASS = 4
CHANNELS = 96
"""How many main components of the patches a head or a connector reads."""


@dataclass(frozen=True)
class Patches:
    """The backbone's features of some frames."""

    patches: Tensor
    """Frames x rows x columns x channels, at full depth."""
    descriptors: Tensor
    """Frames x 2 x channels: the mean patch at half and at full depth."""

    @property
    def cells(self) -> Tensor:
        """Frames x cells x channels: the descriptors, then the means over a coarse grid."""
        grid = functional.adaptive_avg_pool2d(self.patches.permute(0, 3, 1, 2), GRID)
        return torch.cat([self.descriptors, grid.flatten(2).mT], dim=1)

    def reduced(self, basis: Tensor) -> Tensor:
        """Return the patches' main components. Without the frame's mean, each speaks of its own place."""
        return (self.patches - self.descriptors[:, 1, None, None]) @ basis


@dataclass(frozen=True)
class Backbone:
    """Runs at one size of picture.

    It stops early because higher up each patch knows of the whole scene, and a judge then reads one
    subtask's state off another's.
    """

    stem: nn.Conv2d
    places: Tensor
    """What is added to the patches. Any rows before theirs are class tokens."""
    layers: nn.ModuleList
    shape: BackboneShape
    colours: tuple[Colour, Colour]
    arguments: tuple[None, ...] = ()
    """What a layer takes after the tokens."""

    @torch.no_grad()
    def __call__(self, images: Sequence[Image]) -> Patches:
        """Return the images' features."""
        patches = self.stem(pixels(images, self.shape.width, self.shape.height, self.colours).to(self.places))
        rows, columns = patches.shape[2:]
        extra = len(self.places) - rows * columns
        hidden = functional.pad(patches.flatten(2).mT, (0, 0, extra, 0)) + self.places
        depths = []
        for layer in self.layers:
            hidden = layer(hidden, *self.arguments)
            depths.append(hidden[:, extra:])
        half, full = (
            functional.layer_norm(depth.float(), depth.shape[-1:])
            for depth in (depths[(len(depths) - 1) // 2], depths[-1])
        )
        return Patches(full.unflatten(1, (rows, columns)), torch.stack([half.mean(1), full.mean(1)], dim=1))

    def main_components(self, images: Sequence[Image]) -> Tensor:
        """Return the basis for `Patches.reduced` that suits these images, half whitened."""
        found = (self(batch) for batch in batches(images))
        rows = torch.cat([one.patches - one.descriptors[:, 1, None, None] for one in found]).flatten(0, 2)
        return whitened_components(rows)


def whitened_components(rows: Tensor) -> Tensor:
    """Return the directions in which the rows vary most, scaled halfway to equal variance."""
    exact = rows.cpu().double()
    powers, directions = torch.linalg.eigh(exact.T @ exact / len(exact))
    spread = powers[-CHANNELS:].clamp(min=1e-6).sqrt()
    basis: Tensor = directions[:, -CHANNELS:] / (spread * spread.mean()).sqrt()
    return basis.to(rows)


def batches(images: Sequence[Image]) -> list[Sequence[Image]]:
    """Split images into as many as one pass takes."""
    return [images[start : start + FRAMES_PER_PASS] for start in range(0, len(images), FRAMES_PER_PASS)]


def pixels(
    images: Sequence[Image], width: int, height: int, colours: tuple[Colour, Colour] = (HALF, HALF)
) -> Tensor:
    """Resize, and standardise by the `colours`' mean and deviation: images x 3 x height x width."""
    resized = [
        PIL.Image.fromarray(image).resize((width, height), PIL.Image.Resampling.BILINEAR) for image in images
    ]
    mean, deviation = 255 * torch.tensor(colours)[..., None, None]
    stacked = torch.from_numpy(np.stack([np.asarray(one) for one in resized]))
    return stacked.permute(0, 3, 1, 2).sub(mean).div(deviation)


@torch.no_grad()
def load_backbone(
    name: str, revision: str, shape: BackboneShape, device: torch.device, dtype: torch.dtype
) -> Backbone:
    """Return the first layers of a DINOv2 model, or of a SmolVLM model's vision encoder."""
    with fetching(name):
        model: Any = AutoModel.from_pretrained(
            name,
            revision=revision or None,
            dtype=torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
        ).requires_grad_(False)
        if hasattr(model, "vision_model"):
            return smolvlm_backbone(model.vision_model.to(device), shape, dtype)
        stem = model.embeddings.patch_embeddings.projection
    places = model.embeddings(torch.zeros(1, 3, shape.height, shape.width))[0]
    places[1:] -= stem.bias
    layers = model.encoder.layer[: shape.layers].to(device, dtype)
    return Backbone(stem.to(device, dtype), places.to(device, dtype), layers, shape, IMAGENET)


@torch.no_grad()
def smolvlm_backbone(encoder: Any, shape: BackboneShape, dtype: torch.dtype) -> Backbone:
    """Return a copy of the first layers of SmolVLM's vision `encoder`, as `dtype`."""
    embeddings = encoder.embeddings
    stem, patch = embeddings.patch_embedding, embeddings.patch_size
    black = stem.weight.new_zeros(1, 3, shape.height, shape.width)
    whole = black.new_ones((1, shape.height // patch, shape.width // patch), dtype=torch.bool)
    return Backbone(
        copy.deepcopy(stem).to(dtype),
        (embeddings(black, whole)[0] - stem.bias).to(dtype),
        copy.deepcopy(encoder.encoder.layers[: shape.layers]).to(dtype),
        shape,
        (HALF, HALF),
        (None,),
    )
