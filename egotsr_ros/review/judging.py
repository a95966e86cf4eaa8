"""Judges the recordings in a process of its own, so that the page never waits for it."""

import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from egotsr_ros.core.errors import EgotsrError, naming_packages
from egotsr_ros.data.sources import Selection

Point = tuple[float, float, str, str]
"""Seconds from an attempt's start, completion, state and subtask."""


@dataclass(frozen=True)
class Verdict:
    """What the judge made of one attempt."""

    recording: str
    start: float
    seconds: float
    cut: bool
    """Whether the judge found it in a longer episode."""
    outcome: str
    reason: str
    doubt: float
    curve: Sequence[Point] = field(repr=False)


@dataclass(frozen=True)
class Judge:
    """The judge of a review, as it was given."""

    name: str
    runtime: dict[str, Any]
    """The options that say how to run it, where they are not the defaults."""
    task: str | None
    """Its instruction, if it has only one."""


def start_judging(
    sources: Sequence[Path], judge: Judge, turns: Sequence[Selection], hear: Callable[[Verdict | str], None]
) -> Callable[[], None]:
    """Judge one selection after another, and return what stops that.

    `hear` gets each verdict, and last a text: why the judge gave up, if it did.
    """
    from loky.backend import get_context

    context = get_context("loky")  # Unlike multiprocessing, it does not run the program's script again.
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_judge, args=(sources, judge, turns, sender), daemon=True)
    process.start()
    sender.close()

    def listen() -> None:
        try:
            while isinstance(message := receiver.recv(), Verdict):
                hear(message)
        except (EOFError, OSError):
            message = "its process ended"
        hear(message)

    threading.Thread(target=listen, daemon=True).start()
    return process.terminate  # type: ignore[no-any-return]


def _judge(sources: Sequence[Path], judge: Judge, turns: Sequence[Selection], sender: Connection) -> None:
    from tqdm import tqdm

    os.nice(10)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which would outlive a stop.
    logging.getLogger("egotsr_ros.data").setLevel(logging.ERROR)  # The page's own reading has said all that.
    with suppress(BrokenPipeError):
        try:
            with naming_packages():
                for verdict in _verdicts(sources, judge, turns):
                    sender.send(verdict)
        except (EgotsrError, OSError) as error:
            sender.send(str(error))
        else:
            sender.send("")


def _verdicts(sources: Sequence[Path], judge: Judge, turns: Sequence[Selection]) -> Iterator[Verdict]:
    """Every turn is listed first, since the person's cuts change the episodes' numbers."""
    from egotsr_ros.reports.cut_rows import recording_of
    from egotsr_ros.workflows.following import Following, Options

    for following in [Following(sources, judge.name, Options(one, **judge.runtime)) for one in turns]:
        whole = {one.episode.name for one in following.listed if not one.stretch}
        for followed in following.gather(lambda one: one, holding=True):
            episode, ruling = followed.listed.episode, followed.ruling
            stretch, start = followed.listed.stretch, followed.listed.origin
            name = recording_of(followed.listed)
            cut = bool(stretch) and name in whole
            curve = [
                (one.time, round(one.completion, 3), one.state.name, one.subtask) for one in followed.revised
            ]
            yield Verdict(
                name, start, episode.seconds, cut, ruling.judged, ruling.reason, ruling.doubt, curve
            )
