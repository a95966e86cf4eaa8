"""The peers that train nothing: the episode's length, nearest frames, and optimal transport."""

from collections.abc import Callable, Sequence

import numpy as np

from ..nearest_frames import NEIGHBOURS, neighbours
from .episodes import Demonstration, Follower, Reading

STEPS = 32
"""The frames of each demonstration that transport goes to."""
BLUR = 0.1
"""Sinkhorn's regularisation, as in FLOAT."""
COLD_ROUNDS, WARM_ROUNDS = 20, 4


def length(demonstrations: Sequence[Demonstration]) -> Follower:
    """Completion is a clock. A success is a recording that is long enough, or one that is short enough."""
    span = np.median([(one.record.first, one.record.last) for one in demonstrations], axis=0)

    def follow(features: np.ndarray) -> Reading:
        elapsed = np.arange(len(features))
        return Reading(np.interp(elapsed, span, (0, 1)), [elapsed], [-elapsed])

    return follow


def nearest(demonstrations: Sequence[Demonstration]) -> Follower:
    """The task is finished when the nearest frames are late ones, or when some ending is near."""
    unit = _directions(demonstrations)
    known = unit(np.concatenate([one.features for one in demonstrations]))
    truth = np.concatenate([one.completion for one in demonstrations])

    def follow(features: np.ndarray) -> Reading:
        likeness = unit(features) @ known.T
        completion, ending = np.median(neighbours(likeness, truth), 1), likeness[:, truth == 1].max(1)
        return Reading(completion, [completion, ending, ending - likeness[:, truth < 1].max(1)])

    return follow


def transport(demonstrations: Sequence[Demonstration]) -> Follower:
    """FLOAT's method, which by itself only tells a failure by the cost that has built up.

    At each frame it ranks the demonstrations by the cost of moving the run so far onto them, and then moves
    it onto the best, with the frames to come free of cost. We add completion, as the place to which the
    newest frame goes, and two scores for the finish: that, and the cost of covering a whole demonstration.
    """
    unit, horizon = _directions(demonstrations), 2 * max(len(one.record.times) for one in demonstrations)
    spread = [(one, one.rows(np.linspace(0, len(one.record.times) - 1, STEPS))) for one in demonstrations]
    known = unit(np.concatenate([one.features[rows] for one, rows in spread]))
    truth = np.array([one.completion[rows] for one, rows in spread])

    def follow(features: np.ndarray) -> Reading:
        cost = (1 - known @ unit(features).T).reshape(len(truth), STEPS, -1)
        kernel, found = np.exp(-cost / BLUR), []
        paid, left = kernel * cost, np.ones((len(truth), 1, STEPS), np.float32)
        for seen in range(1, len(features) + 1):
            left, right = sinkhorn(kernel[..., :seen], np.full(seen, 1 / seen), left, WARM_ROUNDS)
            whole = (left @ paid[..., :seen] @ right).ravel()
            best = np.argsort(whole)[:NEIGHBOURS]
            plan = _so_far(kernel[best, :, :seen], max(horizon, seen + 1))
            place = np.average(truth[best], weights=plan[..., -1])
            found.append((place, whole[best[0]], (plan[0] * cost[best[0], :, :seen]).sum()))
        completion, covering, built_up = np.transpose(found)
        return Reading(completion, [completion, -covering], [-built_up, -covering])

    return follow


def sinkhorn(
    kernel: np.ndarray, masses: np.ndarray, left: np.ndarray, rounds: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the factors for the rows and columns of each kernel that make it a plan, starting from `left`.

    Its rows have equal masses, and its columns have `masses`.
    """
    masses = masses.astype(kernel.dtype)
    for _ in range(rounds):
        right = (masses / (left @ kernel)).swapaxes(1, 2)
        left = 1 / (kernel.shape[1] * (kernel @ right)).swapaxes(1, 2)
    return left, right


def _so_far(kernel: np.ndarray, horizon: int) -> np.ndarray:
    """Return the plans for a run's first frames. One more column stands for all that are to come."""
    count, steps, seen = kernel.shape
    padded = np.concatenate([kernel, np.ones((count, steps, 1), kernel.dtype)], axis=2)
    masses = np.r_[np.ones(seen), horizon - seen] / horizon
    left, right = sinkhorn(padded, masses, np.ones((count, 1, steps), kernel.dtype), COLD_ROUNDS)
    return (left.swapaxes(1, 2) * padded * right.swapaxes(1, 2))[..., :-1]


def _directions(demonstrations: Sequence[Demonstration]) -> Callable[[np.ndarray], np.ndarray]:
    """Return what makes unit rows of features, less what all of the demonstrations share."""
    mean = np.concatenate([one.features for one in demonstrations]).mean(0)
    return lambda features: (features - mean) / np.linalg.norm(features - mean, axis=1, keepdims=True)
