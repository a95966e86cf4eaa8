"""`egotsr inspect`: what a recording holds."""

import argparse
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from egotsr_ros.cli.options import add_source_options, add_sources, selection
from egotsr_ros.core import Outcome, SourceError
from egotsr_ros.core.plural import counted
from egotsr_ros.data.sources.catalog import Listed, list_episodes


def configure(parser: argparse.ArgumentParser) -> None:
    add_sources(parser, "a rosbag, a LeRobot or AgiBot dataset, a video, or a folder of them")
    parser.add_argument("--json", action="store_true", help="print JSON, with every subtask and camera")
    add_source_options(parser)


def run(args: argparse.Namespace) -> None:
    listed = list_episodes(args.sources, selection(args))
    if all(one.problem for one in listed):
        raise SourceError(listed[0].problem)
    if args.json:
        print(json.dumps({"episodes": [_describe(one) for one in listed]}, indent=2))
    else:
        for line in (*_table(listed), "", *_summary(listed)):
            # Names and tasks come from the recording, and must not drive the terminal.
            print("".join(char if char.isprintable() else "?" for char in line).rstrip())


def _describe(listed: Listed) -> dict[str, Any]:
    episode = listed.episode
    return {
        "name": episode.name,
        "number": listed.number,
        "task": episode.task,
        "seconds": round(episode.seconds, 3),
        "camera": episode.camera,
        "cameras": {name: asdict(camera) for name, camera in episode.cameras.items() if name},
        "subtasks": [
            {"text": step.text, "start": round(step.start, 3), "end": round(step.end, 3)}
            for step in episode.subtasks
        ],
        "outcome": episode.outcome.value,
        "outcome_known": episode.outcome_known,
        "judged": episode.judged or None,
        "error": listed.problem or None,
    }


def _table(listed: Sequence[Listed]) -> Iterator[str]:
    wide = max(len("episode"), *(len(one.episode.name) for one in listed))
    digits = max(len(str(one.number)) for one in listed)
    yield f"{'#':>{digits}}  {'episode':<{wide}}  seconds  frames  subtasks  outcome  task"
    for one in listed:
        episode = one.episode
        outcome = episode.outcome.value if episode.outcome_known else "-"
        cells = (
            f"{episode.seconds:7.1f}  {episode.cameras[episode.camera].frames:6}  "
            f"{len(episode.subtasks):8}  {outcome:7}  {episode.task or '-'}"
        )
        cells = f"unreadable: {one.problem}" if one.problem else cells
        yield f"{one.number:>{digits}}  {episode.name:<{wide}}  {cells}"
        if len(listed) == 1:
            yield from (
                f"    {step.start:7.1f} to {step.end:.1f} s  {step.text}" for step in episode.subtasks
            )


def _summary(listed: Sequence[Listed]) -> Iterator[str]:
    episodes = [one.episode for one in listed if not one.problem]
    chosen = {episode.camera for episode in episodes}
    cameras = {
        (name, camera.width, camera.height): None
        for episode in episodes
        for name, camera in episode.cameras.items()
    }
    for name, width, height in cameras:
        size = f"{width}x{height}" if width else "unreadable"
        yield f"camera {name}  {size}{'  (chosen)' if name in chosen else ''}"
    counts = {
        "with subtasks": sum(bool(episode.subtasks) for episode in episodes),
        "without subtasks": sum(not episode.subtasks for episode in episodes),
        "failed": sum(episode.outcome is Outcome.FAILURE for episode in episodes),
        "unreadable": len(listed) - len(episodes),
    }
    parts = ", ".join(f"{count} {kind}" for kind, count in counts.items() if count)
    seconds = sum(episode.seconds for episode in episodes)
    yield f"{counted(len(listed), 'episode')}, {seconds:.1f} s: {parts}"
    if doubted := sum(episode.doubted for episode in episodes):
        yield f"{doubted} that a judge called no success: teach leaves them out until you review them."
    if unknown := sum(not episode.outcome_known for episode in episodes) - doubted:
        yield f"{unknown} with no outcome given: teach takes them as successes; --annotations marks failures."
    if not all(episode.task for episode in episodes):
        yield "Give the missing instructions with --task, --task-topic or --annotations."
