"""Output folders that appear whole or not at all, scratch folders, and tables."""

import csv
import fcntl
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from egotsr_ros.core.errors import OutputError

LOCK = ".egotsr-lock"
"""Ends the name of the file beside an unfinished folder. NFS shares locks on files, and not on folders."""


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
    with _claimed(target) as stage:
        try:
            stage.mkdir()
            yield stage
        except OSError as error:
            raise OutputError(f"cannot write {out}: {error.strerror or error}") from error
        try:
            stage.replace(target)
        except OSError as error:
            Path(f"{stage}{LOCK}").unlink()  # So that nothing clears it.
            raise OutputError(
                f"cannot write {out}: {error.strerror}. The whole result is in {stage}"
            ) from error


@contextmanager
def scratch(parent: Path | None = None) -> Iterator[Path]:
    """Yield a private folder in `parent`, or else in the system's temporary folder, until the block ends."""
    with _claimed(Path(parent or tempfile.gettempdir(), "egotsr")) as folder:
        folder.mkdir(0o700)
        yield folder


@contextmanager
def _claimed(beside: Path) -> Iterator[Path]:
    """Yield a free, hidden path. What lies there goes at the end, or after `kill -9` at the next claim."""
    _clear_abandoned(beside.parent)
    with suppress(FileNotFoundError):  # A read-only system has none.
        _clear_abandoned(Path(tempfile.gettempdir()))
    lock = beside.with_name(f".{beside.name}.{uuid.uuid4().hex[:8]}.partial{LOCK}")
    try:
        lock.parent.mkdir(parents=True, exist_ok=True)
        file = lock.open("xb")
    except OSError as error:
        raise OutputError(f"cannot write in {lock.parent}: {error.strerror}") from error
    with file:
        try:
            with suppress(OSError):  # Where locks do not work, no other run gets this one either.
                fcntl.flock(file, fcntl.LOCK_EX)
            yield lock.with_suffix("")
        finally:
            _clear(lock)


def _clear_abandoned(parent: Path) -> None:
    """A live run holds its lock, and takes it before it makes the folder."""
    for lock in parent.glob(f".*.partial{LOCK}"):
        with suppress(OSError), lock.open("r+b") as file:
            if lock.with_suffix("").exists():
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _clear(lock)


def _clear(lock: Path) -> None:
    """The lock goes last, so that the next run ends a clearing that was cut short."""
    folder = lock.with_suffix("")
    if lock.exists():
        shutil.rmtree(folder, ignore_errors=True)
        if not folder.exists():
            lock.unlink(missing_ok=True)


def open_text(path: Path) -> TextIO:
    """Open a file to write UTF-8 to. A file name in another encoding appears with escapes."""
    return path.open("w", newline="", encoding="utf-8", errors="backslashreplace")


def write_page(folder: Path, parts: Iterable[str]) -> None:
    """Write a result's report."""
    with open_text(folder / "report.html") as file:
        file.writelines(parts)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table. `None` is an empty cell, and no text can run as a spreadsheet's formula."""
    with open_text(path) as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows([f"'{cell}" if is_formula(cell) else cell for cell in row] for row in rows)


def is_formula(cell: object) -> bool:
    """Return whether a spreadsheet would run this text."""
    return isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))


def write_json(path: Path, content: object) -> None:
    """Write JSON that people can read."""
    path.write_text(json.dumps(content, indent=2) + "\n")
