"""Keeps PyAV's conversion of a picture on the calling thread."""

from typing import Any


def one_thread() -> dict[str, Any]:
    """Return the keywords for `reformat`. Before version 17 it takes none, and has one thread anyway."""
    import av

    return {"threads": 1} if int(av.__version__.split(".")[0]) >= 17 else {}
