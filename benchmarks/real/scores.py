"""The figures of `benchmarks.failures` with 95% intervals over episodes, and two for confidence."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from egotsr_ros.core import State
from egotsr_ros.reports.statistics import wilson

from ..failures.scores import NEAR, Run

CONFIDENT, WRONG = 0.8, 0.2
RESAMPLES = 300

Episodes = Sequence[Sequence[Run]]
"""The runs that were made from each episode."""
Figure = tuple[float, float, float]
"""A value and its interval."""


def share(episodes: Episodes, counts: Callable[[Run], bool], hit: Callable[[Run], bool]) -> Figure | None:
    """Wilson's interval. An episode's runs are not independent, so together they count as one trial."""
    hits = [own for runs in episodes if (own := [hit(run) for run in runs if counts(run)])]
    if not hits:
        return None
    value = float(np.concatenate(hits).mean())
    return value, *wilson(value, len(hits))


def resampled(items: Sequence, measure: Callable[[Sequence], float | None]) -> Figure | None:
    """The bootstrap's interval, from one item for each episode."""
    if not items or (value := measure(items)) is None:
        return None
    draws = np.random.default_rng(0).integers(len(items), size=(RESAMPLES, len(items)))
    values = [found for draw in draws if (found := measure([items[index] for index in draw])) is not None]
    return value, *np.quantile(values, (0.025, 0.975)).tolist()


def auroc(frames: np.ndarray) -> float | None:
    """Return the chance that a right frame is more confident than a wrong one. Ties count half."""
    right, wrong = frames[frames[:, 1] <= NEAR, 0], np.sort(frames[frames[:, 1] > NEAR, 0])
    below = np.searchsorted(wrong, right) + np.searchsorted(wrong, right, "right")
    return float(below.mean() / 2 / len(wrong)) if len(right) and len(wrong) else None


def over_frames(episodes: Episodes, measure: Callable[[np.ndarray], float | None]) -> Figure | None:
    """`measure` gets a row for each frame with a truth: confidence, error, and whether it is valid."""
    frames = [
        [
            (e.confidence, abs(e.completion - true), e.state is not State.UNSURE)
            for run in runs
            for e, true in zip(run.estimates, run.truth.completion, strict=True)
            if true is not None
        ]
        for runs in episodes
    ]
    return resampled(
        [np.array(rows) for rows in frames if rows], lambda drawn: measure(np.concatenate(drawn))
    )


def _f1(counts: Sequence[tuple[int, int, int]]) -> float | None:
    caught, visible, false = np.sum(counts, axis=0)
    return float(2 * caught / (caught + visible + false)) if visible else None


def _counts(runs: Sequence[Run]) -> tuple[int, int, int]:
    visible = [run for run in runs if not _succeeds(run) and run.truth.onset is not None]
    false = sum(run.false_alarm for run in [*visible, *filter(_succeeds, runs)])
    return sum(run.caught for run in visible), len(visible), false


def _succeeds(run: Run) -> bool:
    return run.truth.end is not None


def _done(run: Run) -> bool:
    return run.done_at is not None


def outcomes(episodes: Episodes) -> dict[str, Figure | None]:
    """Score undisturbed runs."""
    return {
        "false alarms": share(
            episodes, lambda r: _succeeds(r) and r.truth.onset is None, lambda r: r.false_alarm
        ),
        "failure F1": resampled(list(map(_counts, episodes)), _f1),
        "rewinds caught": share(episodes, lambda run: run.truth.kind == "rewound", lambda run: run.caught),
        "DONE": share(episodes, _succeeds, _done),
        "DONE in time": share(episodes, _succeeds, lambda run: run.done_in_time),
        "DONE, made failures": share(
            episodes, lambda r: not _succeeds(r) and r.truth.kind != "failed", _done
        ),
        "DONE, real failures": share(episodes, lambda run: run.truth.kind == "failed", _done),
        "error": over_frames(episodes, lambda frames: float(frames[:, 1].mean())),
    }


def rulings(episodes: Episodes) -> dict[str, int]:
    """Count what `score` calls the successes and the failures, as they were recorded."""
    found = Counter((run.truth.kind, run.ruling) for runs in episodes for run in runs)
    return {
        f"{truth}: {ruling}": found[kind, ruling]
        for truth, kind in (("successes", "good"), ("failures", "failed"))
        for ruling in ("success", "unsure", "failure")
    }


def robustness(episodes: Episodes) -> dict[str, Figure | None]:
    """Score disturbed runs."""
    return {
        "confident and wrong": over_frames(
            episodes, lambda f: float(np.mean((f[:, 0] >= CONFIDENT) & (f[:, 1] > WRONG) & (f[:, 2] > 0)))
        ),
        "UNSURE": over_frames(episodes, lambda frames: float(1 - frames[:, 2].mean())),
        "DONE": share(episodes, lambda _: True, _done),
        "error": over_frames(episodes, lambda frames: float(frames[:, 1].mean())),
        "AUROC": over_frames(episodes, auroc),
    }


def written(figures: dict[str, Figure | None]) -> dict[str, str | None]:
    """Shares become percentages."""

    def text(name: str, figure: Figure) -> str:
        scale, digits = (1, 3) if name in ("failure F1", "error", "AUROC") else (100, 1)
        return "{:.{n}f} ({:.{n}f}-{:.{n}f})".format(*(scale * abs(one) for one in figure), n=digits)

    return {name: figure and text(name, figure) for name, figure in figures.items()}
