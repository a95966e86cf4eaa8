"""Runs the real nodes through faults, times how they notice and recover, and then runs them for an hour.

python benchmarks/live_faults.py [--minutes 60]
"""

import argparse
import json
import math
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import rclpy
from fault_rig import INSTRUCTION, Rig
from hanging_endpoint import HangingEndpoint
from looping_camera import LoopingCamera
from rclpy.signals import SignalHandlerOptions
from soak import soak

from egotsr_ros.assets import DEMO_JUDGE
from egotsr_ros.core import EgotsrError
from egotsr_ros.msg import Progress
from egotsr_ros.nodes.client import Call, Client
from egotsr_ros.nodes.startup.isolation import isolate

MOST_SECONDS = 3.0
STORM_CLIENTS, STORM_GOALS = 4, 50
ALARMS = (Progress.STALLED, Progress.REGRESSING)


class Row(NamedTuple):
    """What became of one fault, in seconds from its start and from its end."""

    state: str
    noticed: float
    recovered: float
    wrong: int
    """Messages that were invalid or an alarm, and calls that ended otherwise than they should."""
    goals: str

    @property
    def met(self) -> bool:
        return max(self.noticed, self.recovered) <= MOST_SECONDS and not self.wrong


def outcome(call: Call) -> str:
    if call.answer is None:
        return "no result"
    return "cancelled" if call.answer.cancelled else "succeeded" if call.answer else call.answer.error.name


def carries_on(rig: Rig, fault: Callable[[], None], repair: Callable[[], None]) -> Row:
    """For a fault that the judge should ride out, until the goal succeeds."""
    goal, times, wrong = rig.begin(), [], 0
    for change in (fault, repair):
        change()
        times.append(rig.until_valid())
        rig.wait(3)
        wrong += sum(not message.valid or message.state in ALARMS for message in rig.heard)
    rig.until(lambda: goal.answer is not None)
    return Row("valid", *times, wrong + (not goal.answer), outcome(goal))


def is_lost(rig: Rig, fault: Callable[[], None], repair: Callable[[], None]) -> Row:
    goal = rig.begin()
    fault()
    noticed = rig.until_heard(lambda message: message.state == Progress.LOST)
    rig.wait(1)
    repair()
    return Row("LOST", noticed, rig.until_valid(), outcome(goal) != "CAMERA_LOST", outcome(goal))


def hung(rig: Rig, endpoint: HangingEndpoint) -> Row:
    """It hangs until the goal has ended."""
    goal = rig.begin()
    endpoint.awake.clear()
    noticed = rig.until_heard(lambda message: message.state == Progress.UNSURE and "judge" in message.status)
    rig.until(lambda: goal.answer is not None)
    endpoint.awake.set()
    return Row("UNSURE", noticed, rig.until_valid(), outcome(goal) != "JUDGE_FAILED", outcome(goal))


def storm(rig: Rig) -> Row:
    """Several clients send all their goals at once. It is noticed when all but one have their result."""
    rig.begin()
    with ExitStack() as stack:
        clients = [stack.enter_context(Client()) for _ in range(STORM_CLIENTS)]
        greetings = [client.check(INSTRUCTION) for client in clients]
        rig.until(lambda: all(call.answer is not None for call in greetings))
        goals = [client.monitor(INSTRUCTION) for _ in range(STORM_GOALS) for client in clients]
        noticed = rig.until(lambda: sum(goal.answer is None for goal in goals) <= 1)
        recovered = rig.until_valid()
        rig.until(lambda: all(goal.answer is not None for goal in goals))
        results = Counter(map(outcome, goals))
    wrong = len(goals) - results["REPLACED"] - results["succeeded"]
    return Row(
        "one goal runs", noticed, recovered, wrong, ", ".join(f"{n} {name}" for name, n in results.items())
    )


def faults(rig: Rig) -> Iterator[tuple[str, Row]]:
    camera = rig.camera
    resize, shift = partial(setattr, camera, "size"), partial(setattr, camera, "clock_error")
    with rig.nodes() as (running, start_planner):
        yield "the camera stops", is_lost(rig, camera.timer.cancel, camera.timer.reset)
        yield "its size changes", carries_on(rig, partial(resize, (848, 480)), partial(resize, None))
        for seconds in (30, -30, 3600, -3600):
            yield (
                f"its clock jumps {seconds:+} s",
                carries_on(rig, partial(shift, seconds), partial(shift, 0)),
            )
        yield "the planner is killed", carries_on(rig, running.processes["planner"].kill, start_planner)
        yield f"{STORM_CLIENTS * STORM_GOALS} goals at once", storm(rig)
        yield "the driver restarts", is_lost(rig, camera.unplug, partial(camera.plug_in, reliable=False))
    with HangingEndpoint(camera.frames) as endpoint, rig.nodes(judge=endpoint.url, model="any"):
        yield "the endpoint hangs", hung(rig, endpoint)


def run_faults() -> bool:
    """Print a row for each fault, and return whether all met the target."""
    isolate()
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    node, met = rclpy.create_node("benchmark"), True
    print(f"{'fault':<26}{'right state':<15}after, s  recovery, s  wrong  goals")
    try:
        with Client() as client:
            for name, row in faults(Rig(node, LoopingCamera(node), client)):
                figures = f"{row.noticed:>8.2f}{row.recovered:>13.2f}{row.wrong:>7d}"
                print(
                    f"{name:<26}{row.state:<15}{figures}  {row.goals}{'' if row.met else '  MISSED'}",
                    flush=True,
                )
                met &= row.met
    finally:
        node.destroy_node()
        rclpy.shutdown()
    return met


def main() -> int:
    os.environ["EGOTSR_PLANNER"] = "none"
    parser = argparse.ArgumentParser(description=__doc__, epilog="The exit status is 1 if a row is MISSED.")
    parser.add_argument("--minutes", type=float, default=60.0, help="of the long run; 0 leaves it out")
    args = parser.parse_args()
    if not 0 <= args.minutes < math.inf:
        parser.error("--minutes must be 0 or more")
    try:
        met = run_faults()
        if args.minutes:
            print(json.dumps(soak(str(DEMO_JUDGE), "auto", args.minutes)))
    except (EgotsrError, OSError) as error:
        print(f"live_faults.py: {error}", file=sys.stderr)
        return 2
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
