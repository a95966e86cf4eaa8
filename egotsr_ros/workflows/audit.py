"""Demonstrations in; the bad ones, each with its reason, and the list to keep out."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, astuple, fields, replace
from pathlib import Path
from typing import Any

from egotsr_ros.core import Episode, Frame, Progress, SourceError, State, Task
from egotsr_ros.core.output import require_free, staged, write_csv, write_json, write_page
from egotsr_ros.core.plural import counted
from egotsr_ros.core.wording import meaning
from egotsr_ros.data.duplicates import find_copies
from egotsr_ros.data.images import decode_image, encode_jpeg
from egotsr_ros.data.shards import ShardConfig
from egotsr_ros.data.shards.jobs import MOTIONLESS, TOO_SHORT, TOO_STILL
from egotsr_ros.data.sources import Selection
from egotsr_ros.data.sources.catalog import Listed, Sources, as_paths, list_episodes
from egotsr_ros.data.sources.endings import held
from egotsr_ros.reports.audit_report import EXAMPLES, Finding, Question, audit_page
from egotsr_ros.reports.chart import deciding_frames
from egotsr_ros.reports.faults import Fault, Signs, find_faults
from egotsr_ros.reports.keep_lists import require_distinct_numbers, write_keep_lists
from egotsr_ros.reports.page import strip
from egotsr_ros.reports.runs import THUMBNAIL, Run
from egotsr_ros.training.episodes import CameraEpisode, sharded, takes_of
from egotsr_ros.training.tasks import MAX_TASKS, check_seed

__all__ = ["audit"]

FORMAT_VERSION = 1
MAX_EPISODES, MAX_HOURS = 2000, 10
LEAST, ENOUGH = 4, 15
"""A task needs this many episodes to be checked, and this many for few good ones to be flagged."""
CERTAIN = 10.0
"""The severity of a fault that takes no judgement, such as a copy."""
UNNAMED = "the task"
PARTIAL = "The lists to keep hold only episodes that --episodes chose."


def audit(
    sources: Sources,
    out: str | Path,
    *,
    selection: Selection | None = None,
    seed: int = 0,
    device: str = "auto",
) -> dict[str, Any]:
    """Write the report and the lists to keep to `out`, and return its metrics."""
    check_seed(seed)
    require_free(Path(out))
    roots = as_paths(sources)
    listed = list_episodes(roots, selection or Selection())
    require_distinct_numbers(listed)
    episodes = [
        replace(held(one.episode), task=one.episode.task or UNNAMED, judged="", single=True) for one in listed
    ]
    _check(episodes)
    with staged(Path(out)) as folder:
        # torch takes seconds to import, so bad input is refused before it.
        from egotsr_ros.calibration.cross_validation import cross_validate

        with sharded([episodes], ShardConfig(validation=0, test=0), folder) as (shards,):
            stored = {episode.name: episode for episode in takes_of(shards)}
            order = [stored[one.name].record for one in episodes if one.name in stored]
            sizes = Counter(meaning(record.task) for record in order)
            copies = find_copies(shards, sorted(order, key=lambda record: -sizes[meaning(record.task)]))
            tasks, taught, strays = _group([stored[one.name] for one in order if one.name not in copies])
            stated = {one.name for one in episodes if one.outcome_known}
            read, kinds = cross_validate(tasks, taught, strays, stated, seed, device)
            signs = {name: one for name, (one, _) in read.items()}
            faults = _faults(taught, strays, signs, [one.good for one in kinds])
            asked = {task: one for task, one in enumerate(kinds) if not one.certain}
            questions = [
                Question(tasks[task].instruction, (one.good, one.bad)) for task, one in asked.items()
            ]
            unsettled = {one.name for one in taught if one.task in asked and not one.failed}
            shown = (name for one in questions for kind in one.kinds for name in kind[:EXAMPLES])
            endings = {name: _ending(stored[name]) for name in shown}
            faults = {name: fault for name, fault in faults.items() if name not in unsettled}
            faults |= {
                name: Fault(CERTAIN, "duplicate", f"it is a copy of {of}") for name, of in copies.items()
            }
            faults |= {skip.name: _unusable(skip.reason) for skip in shards.skipped}
            pictures = {one.name: _first_frame(one) for one in episodes if one.name not in stored}
            for one in (one for one in episodes if one.name in stored):
                _, estimates = read[copies.get(one.name, one.name)]
                pictures[one.name] = _frames(one, stored[one.name], estimates, faults.get(one.name))
        findings = sorted((_finding(one, faults, unsettled) for one in listed), key=_rank)
        dropped = {one.episode for one in findings if one.verdict == "drop"}
        metrics = {
            "version": FORMAT_VERSION,
            "episodes": list(map(asdict, findings)),
            "keep": write_keep_lists(folder, roots, listed, dropped),
            "warnings": list(map(str, questions))
            + _warnings(tasks, taught, dropped)
            + [PARTIAL] * bool(selection and selection.episodes),
            "questions": [{"task": one.task, "kinds": list(one.kinds)} for one in questions],
        }
        write_csv(folder / "audit.csv", [one.name for one in fields(Finding)], map(astuple, findings))
        write_json(folder / "metrics.json", metrics)
        write_page(folder, [audit_page(metrics, findings, pictures, questions, endings)])
    return metrics


def _check(episodes: Sequence[Episode]) -> None:
    hours = sum(one.seconds for one in episodes) / 3600
    if len(episodes) > MAX_EPISODES or hours > MAX_HOURS:
        raise SourceError(
            f"audit takes at most {MAX_EPISODES} episodes and {MAX_HOURS} hours, not {len(episodes)} and "
            f"{hours:.1f}: choose some with --episodes"
        )
    _require_enough(max(Counter(meaning(one.task) for one in episodes).values()))


def _require_enough(most: int) -> None:
    if most < LEAST:
        raise SourceError(
            f"audit learns from the episodes themselves, so it needs {LEAST} different successes of "
            f"one task, and there are {most}. Give more, or --task if the instructions word one task"
        )


def _group(episodes: Sequence[CameraEpisode]) -> tuple[list[Task], list[CameraEpisode], list[CameraEpisode]]:
    """Return the tasks that have enough episodes, their episodes, and the other episodes."""
    sizes = Counter(meaning(episode.record.task) for episode in episodes if not episode.failed)
    _require_enough(max(sizes.values(), default=0))
    keys = [key for key, size in sizes.most_common(MAX_TASKS) if size >= LEAST]
    taught = [
        replace(episode, task=keys.index(key))
        for episode in episodes
        if (key := meaning(episode.record.task)) in keys
    ]
    tasks = [
        Task(next(episode.record.task for episode in taught if episode.task == task))
        for task in range(len(keys))
    ]
    return tasks, taught, [episode for episode in episodes if meaning(episode.record.task) not in keys]


def _faults(
    taught: Sequence[CameraEpisode],
    strays: Sequence[CameraEpisode],
    signs: Mapping[str, Signs],
    good: Sequence[Sequence[str]],
) -> dict[str, Fault]:
    faults: dict[str, Fault] = {}
    for task, usual in enumerate(good):
        names = [episode.name for episode in taught if episode.task == task and not episode.failed]
        found = find_faults([signs[name] for name in names], [signs[name] for name in usual])
        faults |= dict(zip(names, found, strict=True))
    for episode in strays:
        if rival := signs[episode.name].rival:
            reason = f"it is labelled {episode.record.task!r}, and ends as {rival!r} does"
            faults[episode.name] = Fault(2.0, "mislabelled", reason)
    annotated = Fault(CERTAIN, "failed", "it is annotated as a failure")
    return faults | {episode.name: annotated for episode in (*taught, *strays) if episode.failed}


def _unusable(reason: str) -> Fault:
    kinds = {MOTIONLESS: "frozen", TOO_STILL: "cut short", TOO_SHORT: "cut short"}
    kind = next((kind for start, kind in kinds.items() if reason.startswith(start)), "unreadable")
    return Fault(CERTAIN, kind, reason)


def _finding(listed: Listed, faults: Mapping[str, Fault], unsettled: Collection[str]) -> Finding:
    name, number = listed.episode.name, listed.number
    if (fault := faults.get(name)) is None:
        why = "ends in two ways" if name in unsettled else "is too rare to be learnt"
        return Finding(name, number, "unchecked", "", None, None, f"{listed.episode.task or UNNAMED!r} {why}")
    severity = round(max(fault.severity, 0.0), 2)
    if fault.severity <= 1:
        return Finding(name, number, "keep", "", severity, None, "")
    time = None if fault.time is None else round(min(fault.time, listed.episode.seconds), 2)
    return Finding(name, number, "drop", fault.kind, severity, time, fault.reason)


def _rank(finding: Finding) -> float:
    return -(finding.severity or 0.0)


def _frames(
    episode: Episode, stored: CameraEpisode, estimates: Sequence[Progress], fault: Fault | None
) -> str:
    """Read the shards' pictures, which is quicker than decoding the recording again."""
    frames = map(Frame, stored.record.times, stored.shards.images(stored.record))
    if fault and fault.severity > 1 and fault.kind == "failed" and estimates[-1].state is State.DONE:
        # These heads have no bar for what an ending lacks. With one, the tracker would have said this.
        estimates = [
            replace(one, state=State.UNSURE) if one.state is State.DONE else one for one in estimates
        ]
    run = Run(replace(episode, reader=lambda camera, rate: frames), Task(episode.task), estimates)
    shown = fault.time if fault and fault.severity > 1 else None
    return deciding_frames(run, episode.seconds / 2 if shown is None else shown)


def _ending(episode: CameraEpisode) -> bytes:
    *_, last = episode.shards.jpegs(episode.record)
    return encode_jpeg(decode_image(last), THUMBNAIL)


def _first_frame(episode: Episode) -> str:
    with suppress(SourceError):
        for frame in episode.frames():
            return strip([("0.0 s", encode_jpeg(frame.image, THUMBNAIL))])
    return ""


def _warnings(tasks: Sequence[Task], episodes: Sequence[CameraEpisode], dropped: set[str]) -> list[str]:
    warnings = []
    for index, task in enumerate(tasks):
        bad = [
            episode.name in dropped for episode in episodes if episode.task == index and not episode.failed
        ]
        if len(bad) < ENOUGH:
            warnings.append(
                f"{task.instruction!r} has {counted(len(bad), 'episode')}. "
                f"Under {ENOUGH}, good ones get flagged."
            )
        elif sum(bad) > len(bad) / 3:
            warnings.append(
                f"Over a third of {task.instruction!r} is flagged. Either many fail, or it is done in "
                "many ways: look at them before you drop them."
            )
    return warnings
