"""Runs jobs on a Ray cluster."""

import importlib
import logging
import socket
from collections.abc import Generator, Sequence
from itertools import islice
from typing import Any, Protocol, TypeVar
from urllib.parse import urlsplit

from egotsr_ros.core import EgotsrError, Episode

_IN_FLIGHT = 1024


class Job(Protocol):
    """One episode's work. It pickles, and so does its result."""

    @property
    def episode(self) -> Episode: ...

    def run(self) -> Any: ...


Kind = TypeVar("Kind", bound=Job)


def run_on_ray(jobs: Sequence[Kind], address: str, gpus: int = 0) -> Generator[tuple[Kind, Any], None, None]:
    """Yield each job as it ends, with its result. If it crashed, that is a text which says so.

    Each has one core, and so many `gpus`.
    """
    try:
        ray = importlib.import_module("ray")
    except ImportError as error:
        raise EgotsrError("--ray needs the extra 'ray': in the clone, pip install '.[ray]'") from error
    connected = ray.is_initialized()
    if not connected:
        try:
            _knock(address)
            ray.init(address=address, logging_level=logging.ERROR)
        except (OSError, ValueError, RuntimeError) as error:
            raise EgotsrError(
                f"cannot join the Ray cluster at {address}: {error}; check `ray status`, or leave out --ray"
            ) from error
    try:
        if gpus and not ray.cluster_resources().get("GPU"):
            raise EgotsrError(f"the Ray cluster at {address} has no GPU: leave out --device")
        remote = ray.remote(num_gpus=int(gpus))(_run)
        waiting = iter(jobs)
        running = {remote.remote(job): job for job in islice(waiting, _IN_FLIGHT)}
        while running:
            (ready,), _ = ray.wait(list(running))
            job = running.pop(ready)
            try:
                found = ray.get(ready)
            except ray.exceptions.WorkerCrashedError:
                found = "the Ray worker that read it crashed, at every try"
            except ray.exceptions.RayError as error:
                cause = getattr(error, "cause", None) or error
                if isinstance(cause, EgotsrError | OSError):
                    raise cause from None
                raise EgotsrError(
                    f"Ray could not run {job.episode.name} "
                    f"(every machine needs this version of egotsr_ros): {cause}"
                ) from error
            running.update({remote.remote(following): following for following in islice(waiting, 1)})
            yield job, found
    finally:
        if not connected:
            ray.shutdown()


def _run(job: Job) -> Any:
    return job.run()


def _knock(address: str) -> None:
    """Fail at once on a mistyped HOST:PORT, which Ray would retry or blame on something else."""
    target = urlsplit(address if "//" in address else f"//{address}")
    if target.port:
        socket.create_connection((target.hostname, target.port), timeout=10).close()
