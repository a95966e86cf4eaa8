"""Opens a head's checkpoint."""

from pathlib import Path

import numpy as np

from egotsr_ros.core import ModelError
from egotsr_ros.models.card import Card
from egotsr_ros.models.checkpoint import Arrays, group, read_arrays
from egotsr_ros.models.head.engines import Engine, open_engine
from egotsr_ros.models.head.judge import HeadJudge, Heads
from egotsr_ros.models.head.weights import BACKBONE_FILE, DIGEST, digest, fetch_weights
from egotsr_ros.models.runtime import Runtime


def load_head(card: Card, arrays: Arrays, folder: Path, runtime: Runtime) -> HeadJudge:
    """Return a checkpoint's judge. The precision is that of its backbone."""
    if weights := backbone_weights(card, arrays, folder):
        backbone = open_engine(weights, card.architecture, runtime)
    else:
        from egotsr_ros.models.legacy import load_smolvlm_engine

        backbone = load_smolvlm_engine(card, runtime)
    return restore_head(backbone, group(arrays, "head."), card)


def backbone_weights(card: Card, arrays: Arrays, folder: Path) -> Arrays | None:
    """Return those that a head's checkpoint holds, or else its base model's, if that is DINOv2."""
    if not (folder / BACKBONE_FILE).exists():
        return fetch_weights(card.base, card.revision, card.architecture)
    with read_arrays(folder / BACKBONE_FILE, card.base) as weights:
        if DIGEST in arrays and arrays[DIGEST].tobytes() != digest(weights).encode():
            raise ModelError(
                f"{folder / BACKBONE_FILE} is damaged, or is another judge's: copy it again, or delete it to "
                f"have {card.base} downloaded"
            )
        return weights


def restore_head(backbone: Engine, arrays: Arrays, card: Card) -> HeadJudge:
    """Return the judge whose heads have these weights, once they have read a first picture."""
    heads = Heads.restore(arrays)
    seen = backbone([np.zeros((backbone.shape.height, backbone.shape.width, 3), np.uint8)])
    if len(heads.basis) != seen.patches.shape[-1]:
        raise RuntimeError("its patches have another number of channels")
    if heads.read(seen)[0].shape[2] != len(card.tasks):
        raise RuntimeError("its heads know another number of tasks")
    return HeadJudge(backbone, heads.read, card.tasks)
