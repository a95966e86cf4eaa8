"""Runs jobs in worker processes on this machine.

The workers are fresh interpreters on pipes. `multiprocessing` would either fork a parent that may hold
torch's threads or run the caller's script again, and its workers outlive a parent that is killed.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress

from egotsr_ros.core.cores import count_cores
from egotsr_ros.data.shards.parts import Job

_TUNING = {
    "OPENBLAS_NUM_THREADS": "1",
    # Otherwise glibc hands each frame's buffers back to the kernel, and faults them in for the next.
    "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20),
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
}


def run_locally(jobs: Sequence[Job], workers: int | None) -> Generator[tuple[Job, str | None], None, None]:
    """Yield each job as it ends, with its reason for skipping the episode, if any."""
    count = min(workers or count_cores(), len(jobs))
    if workers == 1 or not jobs:
        for job in jobs:
            yield job, job.run()
        return
    crew = [_Worker() for _ in range(count)]
    idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
    for worker in crew:
        idle.put(worker)

    def run(job: Job) -> tuple[Job, str | None]:
        worker = idle.get()
        try:
            return job, worker.run(job)
        finally:
            idle.put(worker)

    threads = ThreadPoolExecutor(count)
    try:
        # Longest first, so that no core waits at the end for one long episode.
        longest = sorted(jobs, key=lambda job: -job.episode.seconds)
        for future in as_completed([threads.submit(run, job) for job in longest]):
            yield future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in crew:
            worker.dismiss()
        threads.shutdown()
        for worker in crew:
            worker.reap()


class _Worker:
    """One process, started when first needed and again after a crash."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._dismissed = False
        self._lock = threading.Lock()

    def run(self, job: Job) -> str | None:
        try:
            request = pickle.dumps(job)
        except (pickle.PicklingError, AttributeError, TypeError):
            return job.run()
        # One crash may be chance, such as a lack of memory; a second is the episode's doing.
        for _ in range(2):
            try:
                reply = self._ask(request)
            except (EOFError, BrokenPipeError, pickle.UnpicklingError):
                status = self.reap()
                continue
            if isinstance(reply, Exception):
                raise reply
            return job.run() if isinstance(reply, _Foreign) else reply
        return f"it crashed the decoder (exit status {status})"

    def _ask(self, request: bytes) -> "str | Exception | _Foreign | None":
        with self._lock:
            if self._dismissed:
                raise InterruptedError
            if self._process is None:
                self._process = subprocess.Popen(
                    [
                        sys.executable,
                        "-c",
                        f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as m; m.serve()",
                        *map(str, sys.path),
                    ],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=_TUNING | dict(os.environ),
                    start_new_session=True,  # Ctrl-C reaches the parent alone, which dismisses the workers.
                )
            process = self._process
        assert process.stdin and process.stdout
        pickle.dump(request, process.stdin)
        process.stdin.flush()
        reply: str | Exception | _Foreign | None = pickle.load(process.stdout)
        return reply

    def dismiss(self) -> None:
        with self._lock:
            self._dismissed = True
            if self._process:
                self._process.kill()

    def reap(self) -> int | None:
        with self._lock:
            process, self._process = self._process, None
        if process is None:
            return None
        with suppress(BrokenPipeError), process:
            pass
        return process.wait()


class _Foreign:
    """The reply for a reader that only the parent can import, such as one defined in its script."""


def serve() -> None:
    """Be a worker: answer the jobs on standard input, and exit the moment that the parent is gone."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a decoder prints must not land among the replies.
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        try:
            with os.fdopen(os.dup(0), "rb") as pipe:
                while True:
                    requests.put(pickle.load(pipe))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        replies.write(pickle.dumps(_answer(requests.get())))
        replies.flush()


def _answer(request: bytes) -> str | Exception | _Foreign | None:
    try:
        job: Job = pickle.loads(request)
    except (AttributeError, ImportError):
        return _Foreign()
    try:
        return job.run()
    except Exception as error:
        return error
