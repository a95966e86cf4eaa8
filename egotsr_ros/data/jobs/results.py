"""Runs jobs and keeps each one's result on disk, so that memory stays flat and a killed run can resume."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from enum import Enum
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from pydantic import TypeAdapter
from tqdm import tqdm

from egotsr_ros.core.threads import side_by_side
from egotsr_ros.data.jobs.cluster import Job, run_on_ray
from egotsr_ros.data.jobs.files import whole
from egotsr_ros.data.jobs.workspace import RESULT, Workspace

UNREAD = ".unread"
"""The suffix of a result with a `problem`, which is no finished work."""
log = logging.getLogger(__name__)


class Result(Protocol):
    """A dataclass of plain values."""

    @property
    def problem(self) -> str:
        """Why the episode could not be read to its end. The next run tries it again."""
        ...


Kind = TypeVar("Kind", bound=Result)


class Results(Generic[Kind]):
    """The results of some jobs, in their order. Each is named by its job's fingerprint."""

    def __init__(self, kind: type[Kind], work: Workspace, fingerprints: Sequence[str]) -> None:
        """`kind` has to be constructible from a `problem` alone."""
        self._kind: Any = kind
        self._adapter, self._folder = TypeAdapter(kind), work.scratch
        self._names = work.results = [one + RESULT for one in fingerprints]
        work.keep_only(set())

    def complete(self, jobs: Sequence[Job], threads: int, ray: str | None, gpus: int = 0) -> None:
        """Run the jobs that have no result yet: on these threads, or on the cluster at `ray`."""
        left = {id(job): index for index, job in enumerate(jobs) if not self._is_done(index)}
        if done := len(jobs) - len(left):
            log.info("resuming: %d of %d episodes are already done", done, len(jobs))
        waiting = [jobs[index] for index in left.values()]
        stream = (
            side_by_side(lambda job: self._keep(left[id(job)], job.run()), waiting, threads)
            if ray is None
            else (
                self._keep(left[id(job)], self._kind(problem=found) if isinstance(found, str) else found)
                for job, found in run_on_ray(waiting, ray, gpus)
            )
        )
        with closing(stream):
            hidden = len(jobs) < 2 or None
            for _ in tqdm(stream, total=len(jobs), initial=done, unit="episode", leave=False, disable=hidden):
                pass

    def __getitem__(self, index: int) -> Kind:
        return self._adapter.validate_python(json.loads((self._folder / self._names[index]).read_bytes()))

    def __iter__(self) -> Iterator[Kind]:
        return map(self.__getitem__, range(len(self._names)))

    def _is_done(self, index: int) -> bool:
        with suppress(FileNotFoundError, ValueError):
            return not self[index].problem
        return False

    def _keep(self, index: int, result: Kind) -> int:
        if result.problem:
            self._names[index] = Path(self._names[index]).stem + UNREAD
        with whole(self._folder / self._names[index], self._folder) as file:
            file.write(json.dumps(result, default=_plain).encode())
        return index


def _plain(value: Any) -> object:
    """Pydantic's own JSON refuses a file name that is not UTF-8."""
    return (
        value.value
        if isinstance(value, Enum)
        else value.item()
        if isinstance(value, np.generic)
        else vars(value)
    )
