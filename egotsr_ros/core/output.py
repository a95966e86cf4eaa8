"""Output folders that appear whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from egotsr_ros.core.errors import OutputError


def require_free(out: Path) -> None:
    """Refuse a path that holds anything, so that no earlier result is overwritten."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise OutputError(f"{out} already exists and is not empty: remove it or choose another --out")


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """Yield a hidden folder beside `out`, renamed to `out` on success and removed otherwise."""
    require_free(out)
    target = out.resolve()
    stage = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        stage.mkdir(parents=True)
        yield stage
        stage.replace(target)
    except OSError as error:
        raise OutputError(f"cannot write {out}: {error.strerror or error}") from error
    finally:
        shutil.rmtree(stage, ignore_errors=True)
