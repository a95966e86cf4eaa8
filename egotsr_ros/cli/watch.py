"""`egotsr watch`"""

import argparse
import json
import queue
import sys
import time
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

from egotsr_ros.cli import options
from egotsr_ros.core import EgotsrError, State
from egotsr_ros.tracking.trust import REFUSALS
from egotsr_ros.workflows.live.settings import JudgeSettings

if TYPE_CHECKING:
    from egotsr_ros.workflows.cycles import Record
    from egotsr_ros.workflows.live.watchdog import Snapshot

FIRST_STATUS = 10
"""A goal that aborts exits with this and its error code, clear of Python's and the shell's own statuses."""
TIMEOUT = 600.0
HEARTBEAT = 1.0
MOST_WAITING = 1000
"""Lines of progress that nobody has read. Any more are dropped."""
NUMBERS = {
    "threads": "the most cores to take (all)",
    "max_rate": "the most estimates a second (the camera's rate)",
    "frame_timeout": "seconds without a new picture before LOST (2)",
    "max_age": "seconds for which an estimate is valid (10)",
    "unsure_timeout": "seconds without a valid estimate that end --until (5)",
    "patience": "seconds without progress before STALLED (calibrated)",
    "fall": "the loss of completion that is REGRESSING (calibrated)",
    "done_margin": "log-odds added to the bar for DONE (0)",
    "record_limit": "the GB that --record may hold (10)",
}
PASSED_ON = (
    *NUMBERS,
    *("subtasks", "reference", "goal_image", "trust_untested", "record", "device", "precision", "model"),
)


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    add = parser.add_argument
    add("camera", metavar="CAMERA", help="a USB camera's number or device, a stream's URL, or a video")
    add("--judge", help=f"{options.JUDGE}; a --reference needs none")
    add("--task", default="", metavar="TEXT", help="the instruction (the judge's, if it has only one)")
    add("--subtasks", nargs="+", default=(), metavar="TEXT", help="names for the judge's subtasks")
    add("--size", default="", metavar="640x480", help="of a USB camera's pictures (its present setting)")
    add("--allow-repeats", action="store_true", help="do not call a simulator's exact repeats a freeze")
    add("--record", default="", metavar="DIR", help="keep each attempt as a bag")
    add("--page", action="store_true", help="serve the picture, curve and counts, and print the address")
    add("--port", type=int, default=0, help="of --page, on this computer's loopback (any free one)")
    add = parser.add_argument_group("goal").add_argument
    add("--until", choices=("done", "reset"), help="exit with status 0 once the scene shows this")
    add("--fresh", action="store_true", help="only work that is done from now on counts")
    add("--until-subtask", type=int, default=0, metavar="N", help="so many finished subtasks count as done")
    add("--timeout", type=float, metavar="S", help=f"seconds for the whole goal; 0 is none ({TIMEOUT:g})")
    add("--stall-timeout", type=float, default=0.0, metavar="S", help="seconds without progress (none)")
    add("--abort-on-regression", action="store_true", help="give up when work is undone")
    add = parser.add_argument_group("judge").add_argument
    add("--reference", default="", metavar="SOURCE", help="a recording of the task done well")
    add("--goal-image", default="", metavar="FILE", help="a picture of where to stop")
    add(
        "--trust-untested", action="store_true", help="take the judge's word on a task it was never tested on"
    )
    for name, meaning in NUMBERS.items():
        usual = getattr(JudgeSettings, name)
        add(f"--{name.replace('_', '-')}", type=type(usual), default=usual, metavar="N", help=meaning)
    options.add_runtime(parser)


