"""Plays the demo's episode to the real nodes, and collects what they publish."""

import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import LoggingSeverity
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions

from egotsr_ros import core
from egotsr_ros.msg import Progress, Skeleton
from egotsr_ros.nodes import qos
from egotsr_ros.nodes.isolation import isolate
from egotsr_ros.nodes.launching import NAMESPACE, plan_nodes
from egotsr_ros.nodes.messages import read_estimate, seconds
from egotsr_ros.nodes.player import PlayerNode
from egotsr_ros.nodes.supervisor import Supervisor, describe_end, supervise
from egotsr_ros.workflows.report import Run

DRAIN_SECONDS = 30.0
"""The longest wait, after the last frame, for the judge to report that the frames have stopped."""


class _Listener:
    """Keeps each estimate that arrives on `progress`, once."""

    def __init__(self, player: PlayerNode, show: Callable[[core.Task, core.Progress], None]) -> None:
        self.task: core.Task | None = None
        self.estimates: list[core.Progress] = []
        self.lost = False
        self._player = player
        self._show = show
        self._stamp = 0.0
        player.create_subscription(Skeleton, "skeleton", self._on_skeleton, qos.LATEST)
        player.create_subscription(Progress, "progress", self._on_progress, qos.EVENTS)

    def _on_skeleton(self, message: Skeleton) -> None:
        self.task = core.Task(message.instruction, tuple(message.subtasks))

    def _on_progress(self, message: Progress) -> None:
        self.lost = message.state == Progress.LOST
        stamp, start = seconds(message.header.stamp), self._player.started
        judged = message.valid or message.state == Progress.UNSURE
        if judged and stamp > self._stamp and start is not None and self.task:
            self._stamp = stamp
            self.estimates.append(read_estimate(message, start))
            self._show(self.task, self.estimates[-1])


def run_demo(judge: Path, episode: Path, show: Callable[[core.Task, core.Progress], None]) -> Run:
    """Run the planner and the judge as processes and the player here, calling `show` on each estimate."""
    *nodes, playing = plan_nodes({"judge": str(judge), "bag": str(episode)})
    isolate()
    with ExitStack() as stack:
        log = stack.enter_context(tempfile.TemporaryFile())
        supervisor = stack.enter_context(supervise(nodes, log))
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        stack.callback(rclpy.shutdown)
        overrides = [Parameter(name, value=value) for name, value in playing.parameters.items()]
        player = PlayerNode(namespace=NAMESPACE, parameter_overrides=overrides)
        stack.callback(player.destroy_node)
        player.get_logger().set_level(LoggingSeverity.WARN)
        listener = _Listener(player, show)
        executor = SingleThreadedExecutor()
        stack.callback(executor.shutdown)
        executor.add_node(player)

        def spin_until(done: Callable[[], bool]) -> None:
            while not done():
                executor.spin_once(timeout_sec=0.1)
                _require_running(supervisor, log)

        spin_until(lambda: player.finished)
        deadline = time.monotonic() + DRAIN_SECONDS
        spin_until(lambda: listener.lost or time.monotonic() > deadline)
        if listener.task is None or not listener.estimates:
            raise core.EgotsrError(f"the judge published no estimate: {_last_line(log)}")
        return Run(player.episodes[0], listener.task, listener.estimates)


def _require_running(supervisor: Supervisor, log: IO[bytes]) -> None:
    if ended := supervisor.ended():
        log.seek(0)
        _, found, reason = log.read().decode(errors="replace").rpartition(f"egotsr {ended[0]} node: ")
        raise core.EgotsrError(reason.strip() if found else f"{describe_end(*ended)}: {_last_line(log)}")


def _last_line(log: IO[bytes]) -> str:
    log.seek(0)
    return log.read().decode(errors="replace").strip().rpartition("\n")[2]
