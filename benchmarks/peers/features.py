"""The peers' frozen encoders, and a store in which each frame is encoded once."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel

from egotsr_ros.core import Image
from egotsr_ros.judges.backbone import pixels
from egotsr_ros.judges.card import HEAD_BASE, BackboneShape
from egotsr_ros.judges.devices import choose_dtype
from egotsr_ros.judges.patches import IMAGENET

Encoder = Callable[[Sequence[Image]], np.ndarray]
"""Gives a row for each picture."""
DTYPE = choose_dtype("auto", torch.device("cpu"))
PATCH, CHANNELS, CELLS = 14, 384, (3, 4)
DINO_COLUMNS = CHANNELS * (1 + CELLS[0] * CELLS[1])
BATCH = 4


@cache
def dino() -> Encoder:
    """All of DINOv2-small: the class token, then the mean patch of each cell.

    It sees the head's size of picture, but a smaller one is not enlarged.
    """
    model = AutoModel.from_pretrained(HEAD_BASE, dtype=DTYPE, attn_implementation="eager")

    @torch.no_grad()
    def encode(images: Sequence[Image]) -> np.ndarray:
        sides = np.minimum(images[0].shape[:2], (BackboneShape.height, BackboneShape.width))
        rows, columns = (round(side / PATCH) for side in sides)
        batch = pixels(images, columns * PATCH, rows * PATCH, IMAGENET).to(DTYPE)
        tokens = model(batch).last_hidden_state.float()
        cells = torch.nn.functional.adaptive_avg_pool2d(tokens[:, 1:].mT.unflatten(2, (rows, columns)), CELLS)
        return torch.cat([tokens[:, 0], cells.flatten(1)], dim=1).numpy()

    return encode


def stored(
    path: Path, encode: Encoder, images: Callable[[], Sequence[Image]], frames: Sequence[int]
) -> tuple[np.ndarray, float]:
    """Return the features of these frames of an episode, and the CPU seconds that they once took."""
    rows = {int(row[0]): row for row in np.load(path)} if path.exists() else {}
    if missing := [frame for frame in frames if frame not in rows]:
        start, pictures = time.process_time(), images()
        batches = (missing[at : at + BATCH] for at in range(0, len(missing), BATCH))
        found = np.concatenate([encode([pictures[frame] for frame in batch]) for batch in batches])
        each = (time.process_time() - start) / len(missing)
        rows |= {frame: np.r_[frame, each, row] for frame, row in zip(missing, found, strict=True)}
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(unfinished := path.with_suffix(".partial.npy"), np.array([*rows.values()], np.float32))
        unfinished.replace(path)
    table = np.array([rows[frame] for frame in frames], np.float32)
    return table[:, 2:], float(table[:, 1].sum())
