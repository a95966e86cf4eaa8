"""`egotsr teach`"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from egotsr_ros.cli import options
from egotsr_ros.cli.calibrate import print_calibration
from egotsr_ros.core.plural import counted


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    options.add_demonstrations(parser)
    parser.add_argument(
        "--from", dest="from_judge", type=Path, metavar="CKPT", help="a judge to add the new episodes to"
    )
    parser.add_argument("--minutes", type=float, default=10.0, metavar="N", help="the most time to take (10)")
    parser.add_argument("--seed", type=int, default=0, help="seeds the split and the training (0)")
    options.add_device(parser)
    options.add_extra_camera(parser, "another camera to learn")


def run(args: argparse.Namespace) -> None:
    """Teach, and say whether the judge is fit to use."""
    from egotsr_ros.judges.endings import EPISODES
    from egotsr_ros.workflows.teach import teach

    summary = teach(
        args.sources,
        args.out,
        selection=options.selection(args),
        minutes=args.minutes,
        seed=args.seed,
        device=args.device,
        false_alarms=args.false_alarms,
        extra_cameras=args.extra_camera or (),
        from_judge=args.from_judge,
        subtasks=args.subtasks,
    )
    taught, held = (len(summary["episodes"][split]) for split in ("train", "validation"))
    kept = f", and kept {held} back" if held else ""
    notes = [
        f"Taught on {counted(taught, 'episode')} in {summary['minutes']:.1f} minutes{kept}.",
        f"{args.out / EPISODES} holds their pictures, for --from. Delete it before you share the judge.",
    ]
    if "comparison" in summary:
        notes += [
            "The earlier judge and this one, on the same episodes:",
            *_comparison(summary["comparison"]),
        ]
    print_calibration(summary, args.out, args, notes)


def _comparison(comparison: dict[str, Any]) -> Iterator[str]:
    """False alarms are given as a change, since the summary has the one count of them."""
    yield f"  {'episodes':10}{'judge':8}{'error':>7}{'DONE':>10}{'false DONE':>12}{'false alarms':>14}"
    for episodes, judges in comparison.items():
        for when, found in judges.items():
            good, bad, error = found["successes"], found["failures"], found["completion_error"]
            done, wrong = f"{found['ends_recognised']} of {good}", f"{found['failures_called_done']} of {bad}"
            off, change = "-" if error is None else f"{error:.0%}", ""
            if when == "after" and "before" in judges:
                more = found["false_alarms"] - judges["before"]["false_alarms"]
                change = f"{abs(more)} {'more' if more > 0 else 'fewer'}" if more else "as many"
            if good or bad:
                yield f"  {episodes:10}{when:8}{off:>7}{done:>10}{wrong:>12}{change:>14}".rstrip()
