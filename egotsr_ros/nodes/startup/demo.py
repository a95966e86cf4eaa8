"""Plays the demo's episodes to the real nodes, and collects what they publish."""

import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import LoggingSeverity
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import String

from egotsr_ros import core
from egotsr_ros.models.card import read_card
from egotsr_ros.msg import Progress
from egotsr_ros.nodes import qos
from egotsr_ros.nodes.messages import read_estimate, seconds
from egotsr_ros.nodes.player import PlayerNode
from egotsr_ros.nodes.startup.isolation import isolate
from egotsr_ros.nodes.startup.launching import NAMESPACE, plan_nodes
from egotsr_ros.nodes.startup.supervisor import Supervisor, describe_end, supervise
from egotsr_ros.workflows.report import Run

DRAIN_SECONDS = 30.0
"""The longest wait, after the last frame, for the judge to report that the frames have stopped."""

Show = Callable[[str, core.Task, core.Progress], None]
"""Gets each estimate, with the name of its episode and the task."""


class _Listener:
    """Keeps each estimate of one episode that arrives on `progress`, once."""

    def __init__(self, player: PlayerNode, task: core.Task, show: Show) -> None:
        self.estimates: list[core.Progress] = []
        self.lost = False
        self._player, self._task, self._show = player, task, show
        self._stamp = 0.0
        player.create_subscription(Progress, "progress", self._on_progress, qos.EVENTS)

    def _on_progress(self, message: Progress) -> None:
        self.lost = message.state == Progress.LOST
        stamp, start = seconds(message.header.stamp), self._player.started
        judged = message.valid or message.state == Progress.UNSURE
        if judged and start is not None and stamp > max(self._stamp, start - 1e-3):
            self._stamp = stamp
            self.estimates.append(read_estimate(message, start))
            self._show(self._player.episodes[0].name, self._task, self.estimates[-1])


def run_demo(judge: Path, episodes: Sequence[Path], show: Show) -> list[Run]:
    """Run the planner and the judge as processes and the player here. Each episode is a new attempt."""
    *nodes, playing = plan_nodes({"judge": str(judge), "bag": str(episodes[0])})
    task = read_card(judge).tasks[0]
    isolate()
    with ExitStack() as stack:
        log = stack.enter_context(tempfile.TemporaryFile())
        supervisor = stack.enter_context(supervise(nodes, log))
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        stack.callback(rclpy.shutdown)
        executor = SingleThreadedExecutor()
        stack.callback(executor.shutdown)
        operator = rclpy.create_node("demo", namespace=NAMESPACE)
        stack.callback(operator.destroy_node)
        instructions = operator.create_publisher(String, "task", qos.EVENTS)

        def spin_until(done: Callable[[], bool]) -> None:
            while not done():
                executor.spin_once(timeout_sec=0.1)
                _require_running(supervisor, log)

        def play(episode: Path) -> Run:
            parameters = {**playing.parameters, "bag": str(episode)}
            overrides = [Parameter(name, value=value) for name, value in parameters.items()]
            player = PlayerNode(namespace=NAMESPACE, parameter_overrides=overrides)
            try:
                player.get_logger().set_level(LoggingSeverity.WARN)
                listener = _Listener(player, task, show)
                executor.add_node(player)
                spin_until(lambda: player.finished)
                deadline = time.monotonic() + DRAIN_SECONDS
                spin_until(lambda: listener.lost or time.monotonic() > deadline)
            finally:
                executor.remove_node(player)
                player.destroy_node()
            if not listener.estimates:
                raise core.EgotsrError(f"the judge published no estimate: {_last_line(log)}")
            instructions.publish(String(data=task.instruction))
            return Run(player.episodes[0], task, listener.estimates)

        return [play(episode) for episode in episodes]


def _require_running(supervisor: Supervisor, log: IO[bytes]) -> None:
    if ended := supervisor.ended():
        log.seek(0)
        _, found, reason = log.read().decode(errors="replace").rpartition(f"egotsr {ended[0]} node: ")
        raise core.EgotsrError(reason.strip() if found else f"{describe_end(*ended)}: {_last_line(log)}")


def _last_line(log: IO[bytes]) -> str:
    log.seek(0)
    return log.read().decode(errors="replace").strip().rpartition("\n")[2]
