"""Trains the scout on the judge's frames and pairs, and on what the judge sees in them."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from egotsr_ros.models.spotter import Spotter, completion
from egotsr_ros.tracking.ladder import SPREAD
from egotsr_ros.training.demonstrations import Demonstration
from egotsr_ros.training.spotting import descend, drawer, labels, steps_for, thinned

PAIRS = 4
PAIR_WEIGHT = 0.02
JUDGE_WEIGHT = 0.5
"""Beside a label's 1. Where a failed episode has no label, the judge is the only teacher."""


def fit_scout(
    scout: Spotter, demos: Sequence[Demonstration], judged: Sequence[Tensor], deadline: float
) -> int:
    """Return the steps taken. `demos` hold the scout's patches, and `judged` the judge's log-odds."""
    patches, draw, opinions = (
        torch.cat([demo.patches for demo in demos]),
        drawer(demos),
        torch.cat(list(judged)),
    )
    lessons = opinions.shape[1]
    targets, labelled = labels(demos, lessons, judged)
    own = torch.cat([torch.full((len(demo.frames),), demo.lesson) for demo in demos])
    advised = JUDGE_WEIGHT * functional.one_hot(own, lessons)[..., None]
    weights = labelled + advised
    targets = (labelled * targets + advised * opinions.sigmoid()) / weights.clamp(min=1e-6)
    starts = torch.tensor([0, *(len(demo.frames) for demo in demos)]).cumsum(0).tolist()
    pairs = torch.tensor(
        [
            (start + pair.img1, start + pair.img2)
            for demo, start in zip(demos, starts, strict=False)
            for pair in demo.pairs
            if pair.label == "img1"
        ]
        or [(0, 0)]
    )

    def loss(_: float) -> Tensor:
        paired = pairs[torch.randint(len(pairs), (PAIRS,))].flatten()
        drawn = torch.cat([paired, draw()[len(paired) :]])
        odds = scout(thinned(patches[drawn]).to(scout.basis.device)).cpu()
        ahead, behind = completion(odds[torch.arange(len(paired)), own[paired]]).reshape(-1, 2).T
        levels = functional.binary_cross_entropy_with_logits(odds, targets[drawn], weights[drawn])
        return levels + PAIR_WEIGHT * functional.softplus((behind - ahead) / SPREAD).mean()

    return descend("scouting", scout, loss, steps_for(lessons), deadline)
