"""Finds the attempts in a long recording from its pictures alone, as repetitions of one of them.

Only frames that move take part, so waiting counts for nothing. One attempt's frames are the *template*.
A hidden Markov model walks through it in order for each attempt, and idles in between, as during a reset.
It runs on what the frames show and on where they move, and the better result counts.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.data.annotations.attempts import Span
from egotsr_ros.data.motion import Thumbnail, change
from egotsr_ros.data.rests import FULL_REST, Floats, quiet

Matches: TypeAlias = list[tuple[int, int]]
"""Each one's first and last moving frame."""
Matrix: TypeAlias = NDArray[np.float32]

RATE = 3.0
"""The frames a second that it is made for."""
SHORTEST, LONGEST, SEARCHED = 9, 400, 900
"""In moving frames: a cycle's least and greatest length, and how many are searched for it."""
DIMENSIONS, BLOCK = 48, 1024
STEP_COSTS = np.array([0.1, 0.0, 0.1, 0.3], np.float32)[:, None]
"""What it costs to advance through the template by 0 to 3 of its frames."""
WEIGHT, BAR = 0.15, 0.35
"""A frame's fit is from 0 at the template's average frame to 1 at its nearest. It pays above the bar."""
NEAREST = 0.2
"""In the search for the cycle, a frame pays where it is among this share of its nearest."""
BACK = 1.2
"""A later attempt starts nearer to the first one's start than this many times that one's usual distance.

Without a reset and a pause in between, it has to start three times as near.
"""
ROUNDS = 2


@dataclass(frozen=True)
class Film:
    """The frames of a recording that move."""

    times: Floats
    before: Floats
    """The time of the recording's frame before each."""
    motions: Matrix
    """Where each moves, which does not depend on the light or on what lies around."""
    looks: Matrix
    """What each shows."""

    @classmethod
    def of(cls, times: Sequence[float], thumbnail: Callable[[int], Thumbnail]) -> "Film":
        """Read each frame's thumbnail a few times, holding few of them at once."""
        clock = np.array(times, float)
        changes = np.array([change(*pair) for pair in pairwise(map(thumbnail, range(len(clock))))])
        moving = np.flatnonzero(~quiet(changes)) + 1

        def pictures(indices: NDArray[np.intp]) -> Matrix:
            cells = np.array([thumbnail(index) for index in indices], np.float32).reshape(-1, 12, 2, 16, 2, 3)
            return np.asarray(cells.mean((2, 4)).reshape(len(indices), 12 * 16 * 3))

        def motions(indices: NDArray[np.intp]) -> Matrix:
            moved = np.sqrt(np.abs(pictures(indices) - pictures(indices - 1)))
            return np.asarray(moved / (np.linalg.norm(moved, axis=1, keepdims=True) + 1e-6))

        return cls(clock[moving], clock[moving - 1], _reduced(motions, moving), _reduced(pictures, moving))

    @property
    def rested(self) -> Floats:
        """From 0 to 1, how long the picture stood still before each frame, and after the last."""
        return np.concatenate([[1], np.minimum((self.before[1:] - self.times[:-1]) / FULL_REST, 1), [1]])


