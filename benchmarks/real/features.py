"""Keeps the backbone's features on disk, so that every fold and every later run finds them there."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import Mock, patch

import numpy as np
import torch

from egotsr_ros.core import Image
from egotsr_ros.models import head
from egotsr_ros.models.backbone import Backbone, Patches, load_backbone
from egotsr_ros.models.card import HEAD_BASE, BackboneShape
from egotsr_ros.models.devices import choose_dtype


@dataclass(frozen=True)
class CachedBackbone(Backbone):
    """A picture's features take 150 kB."""

    folder: Path = Path()

    def __call__(self, images: Sequence[Image]) -> Patches:
        paths = [self.folder / f"{hashlib.sha256(image.tobytes()).hexdigest()[:24]}.npy" for image in images]
        if new := {path: image for path, image in zip(paths, images, strict=True) if not path.exists()}:
            seen = super().__call__(list(new.values()))
            for path, rows in zip(
                new, torch.cat([seen.descriptors, seen.patches.flatten(1, 2)], 1), strict=True
            ):
                unfinished = path.with_suffix(f".{os.getpid()}.npy")
                np.save(unfinished, rows.half().numpy())
                unfinished.replace(path)
        rows = torch.from_numpy(np.stack([np.load(path) for path in paths])).float()
        return Patches(rows[:, 2:].unflatten(1, (self.shape.height // self.stem.stride[0], -1)), rows[:, :2])


@contextmanager
def caching(folder: Path) -> Iterator[None]:
    """Have every head judge that is taught or loaded keep its features in `folder`."""
    shape, cpu = BackboneShape(), torch.device("cpu")
    dtype = choose_dtype("auto", cpu)
    folder /= f"{shape.width}x{shape.height}x{shape.layers}-{dtype}"
    folder.mkdir(parents=True, exist_ok=True)
    backbone = load_backbone(HEAD_BASE, "", shape, cpu, dtype)
    load = Mock(return_value=CachedBackbone(**vars(backbone), folder=folder))
    with patch("egotsr_ros.models.backbone.load_backbone", load), patch.object(head, "load_backbone", load):
        yield
