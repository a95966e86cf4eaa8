"""Lets a long benchmark take up where it was stopped, without mixing in another run's results."""

import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any


def fingerprint(files: Sequence[Path], *settings: object) -> str:
    """Return a short name that changes with the files' contents and with the settings."""
    contents = b"".join(path.read_bytes() for path in files)
    return hashlib.sha256(contents + repr(settings).encode()).hexdigest()[:8]


def kept(path: Path, measure: Callable[[], Any]) -> Any:
    """Return the JSON in `path`, after measuring it if it is not there."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".partial")
        unfinished.write_text(json.dumps(measure()))
        unfinished.replace(path)
    return json.loads(path.read_text())