def _reduced(rows: Callable[[NDArray[np.intp]], Matrix], frames: NDArray[np.intp]) -> Matrix:
    """Return the main components of the frames' rows."""
    sample = rows(frames[:: len(frames) // LONGEST + 1])
    centre = sample.sum(0) / max(len(sample), 1)
    basis = np.linalg.svd(sample - centre, full_matrices=False)[2][:DIMENSIONS].T
    return np.concatenate(
        [(rows(one) - centre) @ basis for one in np.array_split(frames, len(frames) // BLOCK + 1)]
    )


def find_attempts(film: Film, example: Span) -> list[Span]:
    """Return the repetitions of an attempt that was marked."""
    marked = slice(*np.searchsorted(film.times, example, "right"))
    return _best(film, [_matches(film, rows, rows[marked]) for rows in (film.motions, film.looks)])


def find_repeats(film: Film) -> list[Span]:
    """Return the attempt that the recording opens with and its repetitions, or nothing if it has none."""
    found = (_matches(film, rows, _opening_attempt(rows, film.rested)) for rows in (film.motions, film.looks))
    return _best(film, [matches for matches in found if _starts_over(film, matches)])


def _best(film: Film, choices: Sequence[Matches]) -> list[Span]:
    """Take those that rest at their ends most often. Each runs from just before its first frame."""
    rested = film.rested
    best = max(choices, key=lambda own: sum(rested[a] * rested[b + 1] + 1e-3 for a, b in own), default=())
    return [(float(film.before[first]), float(film.times[last])) for first, last in best]


def _starts_over(film: Film, matches: Matches) -> bool:
    """A task that repeats a motion is one attempt, as long as the scene does not come back to its start."""
    if len(matches) < 2:
        return False
    (opening, over), *later = matches
    away = np.linalg.norm(film.looks - film.looks[opening], axis=1)
    back = np.median([away[max(first - 3, over) : first + 2].min() for first, _ in later])
    reset = np.median([after[0] - before[1] for before, after in pairwise(matches)]) > SHORTEST / 2
    paused = film.rested[[first for first, _ in later]].any()
    return bool(back < (BACK if reset and paused else BACK / 3) * np.quantile(away[opening : over + 1], 0.75))


def _matches(film: Film, rows: Matrix, template: Matrix) -> Matches:
    return _align(rows, template, film.rested)[1] if len(template) > SHORTEST // 3 else []


def _opening_attempt(features: Matrix, rested: Floats) -> Matrix:
    """Find the shortest opening that explains what follows, and in it the place where most cycles rest."""
    features = features[:SEARCHED]
    count, most = len(features), min(len(features) * 2 // 3, LONGEST)
    if most < SHORTEST:
        return features[:0]
    ranks = _distances(features, features[:most]).argsort(1).argsort(1)
    pays = np.asarray(NEAREST - ranks / most, np.float32)
    lengths = np.unique(np.geomspace(SHORTEST, most, 28).astype(int))
    free = np.ones(count + 1)
    pay = np.array([_walk(pays[n:, :n], free[n:])[0] / (count - n) for n in lengths])
    length = int(lengths[np.argmax(pay >= 0.75 * pay.max())])
    path, matches = _align(features, features[:length], free)
    near = length // 25 + 1
    votes = np.zeros((max(len(matches), 1), length))
    for vote, (first, last) in zip(votes, matches, strict=False):
        for frame in range(first, min(last + near + 1, count)):
            place = path[frame] if frame <= last else length - 1
            around = vote[max(place - near, 0) : place + near + 1]
            around[:] = np.maximum(around, rested[frame + 1])
    with_resets = np.mean(path >= 0) > 0.75
    shares = votes.mean(0)[: length * 4 // 5 if with_resets else None]
    shares[: length // 4] = 0
    return features[: int(shares.argmax()) + near if shares.max() > 0.25 else length]


def _align(features: Matrix, template: Matrix, rested: Floats) -> tuple[NDArray[np.intp], Matches]:
    """Match, then average the matches into a better template, and discount what differs between them."""
    for again in range(ROUNDS + 1):
        _, path, matches = _walk(_fits(features, template), rested)
        places, inside = path[path >= 0], features[path >= 0]
        if again == ROUNDS or len(places) < 1.5 * len(template):
            break
        template = template.copy()
        np.add.at(template, places, inside)
        template /= 1 + np.bincount(places, minlength=len(template))[:, None]
        spread, axes = np.linalg.eigh(np.atleast_2d(np.cov((inside - template[places]).T)))
        whiten = (axes / np.sqrt(spread + spread.mean() + 1e-6)).astype(np.float32)
        features, template = features @ whiten, template @ whiten
    return path, matches


def _fits(features: Matrix, template: Matrix) -> Matrix:
    fits = np.empty((len(features), len(template)), np.float32)
    for first in range(0, len(features), BLOCK):
        apart = _distances(features[first : first + BLOCK], template)
        usual = apart.mean(1, keepdims=True)
        fit = (usual - apart) / (usual - apart.min(1, keepdims=True) + 1e-6)
        fits[first : first + BLOCK] = WEIGHT * (fit.clip(-1) - BAR)
    return fits


def _distances(rows: Matrix, columns: Matrix) -> Matrix:
    powers = np.square(rows).sum(1)[:, None] + np.square(columns).sum(1) - 2 * rows @ columns.T
    return np.asarray(np.sqrt(powers.clip(0)))


def _walk(pay: Matrix, rested: Floats) -> tuple[float, NDArray[np.intp], Matches]:
    """Viterbi's algorithm. Return the best walk's pay, each frame's place or -1, and the matches' ends.

    Entering or leaving the template costs 1, less how long the picture `rested` there.
    """
    count, length = pay.shape
    scores, idle = np.full(length + 3, -np.inf), 0.0
    earlier = np.lib.stride_tricks.sliding_window_view(scores, length)[::-1]
    steps, left = np.zeros(pay.shape, np.int8), np.zeros(count + 1, bool)
    for frame in range(count + 1):
        toll = 1 - rested[frame]
        left[frame], idle = scores[-1] - toll > idle, max(idle, scores[-1] - toll)
        if frame < count:
            scores[2] = idle - toll
            ways = earlier - STEP_COSTS
            steps[frame], scores[3:] = ways.argmax(0), ways.max(0) + pay[frame]
    path, matches, place, last = np.full(count, -1), [], -1, 0
    for frame in reversed(range(count)):
        if place < 0 and left[frame + 1]:
            place, last = length - 1, frame
        if place >= 0:
            path[frame], place = place, place - int(steps[frame, place])
            matches += [(frame, last)] * (place < 0)
    return idle, path, matches[::-1]
