"""Output folders that appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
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
