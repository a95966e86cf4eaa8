"""Trains the spotter: on successes, on where each failure stopped, and on other tasks' episodes."""

import time
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from egotsr_ros.core import ModelError
from egotsr_ros.models.spotter import CHANNELS, LEVELS, Spotter, completion, local
from egotsr_ros.tracking.states import FALL, GAIN, LEAST_PATIENCE
from egotsr_ros.training.demonstrations import Demonstration

STEPS, STEPS_PER_TASK, MAX_STEPS = 1000, 600, 5000
BATCH, ENDINGS = 32, 3
"""Of each batch's frames, this many more are drawn from the finished ones, which recordings hold few of."""
RATE, DECAY, DROPOUT = 0.008, 0.05, 0.1
SOFTNESS = 0.012
END_WEIGHT, OTHER_TASKS_WEIGHT = 3.0, 0.1
"""Other tasks' frames count little as no progress, since two tasks may share their first steps."""
REVIEWS = (0.4, 0.7)
"""The shares of training after which the spotter says where each failed episode stopped."""
HEADROOM = 0.07


def new_spotter(patches: Tensor, lessons: int) -> Spotter:
    """Return an untrained spotter that reads the main components of `patches`, half whitened."""
    rows = local(patches).flatten(0, 2).cpu().double()
    powers, directions = torch.linalg.eigh(rows.T @ rows / len(rows))
    spread = powers[-CHANNELS:].clamp(min=1e-6).sqrt()
    basis = directions[:, -CHANNELS:] / (spread * spread.mean()).sqrt()
    return Spotter(basis.float(), lessons).to(patches.device)


def fit_spotter(
    spotter: Spotter, demos: Sequence[Demonstration], lessons: int, deadline: float, steps: int = 0
) -> int:
    """Train for `steps`, or as many as the tasks need, or until `deadline`, and return the steps taken."""
    patches, device = torch.cat([demo.patches for demo in demos]), spotter.basis.device
    endings = torch.cat([demo.finished for demo in demos]).nonzero()[:, 0]
    targets, weights = _labels(demos, lessons, [None] * len(demos))
    optimizer = torch.optim.AdamW(spotter.parameters(), weight_decay=DECAY)
    limit, reviews = steps or min(STEPS + STEPS_PER_TASK * lessons, MAX_STEPS), list(REVIEWS)
    started, step, share = time.monotonic(), 0, 0.0
    with tqdm(desc="spotting", total=100, disable=None, bar_format="{l_bar}{bar}| [{elapsed}]") as bar:
        while share < 1:
            if reviews and share >= reviews[0]:
                del reviews[0]
                odds = [spot(spotter, demo) if demo.failed else None for demo in demos]
                targets, weights = _labels(demos, lessons, odds)
            step += 1
            optimizer.param_groups[0]["lr"] = RATE * min(step / 100, 1, 1.3 * (1 - share))
            drawn = torch.cat(
                [torch.randint(len(patches), (BATCH,)), endings[torch.randint(len(endings), (ENDINGS,))]]
            )
            kept = functional.dropout(torch.ones(len(drawn), 1, 1, patches.shape[3]), DROPOUT)
            loss = functional.binary_cross_entropy_with_logits(
                spotter((patches[drawn] * kept).to(device)),
                targets[drawn].to(device),
                weights[drawn].to(device),
            )
            if not loss.isfinite():
                raise ModelError("training diverged: try another --seed")
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
            share = max(step / limit, (time.monotonic() - started) / max(deadline - started, 1e-3))
            bar.update(min(100, int(100 * share)) - bar.n)
    return step


@torch.no_grad()
def spot(spotter: Spotter, demo: Demonstration) -> Tensor:
    """Return the spotter's log-odds for an episode's frames."""
    return torch.cat([spotter(part.to(spotter.basis.device)).cpu() for part in demo.patches.split(BATCH)])


def ceilings(times: Sequence[float], curve: Tensor) -> Tensor:
    """Return the most that each frame of a failed episode can have reached.

    From where its curve first stops or falls, it is taken to get no further, whatever the robot does next.
    """
    most = torch.full_like(curve, float(LEVELS[-2:].mean()))
    mark, since = float(curve[0]), None
    for index, (now, value) in enumerate(zip(times, curve.tolist(), strict=True)):
        if value > mark + GAIN:
            mark, since = value, now
        elif since is not None and (now - since > LEAST_PATIENCE - 0.5 or value < mark - FALL):
            most[index:] = most[index:].clamp(max=float(curve[index - 1 : index + 1].mean()) + HEADROOM)
            break
    return most


def _labels(
    demos: Sequence[Demonstration], lessons: int, odds: Sequence[Tensor | None]
) -> tuple[Tensor, Tensor]:
    """Return targets and weights, frames x tasks x levels. `odds` are the spotter's on failed episodes."""
    targets, weights = [], []
    for demo, found in zip(demos, odds, strict=True):
        target = torch.zeros(len(demo.frames), lessons, len(LEVELS) + 1)
        weight = torch.full_like(target, OTHER_TASKS_WEIGHT / max(lessons - 1, 1))
        if demo.failed:
            curve = torch.zeros(len(target)) if found is None else completion(found[:, demo.lesson])
            weight[:, demo.lesson, :-1] = ceilings(demo.times, curve)[:, None] < LEVELS
        else:
            target[:, demo.lesson, :-1] = ((demo.completion[:, None] - LEVELS) / SOFTNESS).sigmoid()
            weight[:, demo.lesson, :-1] = 1
        target[:, demo.lesson, -1] = demo.finished
        weight[:, demo.lesson, -1] = END_WEIGHT * (demo.finished | demo.unfinished)
        targets.append(target)
        weights.append(weight)
    return torch.cat(targets), torch.cat(weights)
