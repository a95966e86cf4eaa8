"""Spreads a stream's work over threads. Decoders, Pillow, NumPy and ONNX Runtime all release the GIL."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import islice, repeat, takewhile
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")
LEAD = 64
"""So many episodes can be finished while an earlier, longer one is still at work."""
_own = threading.local()
_limit, _limiting, _limiters = ExitStack(), threading.Lock(), 0


@contextmanager
def numpy_on_one_thread() -> Iterator[None]:
    """Limit NumPy's own BLAS, whose idle threads spin on a backbone's cores, until the last caller leaves."""
    global _limiters
    with _limiting:
        if not _limiters:
            pools = ThreadpoolController()
            own = [one["filepath"] for one in pools.info() if "numpy" in one["filepath"]]
            _limit.enter_context(pools.select(filepath=own).limit(limits=1))
        _limiters += 1
    try:
        yield
    finally:
        with _limiting:
            _limiters -= 1
            if not _limiters:
                _limit.close()


def in_order(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int, lead: int = 0
) -> Generator[Result, None, None]:
    """Yield `work` of each item. It runs ahead by `lead` items, or else by one for each thread."""
    unwanted, begun = threading.Event(), deque[Future[Result]]()
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_own, "unwanted", unwanted))
    try:
        for item in items:
            begun.append(pool.submit(work, item))
            if len(begun) > (lead or threads):
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
    finally:
        unwanted.set()
        pool.shutdown(wait=False, cancel_futures=True)


def stop_if_unwanted() -> None:
    """End long `work` of `in_order` once its caller has gone, as after Ctrl-C."""
    if hasattr(_own, "unwanted") and _own.unwanted.is_set():
        raise CancelledError


def side_by_side(
    work: Callable[[Item], Result], episodes: Iterable[Item], threads: int, lead: int = LEAD
) -> Generator[Result, None, None]:
    """Do `in_order` for whole episodes. A lone thread is the caller's, which Ctrl-C always reaches."""
    yield from in_order(work, episodes, threads, threads + lead) if threads > 1 else map(work, episodes)


def batches_ahead(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Yield the items in batches. Another thread draws the next batch while the caller works on one."""
    return takewhile(bool, in_order(lambda stream: list(islice(stream, size)), repeat(iter(items)), 1))
