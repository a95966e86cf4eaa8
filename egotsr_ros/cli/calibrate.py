"""`egotsr calibrate`"""

import argparse
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from egotsr_ros.cli import options
from egotsr_ros.data.sources.selection import format_numbers
from egotsr_ros.judges.card import CARD_FILE, read_card
from egotsr_ros.reports.commands import beside, command

VERDICTS = {
    "fit": "is fit to use.",
    "limited": "is fit to use only with care:",
    "unfit": "is not fit to use:",
    "untested": "is untested, so do not rely on it yet:",
}
NAMED = 12


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    options.add_demonstrations(parser)
    parser.add_argument("--judge", required=True, help=options.JUDGE)
    options.add_runtime(parser)
    options.add_extra_camera(parser, "another camera to make a ladder for")


def run(args: argparse.Namespace) -> None:
    """Calibrate, and say whether the judge is fit to use."""
    from egotsr_ros.workflows.calibrate import calibrate

    measured = calibrate(
        args.sources,
        args.judge,
        args.out,
        selection=options.selection(args),
        extra_cameras=args.extra_camera or (),
        device=args.device,
        false_alarms=args.false_alarms,
        precision=args.precision,
        model=args.model,
        subtasks=args.subtasks,
    )
    print_calibration(measured, args.out, args)


def print_calibration(
    measured: dict[str, Any], out: Path, args: argparse.Namespace | None = None, notes: Sequence[str] = ()
) -> None:
    """Print the verdict, the `notes` on what was done, the figures, and what to do next.

    `args` are those of a command that read recordings.
    """
    verdict, doubtful = measured["verdict"], measured["look_at"]
    print(f"{out} {VERDICTS[verdict['level']]}", *verdict["reasons"], sep="\n  - ")
    warnings = [f"Warning: {one}" for one in measured["warnings"] if one not in verdict["reasons"]]
    for line in (*notes, *warnings):
        print(line)
    named = [f"{one['name']}: {one['reason']}" for one in doubtful[:NAMED]]
    if rest := doubtful[NAMED:]:
        named.append(f"and {len(rest)} more, under look_at in {out / CARD_FILE}")
    sections = {
        "On episodes that it had not learnt from": measured["trust"] + measured["alarms"],
        "Subtasks, which one annotated episode can correct": measured["subtasks"],
        "Episodes to look at": named,
        "What to record": measured["advice"],
    }
    for title, lines in sections.items():
        if lines:
            print(f"\n{title}:", *lines, sep="\n  ")
    print(f"\n{_next(measured, out, args)}")


def _next(measured: dict[str, Any], out: Path, args: argparse.Namespace | None) -> str:
    """Replay the episodes to look at, or all for a judge in doubt. Otherwise go live."""
    # Only `teach` gives numbers, and None for an episode that these sources cannot show.
    shown = [one for one in measured["look_at"] if one.get("number", 0) is not None]
    numbers = [one["number"] for one in shown if "number" in one]
    if args and (shown or measured["verdict"]["level"] in ("unfit", "untested")):
        selection = replace(
            options.selection(args), episodes=format_numbers(numbers, whole=True) or args.episodes
        )
        own = {"judge": out, "model": vars(args).get("model") or None, "out": beside(out, "replay")}
        return f"Next, see what it makes of them:\n  {command('replay', args.sources, selection, own)}"
    tasks = read_card(out).tasks
    words = [f"judge:={out}", *([f"task:={tasks[0].instruction}"] if tasks[1:] else [])]
    return f"Next, run it on the robot's camera:\n  egotsr monitor {shlex.join(words)}"
