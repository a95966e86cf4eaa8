"""Keeps bytes out of memory until they are needed."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

Spooled = Callable[[], bytes]


@contextmanager
def spool(folder: Path | None = None) -> Iterator[Callable[[bytes], Spooled]]:
    """Yield a function that writes bytes to a nameless file, and returns one that reads them back."""
    with tempfile.TemporaryFile(dir=folder) as file:

        def keep(data: bytes) -> Spooled:
            start, size = file.tell(), file.write(data)
            file.flush()
            return lambda: os.pread(file.fileno(), size, start)

        yield keep
