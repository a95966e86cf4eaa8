"""Checks a GPU's answers against the CPU's, and times the judges and their training on it.

python -m benchmarks.gpu --out FILE.json

It takes a few minutes, 30 GB of GPU memory and 25 GB in the temporary folder. The language models have their
real sizes and random weights, so nothing is downloaded but the backbone of a head that lacks its own.
`--device cpu --tiny --seconds 1` tries it all without a GPU.
"""

import argparse
import gc
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

from egotsr_ros.assets import DEMO_EPISODE, DEMO_JUDGE
from egotsr_ros.core import Segment
from egotsr_ros.core.output import write_json
from egotsr_ros.data.shards import ShardConfig, ShardSet, write_shards
from egotsr_ros.data.shards.reasoning import write_reasoning
from egotsr_ros.judges.devices import describe_device
from egotsr_ros.training.episodes import spread

from .measures import agreement, head_rate, live_rate, training
from .stand_ins import DESCRIPTION, SIZES, TASK, write_model

SMALL, MEDIUM, LARGE = SIZES


def demo_shards(out: Path) -> ShardSet:
    """Shard the demo's episode, with subtasks and reasoning text of the usual length."""
    from egotsr_ros.data.sources import open_episodes

    (episode,) = open_episodes([DEMO_EPISODE])
    share = episode.seconds / len(TASK.subtasks)
    steps = tuple(Segment(text, n * share, (n + 1) * share) for n, text in enumerate(TASK.subtasks))
    return write_shards(
        [replace(episode, task=TASK.instruction, subtasks=steps)],
        out,
        ShardConfig(validation=0, test=0, workers=1),
        finish=lambda made: write_reasoning(made, lambda _, record: [DESCRIPTION] * len(record.times)),
        labels={"reasoning": {"source": "simulator"}},
    )


def measure(
    folder: Path, device: str, head: Path, shards: Path | None, tiny: bool, seconds: float
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each row's name and figures, the most important first."""
    data = ShardSet.open(shards) if shards else demo_shards(folder / "shards")
    record = data.episodes("train")[0]
    images, jpegs = data.images(record), list(data.jpegs(record))
    model = cache(lambda name: write_model(name, folder / name, device, tiny))

    def row(work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        gc.collect()
        if torch.cuda.is_initialized():
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        return {name: float(f"{one:.3g}") if isinstance(one, float) else one for name, one in work().items()}

    yield "answers, head", row(partial(agreement, head, device, images))
    for name in (SMALL, MEDIUM):
        yield f"answers, {name}", row(partial(agreement, model(name), device, spread(images, 4)))
    for name in (MEDIUM, LARGE):
        yield f"live, {name}", row(partial(live_rate, model(name), device, jpegs, seconds))
    changes = {"side": 56} if tiny else {}
    yield "training, gpu", row(partial(training, model(MEDIUM), device, data, 6 * seconds, **changes))
    yield "frames a second, head", row(partial(head_rate, head, device, images, seconds))


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.gpu", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--out", type=Path, required=True, help="rewritten after each row")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--head", type=Path, default=DEMO_JUDGE, help="default: the demo's")
    parser.add_argument("--shards", type=Path, help="pictures and training data; default: the demo's episode")
    parser.add_argument("--tiny", action="store_true", help="shrink the language models")
    parser.add_argument(
        "--seconds", type=float, default=4.0, help="for a live rate; the others in proportion"
    )
    args, started = vars(parser.parse_args()), time.monotonic()
    out, rows = args.pop("out"), {"device": describe_device(args["device"]), "torch": torch.__version__}
    with tempfile.TemporaryDirectory() as folder:
        for name, figures in measure(Path(folder), **args):
            print(f"{time.monotonic() - started:4.0f} s  {name}: {figures}", flush=True)
            rows[name] = figures
            write_json(out, rows)


if __name__ == "__main__":
    main()
