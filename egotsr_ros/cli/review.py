"""`egotsr review`"""

import argparse
import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from egotsr_ros.cli import options


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    options.add_sources(parser)
    parser.add_argument("--judge", help=f"draws curves and puts doubtful attempts first: {options.JUDGE}")
    parser.add_argument("--port", type=int, default=0, help="on this computer's loopback (any free one)")
    parser.add_argument("--no-browser", action="store_true", help="only print the address, as over SSH")
    options.add_runtime(parser)
    options.add_source_options(parser)


def run(args: argparse.Namespace) -> None:
    """Serve the page until Ctrl-C, and print what to run next."""
    import webbrowser

    from egotsr_ros.review.next_steps import next_steps
    from egotsr_ros.review.running import reviewing

    selection, runtime = options.selection(args), options.runtime(args)
    with (
        _saying_once(),
        reviewing(args.sources, selection, args.judge, runtime, args.port) as review,
        suppress(KeyboardInterrupt),
    ):
        saved = ", ".join(map(str, review.board.paths))
        print(f"Review at {review.url}\nEach change is saved at once to {saved}. Ctrl-C ends.", flush=True)
        if not args.no_browser and {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys():
            threading.Thread(target=webbrowser.open, args=(review.url,), daemon=True).start()
        while True:
            time.sleep(0.2)  # An endless wait would miss a Ctrl-C that another thread received.
    for step in next_steps(review.board, review.judge) if review.board.changed else ():
        print(f"\n{step['title']}. {step['note']}\n  {step['command']}")


@contextmanager
def _saying_once() -> Iterator[None]:
    """The annotations are read again at each change, and would repeat their warnings."""
    log, said = logging.getLogger("egotsr_ros.data.annotations"), set()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in said
        said.add(record.getMessage())
        return new

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)