def run(args: argparse.Namespace) -> int:
    """Print JSON lines until the goal or the video ends, or until Ctrl-C."""
    from egotsr_ros.workflows.live.cameras import Camera
    from egotsr_ros.workflows.watch import Watch

    limits, judge = _limits(args), options.judge(args)
    camera, lines = Camera(args.camera, args.size), _Lines()
    with ExitStack() as stack:
        if args.page:
            from egotsr_ros.review.live import serving

            lines.page, url = stack.enter_context(serving(camera, args.port))
            print(f"Watch at {url}", file=sys.stderr, flush=True)
        stack.enter_context(camera)
        stack.callback(lines.print)  # Closing the watch ends the open attempt.
        watch = Watch(
            judge,
            args.task,
            allow_repeats=args.allow_repeats or camera.is_video,
            on_progress=lines.progress,
            on_attempt=lines.attempt,
            **{name: getattr(args, name) for name in PASSED_ON},
        )
        stack.enter_context(watch).require_task()
        goal = None
        if args.until == "done":
            goal = watch.monitor(fresh=args.fresh, **limits)
        elif args.until:
            goal = watch.wait_for_reset(timeout=limits["timeout"])
        camera.send_to(watch.receive, watch.explain_silence)
        while not camera.finished if goal is None else goal.answer is None:
            lines.print(wait=0.05)
            if camera.failure:
                raise camera.failure
    if goal is None:
        return 0
    answer = goal.wait()
    message = answer.message
    if lines.refusal and not answer and lines.refusal not in message:
        message += f"; before that, {lines.refusal}"
    _print(
        {
            "event": "result",
            "finished": answer.finished,
            "error": answer.error.name,
            "message": message,
        }
    )
    if answer.error:
        print(f"egotsr watch: {answer.error.name}: {message}", file=sys.stderr)
    return 0 if answer else FIRST_STATUS + answer.error


def _limits(args: argparse.Namespace) -> dict[str, Any]:
    """Refuse bad ones before the judge loads."""
    from egotsr_ros.workflows.live.goals import GoalLimits

    only_for_done = ("until_subtask", "stall_timeout", "abort_on_regression")
    for name in (*only_for_done, "fresh"):
        if getattr(args, name) and args.until != "done":
            raise EgotsrError(f"--{name.replace('_', '-')} needs --until done")
    if args.timeout is not None and not args.until:
        raise EgotsrError("--timeout needs --until")
    if args.port and not args.page:
        raise EgotsrError("--port needs --page")
    timeout = TIMEOUT if args.timeout is None else args.timeout
    return vars(GoalLimits(timeout=timeout, **{name: getattr(args, name) for name in only_for_done}))


class _Lines:
    """Queues the watch's events, so that a slow reader holds up neither the judge nor a goal's limits."""

    def __init__(self) -> None:
        self.page: Any = None
        self.refusal = ""
        """Why the last picture that was judged, though it looked like an ending, was not `DONE`."""
        self._waiting: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self._said: object = None
        self._due = 0.0

    def progress(self, snapshot: "Snapshot") -> None:
        """Take each new estimate, and repeat an old one now and then."""
        from egotsr_ros.workflows.live.cameras import clock

        now = time.monotonic()
        if snapshot.estimate.state is not State.LOST:
            self.refusal = next((one for one in REFUSALS if one in snapshot.estimate.status), "")
        if snapshot.estimate == self._said and now < self._due:
            return
        self._said, self._due = snapshot.estimate, now + HEARTBEAT
        line = {"event": "progress", "time": clock(), **snapshot.fields()}
        line |= {"state": State(line["state"]).name, "remaining": snapshot.estimate.remaining}
        if not line["valid"]:
            line |= dict.fromkeys(("completion", "confidence", "remaining"))
        self._add(line, self._waiting.qsize() < MOST_WAITING)

    def attempt(self, record: "Record") -> None:
        """Take an attempt that has ended."""
        from egotsr_ros.workflows.live.ledger import attempt_fields

        times = {"start": record.start, "end": record.end}
        self._add({"event": "attempt", **times, **attempt_fields(record), "outcome": record.outcome})

    def print(self, wait: float = 0.0) -> None:
        """Print what is waiting, or what comes within `wait` seconds."""
        with suppress(queue.Empty):
            for _ in range(max(self._waiting.qsize(), 1)):
                _print(self._waiting.get(timeout=wait))

    def _add(self, line: dict[str, Any], printed: bool = True) -> None:
        if self.page:
            self.page.hear(line)
        if printed:
            self._waiting.put(line)


def _print(line: dict[str, Any]) -> None:
    rounded = {name: round(value, 4) if isinstance(value, float) else value for name, value in line.items()}
    print(json.dumps(rounded), flush=True)
