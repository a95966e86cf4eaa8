"""Output folders that appear whole or not at all, and the tables in them."""

import csv
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from egotsr_ros.core.errors import OutputError


def require_free(out: Path) -> None:
    """Refuse, before any work, a path that holds anything or that a finished folder cannot be renamed to."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise OutputError(f"{out} already exists and is not empty: remove it or choose another --out")
    target = out.resolve()
    if target == Path.cwd() or os.path.ismount(target):
        raise OutputError(f"{out} is the working directory or a mount point: name a new folder inside it")
    parent = next(folder for folder in target.parents if folder.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise OutputError(f"cannot write {out}: {parent} is not a folder that you may write to")


def require_outside(out: Path, sources: Iterable[Path], why: str) -> None:
    """Refuse a folder that lies inside a source. `why` ends the message."""
    for source in sources:
        if out.resolve().is_relative_to(source.resolve()):
            raise OutputError(f"--out must not lie inside {source}, {why}")


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """Yield a hidden folder beside `out`, renamed to `out` on success and removed if the work fails."""
    require_free(out)
    target = out.resolve()
    stage = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        stage.mkdir(parents=True)
        yield stage
    except BaseException as error:
        shutil.rmtree(stage, ignore_errors=True)
        if isinstance(error, OSError):
            raise OutputError(f"cannot write {out}: {error.strerror or error}") from error
        raise
    try:
        stage.replace(target)
    except OSError as error:
        raise OutputError(f"cannot write {out}: {error.strerror}. The whole result is in {stage}") from error


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table. `None` is an empty cell, and no text can run as a spreadsheet's formula."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows([f"'{cell}" if is_formula(cell) else cell for cell in row] for row in rows)


def is_formula(cell: object) -> bool:
    """Return whether a spreadsheet would run this text."""
    return isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))


def write_json(path: Path, content: object) -> None:
    """Write JSON that people can read."""
    path.write_text(json.dumps(content, indent=2) + "\n")
