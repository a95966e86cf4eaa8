"""`egotsr bench`"""

import argparse
import json
from pathlib import Path
from typing import Any

from egotsr_ros.cli import options

ROWS = {
    "baseline": "stock transformers",
    "floor": "the vision encoder alone",
    "judge": "the judge",
}


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    add = parser.add_argument
    add("--judge", help=f"{options.JUDGE} (the demo's head)")
    add("--source", type=Path, help="a recording, whose first episode is played (the demo's)")
    add("--seconds", type=float, default=15.0, metavar="N", help="the most to play of it (15)")
    add("--json", action="store_true", help="print the figures as JSON")
    add("--threads", type=int, default=0, metavar="N", help="the most cores to take (all)")
    options.add_runtime(parser)
    options.add_source_options(parser)


def run(args: argparse.Namespace) -> None:
    """Measure, and print the figures."""
    from egotsr_ros.workflows.bench import bench

    figures = bench(
        args.judge,
        source=args.source,
        selection=options.selection(args),
        seconds=args.seconds,
        device=args.device,
        precision=args.precision,
        model=args.model,
        threads=args.threads,
    )
    print(json.dumps(figures, indent=2) if args.json else _table(figures))


def _table(figures: dict[str, Any]) -> str:
    lines = [f"{figures['device']}; {figures['engine']}", f"{'':<26}estimates/s  age p50  age p99"]
    for name, label in ROWS.items():
        if rate := figures["estimates_per_second"][name]:
            found = figures["runs"].get(name)
            ages = f"{found['age_p50']:>7.2f} s{found['age_p99']:>7.2f} s" if found else ""
            lines.append(f"{label:<26}{rate:>11g}{ages}")
    stages = figures["runs"]["judge"]["milliseconds"].items()
    lines.append(
        f"Milliseconds in an estimate: {', '.join(f'{name} {value:g}' for name, value in stages if value)}"
    )
    gpu = f", and {figures['gpu_peak_gb']} GB on the GPU" if figures["gpu_peak_gb"] else ""
    lines.append(f"Peak memory: {figures['peak_gb']} GB{gpu}")
    if figures["engines"]:
        lines.append(f"\n{'The same frames on':<46}estimates/s  completion differs by  further DONE")
    lines += [
        f"{row['engine']:<46}{row['estimates_per_second']:>11g}{row['completion_difference']:>23.4f}"
        f"{row['further_done']:>14}"
        for row in figures["engines"]
    ]
    return "\n".join(lines)
