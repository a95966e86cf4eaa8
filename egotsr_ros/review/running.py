"""Runs a review: the server, the judge, and the opening of recordings ahead of the person."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from egotsr_ros.data.sources import Selection
from egotsr_ros.data.sources.selection import format_numbers
from egotsr_ros.judges.runtime import Runtime
from egotsr_ros.review.board import Board
from egotsr_ros.review.guard import listening
from egotsr_ros.review.judging import Judge, start_judging
from egotsr_ros.review.next_steps import in_use, next_steps
from egotsr_ros.review.server import routes_of

HEAD_START = 1.0
"""Seconds in which the page opens, before the other work takes the processor."""


class Review(NamedTuple):
    """A review whose page can be opened."""

    url: str
    board: Board
    judge: Judge | None


@contextmanager
def reviewing(
    sources: Sequence[Path],
    selection: Selection,
    judge: str | None = None,
    runtime: Runtime | None = None,
    port: int = 0,
) -> Iterator[Review]:
    """Serve the page until the block ends."""
    described, camera = None, ""
    if judge:
        from egotsr_ros.judges.card import find_card

        card, usual = find_card(judge), asdict(Runtime())
        chosen = {key: value for key, value in asdict(runtime or Runtime()).items() if value != usual[key]}
        task = card.tasks[0].instruction if len(card.tasks) == 1 else None
        described, camera = Judge(judge, chosen, task), card.camera
    board = Board(sources, selection, camera)
    over, board.judging = threading.Event(), bool(judge)

    def open_ahead() -> None:
        over.wait(HEAD_START)
        for reel in board.reels:
            if over.wait(0.002):  # The pause lets the page's requests in.
                return
            board.opened(reel)

    def keep_judging(judge: Judge) -> None:
        if not over.wait(HEAD_START):
            stop = start_judging(sources, judge, _turns(board), board.hear)
            over.wait()
            board.judging = False
            stop()

    with ExitStack() as stack:
        url = stack.enter_context(listening(routes_of(board, partial(next_steps, board, described)), port))
        threading.Thread(target=open_ahead, daemon=True).start()
        if described:
            (judging := threading.Thread(target=keep_judging, args=(described,), daemon=True)).start()
            stack.callback(judging.join)
        stack.callback(over.set)
        yield Review(url, board, described)


def _turns(board: Board) -> list[Selection]:
    """The attempts that still lack an outcome are judged first."""
    clips = [clip for reel in board.reels for clip in reel.clips if not clip.says.excluded]
    first = {clip.entry.number or 0 for clip in clips if not clip.says.outcome}
    turns = filter(None, (first, {clip.entry.number or 0 for clip in clips} - first))
    return [replace(in_use(board.selection), episodes=format_numbers(one, whole=True)) for one in turns]
