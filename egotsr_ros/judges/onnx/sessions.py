"""Opens ONNX Runtime's sessions."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import onnxruntime

from egotsr_ros.core.errors import ModelError, first_line

CPU = "CPUExecutionProvider"
FATAL_ONLY = 4
"""ONNX Runtime's log level. Its errors arrive as exceptions too."""
Providers = Sequence[tuple[str, dict[str, Any]]]


class EngineError(ModelError, RuntimeError):
    """Raised while a checkpoint opens, it means that the weights do not fit, as torch's RuntimeError does."""


@contextmanager
def _one_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ONNX Runtime's errors share no base class.
        raise EngineError(first_line(error)) from error


class Sessions:
    """Runs one graph on any number of threads. A session's own number is fixed, so there may be two."""

    def __init__(self, graph: Callable[[], bytes], threads: int, providers: Providers = ()) -> None:
        """`graph` is called for each session. `providers` are tried in order, before the CPU."""
        self._graph, self._opening = graph, threading.Lock()
        self._open = {threads: _open(graph(), providers, threads)}
        self.provider: str = self._open[threads].get_providers()[0]

    def run(self, threads: int, **inputs: Any) -> list[Any]:
        """Return the graph's outputs. On a GPU, `threads` changes nothing."""
        with self._opening:
            if self.provider != CPU:
                (threads,) = self._open
            elif threads not in self._open:  # Keep the one for a single thread, and the latest other.
                self._open = {count: one for count, one in self._open.items() if 1 in (count, threads)}
                self._open[threads] = _open(self._graph(), (), threads)
            session = self._open[threads]
        with _one_error():
            return list(session.run(None, inputs))


def _open(graph: bytes, providers: Providers, threads: int) -> Any:
    """The threads sleep while they wait, so that a policy can have their cores."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, FATAL_ONLY
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    with _one_error():
        # Its fallback would go on with another provider, and without our options.
        session = onnxruntime.InferenceSession(graph, options, [*providers, CPU], enable_fallback=False)
    session.disable_fallback()  # Release 1.21 ignores the argument.
    session._model_bytes = None  # Only the fallback would read this copy of the weights.
    return session
