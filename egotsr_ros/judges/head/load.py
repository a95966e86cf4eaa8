"""Opens a head's checkpoint, and the backbone that any other judge's may hold."""

from functools import partial
from pathlib import Path

import numpy as np

from egotsr_ros.core import ModelError
from egotsr_ros.judges.card import HEAD_BASE, HEAD_REVISION, Card
from egotsr_ros.judges.checkpoint import Arrays, group, read_arrays
from egotsr_ros.judges.head.engines import Engine, OnnxEngine, open_engine
from egotsr_ros.judges.head.judge import HeadJudge, Heads
from egotsr_ros.judges.head.linear import read_linear
from egotsr_ros.judges.head.weights import BACKBONE_FILE, DIGEST, digest, fetch_weights
from egotsr_ros.judges.patch_reader import SHAPE
from egotsr_ros.judges.runtime import Runtime


def load_head(card: Card, arrays: Arrays, folder: Path, runtime: Runtime) -> tuple[HeadJudge, Card]:
    """Return a checkpoint's judge, once it has read a first picture. The precision is its backbone's."""
    if weights := backbone_weights(card, arrays, folder):
        backbone = open_engine(weights, card.architecture, runtime)
    else:
        from egotsr_ros.judges.head.smolvlm import load_smolvlm_engine

        backbone = load_smolvlm_engine(card, runtime)
    own = group(arrays, "head.")
    read = Heads.restore(own).read if card.kind == "head" else partial(read_linear, own, len(card.tasks))
    (scores,), _ = read(backbone([np.zeros((backbone.shape.height, backbone.shape.width, 3), np.uint8)]))
    if scores.odds.shape[1] != len(card.tasks):
        raise RuntimeError("its heads know another number of tasks")
    return HeadJudge(backbone, read, card.tasks), card


def open_for_landmarks(weights: Arrays | None) -> Engine:
    """Return the backbone of a `PatchReader`. It runs seldom, so it leaves all but one core to the judge."""
    assert weights
    return OnnxEngine(weights, SHAPE, "int8", 1)


def backbone_weights(card: Card, arrays: Arrays, folder: Path | None) -> Arrays | None:
    """Return those that a checkpoint holds, or else download them. A head on another model has none."""
    own = not card.takes_any_task
    base, revision = (card.base, card.revision) if own else (HEAD_BASE, HEAD_REVISION)
    if not (folder and (folder / BACKBONE_FILE).exists()):
        try:
            return fetch_weights(base, revision, card.architecture if own else SHAPE)
        except ModelError as error:
            raise ModelError(
                f"the judge has no {BACKBONE_FILE}, which is cut from {base}: {error}"
            ) from error
    with read_arrays(folder / BACKBONE_FILE, base) as weights:
        if DIGEST in arrays and arrays[DIGEST].tobytes() != digest(weights).encode():
            raise ModelError(
                f"{folder / BACKBONE_FILE} is damaged, or is another judge's: copy it again, or delete it to "
                f"have {base} downloaded"
            )
        return weights
