"""Long recordings in; an annotations file that cuts them into attempts out."""

import logging
import math
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from egotsr_ros.core import EgotsrError, Episode, SourceError
from egotsr_ros.core.output import require_free, require_outside
from egotsr_ros.core.threads import stop_if_unwanted
from egotsr_ros.data.annotations.attempts import Span
from egotsr_ros.data.jobs.fingerprint import Fingerprinter
from egotsr_ros.data.jobs.results import Results
from egotsr_ros.data.jobs.workspace import Workspace, workspace
from egotsr_ros.data.motion import MotionFinder
from egotsr_ros.data.repetitions import RATE, Film, find_attempts, find_repeats
from egotsr_ros.data.sources import Selection
from egotsr_ros.data.sources.annotate import FOLDER_FILE
from egotsr_ros.data.sources.catalog import Listed, Sources, as_paths, list_episodes
from egotsr_ros.judges.runtime import count_threads
from egotsr_ros.reports.cut_rows import recording_of, span_of, write_attempts
from egotsr_ros.reports.cuts import SHOWN
from egotsr_ros.workflows.following import Following, Options

__all__ = ["split"]

log = logging.getLogger(__name__)


def split(
    sources: Sources,
    out: str | Path,
    judge: str | Path | None = None,
    *,
    ray: str | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Write `out/annotations.csv`, and return its `attempts` and the recordings that were `skipped`.

    `ray` and the `options` are those of `score`. Without a `judge` only `selection` counts, and the attempts
    are the repetitions of the first that annotations mark, or else of what the recording opens with.
    """
    out, roots, chosen = Path(out), as_paths(sources), Options(**options)
    selection = chosen.selection or Selection()
    if not selection.split:
        raise EgotsrError("--no-split leaves nothing to cut: leave it out")
    if judge is None and (chosen.reference or chosen.goal_image):
        raise EgotsrError("a reference or goal image needs --judge")
    require_free(out)
    require_outside(out, roots, "where its file would describe no recording")
    every = list_episodes(roots, replace(selection, episodes=None), left_out=True)
    told = [one for one in every if one.stretch or one.excluded or one.episode.single]
    marked: dict[str, list[Listed]] = defaultdict(list)
    for one in told:
        if one.stretch:
            marked[one.stretch.recording].append(one)
    following = None if judge is None else Following(roots, judge, chosen)
    with workspace(out) as work:
        if following:
            found = [_with_mark(one, kept.ruling.judged) for one, _, kept in following.judge_all(work, ray)]
            skipped = following.skipped
            for name in marked:
                log.info(
                    "annotations have cut %s already, so the judge looks for no more attempts in it", name
                )
        else:
            found, skipped = _by_repetition(roots, selection, marked, work, ray)
        # What the annotations said of episodes that were not looked at must not be lost either.
        seen = {(one.stretch or one.episode.name) for one in found}
        found += [one for one in told if (one.stretch or one.episode.name) not in seen]
        write_attempts(work.folder / FOLDER_FILE, found)
    return {
        "attempts": [_summary(one) for one in found if not one.excluded],
        "skipped": [{"name": name, "reason": reason} for name, reason in skipped.items()],
    }


def _with_mark(one: Listed, judged: str) -> Listed:
    return replace(one, episode=replace(one.episode, judged=judged))


def _summary(one: Listed) -> dict[str, Any]:
    start, end = span_of(one)
    recording = recording_of(one)
    return {
        "recording": recording,
        "start": start,
        "end": end,
        "task": one.episode.task,
        "judged": one.episode.judged,
    }


@dataclass(frozen=True)
class _Found:
    spans: Sequence[Span] = ()
    problem: str = ""


@dataclass(frozen=True)
class _Search:
    """Looks in a recording for attempts like the `example`, or else like what it opens with."""

    episode: Episode
    example: Span | None

    def run(self) -> _Found:
        try:
            film = _film(self.episode)
        except SourceError as error:
            return _Found(problem=str(error))
        return _Found(find_attempts(film, self.example) if self.example else find_repeats(film))


def _by_repetition(
    roots: Sequence[Path],
    selection: Selection,
    marked: dict[str, list[Listed]],
    work: Workspace,
    ray: str | None,
) -> tuple[list[Listed], dict[str, str]]:
    """Return the attempts, and why each skipped recording was. The marked attempts stay as they are."""
    recordings = {recording_of(one): one for one in list_episodes(roots, selection)}
    bare = replace(selection, annotations=None, folder_annotations=False, episodes=None)
    wholes = {one.episode.name: one for one in list_episodes(roots, bare)} if marked else {}
    searched = {}
    for name, one in recordings.items():
        if one.stretch and (whole := wholes.get(name)):
            searched[name] = replace(whole, episode=replace(whole.episode, task=one.episode.task))
        elif not (one.episode.single or one.stretch):
            searched[name] = one
    jobs = [
        _Search(
            replace(one.episode, joints=None),
            _example(one, marked[name]) if recordings[name].stretch else None,
        )
        for name, one in searched.items()
    ]
    results = Results(_Found, work, list(map(Fingerprinter(), jobs)))
    results.complete(jobs, min(count_threads(), len(jobs)), ray)
    found = dict(zip(searched, results, strict=True))
    attempts, skipped = [], {name: one.problem for name, one in found.items() if one.problem}
    if len(skipped) == len(recordings):
        raise SourceError(f"no recording could be read: {next(iter(skipped.values()))}")
    for name, one in recordings.items():
        if name not in found:
            attempts.append(one)
        elif name not in skipped and one.stretch:
            attempts += _beside_marked(searched[name], marked[name], found[name].spans)
        elif name not in skipped:
            attempts += _clips(one, found[name].spans) or [one]
    return attempts, skipped


def _spans(whole: Listed, marked: Sequence[Listed]) -> list[Span]:
    return [
        (one.stretch.start - whole.origin, one.stretch.end - whole.origin) for one in marked if one.stretch
    ]


def _example(whole: Listed, marked: Sequence[Listed]) -> Span:
    """Return the first marked attempt that did not fail."""
    bad = [one.excluded or one.episode.outcome.value == "failure" for one in marked]
    return _spans(whole, marked)[bad.index(min(bad))]


def _beside_marked(whole: Listed, marked: Sequence[Listed], found: Sequence[Span]) -> list[Listed]:
    spans = _spans(whole, marked)
    new = [(a, b) for a, b in found if all(b + SHOWN <= start or end <= a for start, end in spans)]
    return sorted([*marked, *_clips(whole, new)], key=lambda one: one.stretch or ())


def _film(episode: Episode) -> Film:
    times, total = [], math.ceil(episode.seconds * RATE)
    with tempfile.TemporaryFile() as scratch:
        thumbnails = MotionFinder(scratch)
        for frame in tqdm(episode.frames(RATE), episode.name, total, leave=False, disable=None, unit="frame"):
            stop_if_unwanted()
            times.append(frame.time)
            thumbnails.add(frame.image)
        return Film.of(times, thumbnails.at)


def _clips(whole: Listed, spans: Sequence[Span]) -> list[Listed]:
    limits = [*(start for start, _ in spans[1:]), math.inf]
    return [
        whole.cut(whole.episode.name, start, min(end + SHOWN, limit))
        for (start, end), limit in zip(spans, limits, strict=False)
    ]
