"""`egotsr split`"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

from egotsr_ros.cli import options
from egotsr_ros.core.plural import counted


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    options.add_sources(parser, "rosbags, videos or folders, with many attempts in each recording")
    options.add_following(parser, optional=True)
    options.add_ray(parser)


def run(args: argparse.Namespace) -> None:
    """Cut, and print what was found and the next commands."""
    from egotsr_ros.data.sources.annotate import FOLDER_FILE
    from egotsr_ros.judges.endings import EPISODES
    from egotsr_ros.reports.commands import beside, command
    from egotsr_ros.workflows.split import split

    found = split(args.sources, args.out, args.judge, ray=args.ray, **options.following(args))
    cut = Counter(one["recording"] for one in found["attempts"] if one["start"] is not None)
    for name, count in cut.items():
        lengths = [one["end"] - one["start"] for one in found["attempts"] if one["recording"] == name]
        print(f"{name}: {counted(count, 'attempt')}, of {min(lengths):.0f} to {max(lengths):.0f} s")
    if whole := [one["recording"] for one in found["attempts"] if one["start"] is None]:
        print(f"Left whole, as one attempt each: {counted(len(whole), 'recording')}, such as {whole[0]}.")
        print("If one holds more, mark one good attempt in it with `egotsr review`, and split again.")
    if marks := Counter(one["judged"] for one in found["attempts"] if one["judged"]):
        print("The judge says:", ", ".join(f"{count} {mark}" for mark, count in marks.most_common()))
    for one in found["skipped"] if args.judge is None else ():
        print(f"Skipped {one['name']}: {one['reason']}")
    file = args.out / FOLDER_FILE
    selection = replace(options.selection(args), annotations=file, episodes=None)
    print(f"Cuts: {file}\nCheck them by eye, and mark any failures. Then teach:")
    print(f"  {command('review', args.sources, selection, {'judge': args.judge})}")
    task = {} if all(one["task"] for one in found["attempts"]) else {"task": "WHAT THE ROBOT DOES"}
    earlier = args.judge if args.judge and Path(args.judge, EPISODES).expanduser().is_dir() else None
    new = {"from": earlier, "out": beside(args.out, "judge")}
    print(f"  {command('teach', args.sources, selection, task | new)}")
