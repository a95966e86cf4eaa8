"""Files that appear whole or not at all, even if the power fails."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def whole(path: Path, scratch: Path) -> Iterator[IO[bytes]]:
    """Yield a file in the folder `scratch` that is moved to `path` once it is safely on disk."""
    draft = scratch / f"{uuid.uuid4().hex}.draft"
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
