"""Long recordings in; an annotations file that cuts them into attempts out."""

import logging
import math
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from egotsr_ros.core import EgotsrError, SourceError
from egotsr_ros.core.output import require_free, require_outside, staged
from egotsr_ros.data.annotations.attempts import Span
from egotsr_ros.data.motion import MotionFinder
from egotsr_ros.data.repetitions import RATE, Film, find_attempts, find_repeats
from egotsr_ros.data.sources import Selection
from egotsr_ros.data.sources.annotate import FOLDER_FILE
from egotsr_ros.data.sources.catalog import Listed, Sources, as_paths, list_episodes
from egotsr_ros.reports.cut_rows import recording_of, span_of, write_attempts
from egotsr_ros.reports.cuts import SHOWN
from egotsr_ros.workflows.following import Following, Options

__all__ = ["split"]

log = logging.getLogger(__name__)


def split(
    sources: Sources, out: str | Path, judge: str | Path | None = None, **options: Any
) -> dict[str, Any]:
    """Write `out/annotations.csv`, and return its `attempts` and the recordings that were `skipped`.

    The `options` are those of `replay`. Without a `judge` only `selection` counts, and the attempts are the
    repetitions of the first that annotations mark, or else of what the recording opens with.
    """
    out, roots, chosen = Path(out), as_paths(sources), Options(**options)
    selection = chosen.selection or Selection()
    if not selection.split:
        raise EgotsrError("--no-split leaves nothing to cut: leave it out")
    if judge is None and (chosen.reference or chosen.goal_image):
        raise EgotsrError("a reference or goal image needs --judge")
    require_free(out)
    require_outside(out, roots, "where its file would describe no recording")
    skipped: dict[str, str] = {}
    listed = list_episodes(roots, replace(selection, episodes=None), left_out=True)
    marked: dict[str, list[Listed]] = defaultdict(list)
    for one in listed:
        if one.stretch:
            marked[one.stretch.recording].append(one)
    if judge is None:
        found = list(_by_repetition(roots, selection, marked, skipped))
    else:
        following = Following(roots, judge, chosen)
        found = [_with_mark(one.listed, one.ruling.judged) for one in following.start(holding=True)]
        skipped = following.skipped
        for name in marked:
            log.info("annotations have cut %s already, so the judge looks for no more attempts in it", name)
    # What the annotations said of episodes that were not looked at must not be lost either.
    seen = {(one.stretch or one.episode.name) for one in found}
    told = [one for one in listed if one.stretch or one.excluded or one.episode.single]
    found += [one for one in told if (one.stretch or one.episode.name) not in seen]
    with staged(out) as folder:
        write_attempts(folder / FOLDER_FILE, found)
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


def _by_repetition(
    roots: Sequence[Path], selection: Selection, marked: dict[str, list[Listed]], skipped: dict[str, str]
) -> Iterator[Listed]:
    listed, read = list_episodes(roots, selection), False
    bare = replace(selection, annotations=None, folder_annotations=False, episodes=None)
    wholes = {one.episode.name: one for one in list_episodes(roots, bare)} if marked else {}
    for name, one in {recording_of(one): one for one in listed}.items():
        whole = wholes.get(name) if one.stretch else one
        try:
            if whole and one.stretch:
                yield from _like_marked(
                    replace(whole, episode=replace(whole.episode, task=one.episode.task)), marked[name]
                )
            elif one.episode.single or one.stretch:
                yield one
            else:
                yield from _clips(one, find_repeats(_film(one))) or [one]
            read = True
        except SourceError as error:
            skipped[name] = str(error)
    if not read:
        raise SourceError(f"no recording could be read: {next(iter(skipped.values()))}")


def _like_marked(whole: Listed, marked: Sequence[Listed]) -> list[Listed]:
    """The marked attempts stay as they are, and the first that did not fail is the example."""
    spans = [
        (one.stretch.start - whole.origin, one.stretch.end - whole.origin) for one in marked if one.stretch
    ]
    bad = [one.excluded or one.episode.outcome.value == "failure" for one in marked]
    found = find_attempts(_film(whole), spans[bad.index(min(bad))])
    new = [(a, b) for a, b in found if all(b + SHOWN <= start or end <= a for start, end in spans)]
    return sorted([*marked, *_clips(whole, new)], key=lambda one: one.stretch or ())


def _film(one: Listed) -> Film:
    episode, times = one.episode, []
    total = math.ceil(episode.seconds * RATE)
    with tempfile.TemporaryFile() as scratch:
        thumbnails = MotionFinder(scratch)
        for frame in tqdm(episode.frames(RATE), episode.name, total, leave=False, disable=None, unit="frame"):
            times.append(frame.time)
            thumbnails.add(frame.image)
        return Film.of(times, thumbnails.at)


def _clips(whole: Listed, spans: Sequence[Span]) -> list[Listed]:
    limits = [*(start for start, _ in spans[1:]), math.inf]
    return [
        whole.cut(whole.episode.name, start, min(end + SHOWN, limit))
        for (start, end), limit in zip(spans, limits, strict=False)
    ]
