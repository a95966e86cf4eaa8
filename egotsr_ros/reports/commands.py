"""Spells out the command that a summary or a report suggests next."""

import shlex
from collections.abc import Iterable, Sequence
from itertools import chain, count
from pathlib import Path

from egotsr_ros.data.sources import Selection
from egotsr_ros.data.sources.catalog import Listed


def command(name: str, sources: Iterable[Path], selection: Selection, options: dict[str, object]) -> str:
    """Return a line for a shell. `options` are named as their flags, and those that are None are left out."""
    chosen = {key.replace("_", "-"): value for key, value in vars(selection).items()}
    words = ["egotsr", name, *(f"./{one}" if str(one).startswith("-") else str(one) for one in sources)]
    words += [f"--no-{key}" for key in ("folder-annotations", "split") if not chosen.pop(key)]
    for key, value in (chosen | options).items():
        if value is not None:
            words += [f"--{key}={value}"] if str(value).startswith("-") else [f"--{key}", str(value)]
    return shlex.join(words)


def sources_of(roots: Sequence[Path], listed: Sequence[Listed]) -> list[Path]:
    """Return those of the sources that hold any of these episodes."""
    return [root for root in roots if any(one.path.is_relative_to(root) for one in listed)]


def beside(path: Path, suffix: str) -> Path:
    """Return a path that is not in use, whose name is that of `path`, the suffix and if need be a number."""
    stem = f"{path if path.name not in ('', '..') else path.resolve()}-{suffix}"
    paths = map(Path, chain([stem], (f"{stem}-{number}" for number in count(2))))
    return next(one for one in paths if not one.exists())
