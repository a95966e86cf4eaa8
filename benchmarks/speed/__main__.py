"""Times every offline command, as typed and from a running Python, in seconds and as a multiple of its floor.

python -m benchmarks.speed DATA --out DIR

cr5-banana is read as it is. The other inputs are g1-can's episodes in four formats, 4 of them and 40, which
are written to DIR once and take 8 GB. A floor is the time to decode a command's frames at 3 Hz and, except
for split, shard and inspect, to pass each through a head's backbone, on all cores.
"""

import argparse
import logging
from pathlib import Path

from egotsr_ros.core.output import scratch
from egotsr_ros.data.sources import open_episodes

from . import recordings
from .commands import Plan

SIZES = {4: ("0-2", "3", "0-3"), 40: ("0-34", "35-39", "0-39")}
INPUTS = ["cr5-banana", *(f"{name}/{count}" for name in recordings.FORMATS for count in SIZES)]
INTERFACES = ("typed", "python")


def prepare(name: str, data: Path, out: Path) -> Plan:
    if name == "cr5-banana":
        return Plan(data / name, "0-23", "24-28", "24-59")
    form, count = name.split("/")
    if not (out / name).exists():
        recordings.write(open_episodes(data / "g1-can"), int(count), form, out / name)
    return Plan(out / name, *SIZES[int(count)])


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.speed", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--only", nargs="+", choices=INPUTS, default=INPUTS, metavar="INPUT", help="%(choices)s"
    )
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=INTERFACES)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    args.out.mkdir(parents=True, exist_ok=True)
    print("| Input | Through | Command | Seconds | Floor | Ratio |\n|---|---|---|---|---|---|")
    for name in args.only:
        plan = prepare(name, args.data, args.out)
        for interface in args.through:
            with scratch(args.out) as work:
                for command, took, floor in plan.rows(work, interface == "python"):
                    cells = name, interface, command, f"{took:.1f}", f"{floor:.1f}", f"{took / floor:.2f}"
                    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
