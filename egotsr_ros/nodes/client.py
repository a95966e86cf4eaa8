"""A client for task executors. It imports no torch, and needs no node or spinning from its caller."""

import threading
import time
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import rclpy
from action_msgs.msg import GoalStatus
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor

from egotsr_ros.action import MonitorTask
from egotsr_ros.msg import Progress, Task
from egotsr_ros.nodes import qos
from egotsr_ros.srv import CheckTask
from egotsr_ros.workflows.live.codes import Answer, ErrorCode, Pending

__all__ = ["Answer", "Call", "Client", "ErrorCode"]

SPIN_SECONDS = 0.02
RETRY_SECONDS = 0.3
ACTIONS = MONITOR, FRESH, RESET = "monitor_task", "monitor_attempt", "wait_for_reset"


class Call(Pending):
    """A goal or a check on its way. None of its members but `wait` blocks."""

    def __init__(self, ready: Callable[[], bool], send: Callable[["Call"], None], patience: float) -> None:
        super().__init__()
        self.progress = Progress()
        """The latest feedback. It is not valid before the first arrives."""
        self._ready = ready
        self._send = send
        self._patience = patience
        self._started = self._heard = self._due = time.monotonic()
        self._sent = self._accepted = self._cancelled = False
        self._handle: Any = None

    def cancel(self) -> None:
        """Give up. The answer is then `cancelled`, unless the call had ended already."""
        self._cancelled = True

    def _advance(self) -> bool:
        """Do what is due, on the client's thread, and return whether there is more to do."""
        silent = time.monotonic() - self._heard > self._patience
        if self.answer is not None:
            return False
        if self._cancelled and self._handle:
            self._withdraw()
        elif self._cancelled and not self._sent:
            self._settle_cancelled()
        elif time.monotonic() < self._due:
            pass
        elif not self._sent and self._ready():
            self._sent, self._heard = True, time.monotonic()
            self._send(self)
        elif silent and self._sent:
            self._withdraw()
            self._settle(False, ErrorCode.JUDGE_FAILED, f"the judge node was silent for {self._patience:g} s")
        elif silent:
            self._settle(
                False,
                ErrorCode.NOT_READY,
                f"no judge node was found in {self._patience:g} s: start one, or check its namespace",
            )
        return True

    def _withdraw(self) -> None:
        handle, self._handle = self._handle, None
        if handle:
            handle.cancel_goal_async()

    def _settle(
        self, finished: bool, error: int, message: str, progress: Any = None, cancelled: bool = False
    ) -> None:
        if self.answer is None:
            self.progress = progress or Progress(status=message)
            self.answer = Answer(finished, ErrorCode(error), message, self.progress, cancelled)
            self._answered.set()

    def _settle_cancelled(self) -> None:
        self._settle(False, ErrorCode.NONE, "cancelled", cancelled=True)

    def _on_accepted(self, future: Any) -> None:
        self._handle, self._accepted = future.result(), True
        self._handle.get_result_async().add_done_callback(self._on_result)

    def _on_feedback(self, message: Any) -> None:
        if self.answer is None and self._accepted:
            self.progress, self._heard = message.feedback.progress, time.monotonic()

    def _on_result(self, future: Any) -> None:
        status, result = future.result().status, future.result().result
        finished, cancelled = status == GoalStatus.STATUS_SUCCEEDED, status == GoalStatus.STATUS_CANCELED
        if finished or cancelled or result.error_code:
            self._settle(finished, result.error_code, result.error_msg, result.progress, cancelled)
        else:  # rclpy's own blank result.
            self._settle(False, ErrorCode.JUDGE_FAILED, "the judge node has no result for this goal")

    def _on_checked(self, future: Any) -> None:
        reply, now = future.result(), time.monotonic()
        if self._cancelled:
            self._settle_cancelled()
        elif reply.error_code == ErrorCode.NOT_READY and now - self._started < self._patience:
            self.progress = reply.progress
            self._sent, self._heard, self._due = False, self._started, now + RETRY_SECONDS
        else:
            finished = reply.progress.valid and reply.progress.state == Progress.DONE
            self._settle(finished, reply.error_code, reply.error_msg, reply.progress)


class Client:
    """Talks to the judge node in `namespace`, from a ROS context and a thread of its own."""

    def __init__(self, namespace: str = "egotsr", *, patience: float = 15.0) -> None:
        """A call fails when the judge node is absent or silent for `patience` seconds."""
        self._patience = patience
        self._context = rclpy.Context()
        self._context.init(args=[], initialize_logging=False)
        self._node = rclpy.create_node(
            f"client_{uuid.uuid4().hex[:8]}",
            namespace=f"/{namespace.strip('/')}",
            context=self._context,
            start_parameter_services=False,
            enable_rosout=False,
        )
        self._actions = {
            name: ActionClient(self._node, MonitorTask, name, **qos.ACTION_CALLS) for name in ACTIONS
        }
        self._service = self._node.create_client(CheckTask, "check_task", qos_profile=qos.CALLS)
        self._calls: list[Call] = []
        self._closed = False
        self._greetings: list[Any] = []
        self._greeted = 0.0
        self._thread = threading.Thread(target=self._spin, name="egotsr client", daemon=True)
        self._thread.start()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def monitor(
        self,
        instruction: str,
        *,
        subtasks: Sequence[str] = (),
        task_id: str = "",
        reference: str = "",
        until_subtask: int | None = None,
        timeout: float | None = None,
        stall_timeout: float | None = None,
        abort_on_regression: bool = False,
        fresh: bool = False,
    ) -> Call:
        """Send a `MonitorTask` goal. `None` or 0 turns a limit off.

        A `fresh` one succeeds only on work that is done after it was sent, and waits out a reset first.
        """
        goal = MonitorTask.Goal(
            task=_task(instruction, subtasks, task_id, reference),
            until_subtask=until_subtask or 0,
            timeout=float(timeout or 0),
            stall_timeout=float(stall_timeout or 0),
            abort_on_regression=abort_on_regression,
        )
        return self._send_goal(FRESH if fresh else MONITOR, goal)

    def wait_for_reset(self, instruction: str, *, reference: str = "", timeout: float | None = None) -> Call:
        """Send a goal that succeeds once the scene shows the task's start."""
        goal = MonitorTask.Goal(task=_task(instruction, (), "", reference), timeout=float(timeout or 0))
        return self._send_goal(RESET, goal)

    def check(self, instruction: str, *, subtasks: Sequence[str] = (), reference: str = "") -> Call:
        """Ask whether the scene shows the task finished now. A loading judge gets `patience` seconds."""
        request = CheckTask.Request(task=_task(instruction, subtasks, "", reference))

        def send(call: Call) -> None:
            self._service.call_async(request).add_done_callback(call._on_checked)

        return self._start(Call(self._is_connected, send, self._patience))

    def close(self) -> None:
        """Cancel what is running, and leave the ROS graph."""
        self._closed = True
        self._thread.join()

    def _send_goal(self, name: str, goal: MonitorTask.Goal) -> Call:
        action = self._actions[name]

        def send(call: Call) -> None:
            action.send_goal_async(goal, call._on_feedback).add_done_callback(call._on_accepted)

        return self._start(
            Call(lambda: self._is_connected() and action.server_is_ready(), send, self._patience)
        )

    def _start(self, call: Call) -> Call:
        if self._closed:
            raise RuntimeError("this client is closed")
        self._calls.append(call)
        return call

    def _is_connected(self) -> bool:
        """DDS drops a reply to a client that the server has not yet discovered, so wait for one to arrive."""
        if not self._service.service_is_ready():
            return False
        if any(greeting.done() for greeting in self._greetings):
            return True
        if time.monotonic() - self._greeted > RETRY_SECONDS:
            self._greetings.append(self._service.call_async(CheckTask.Request()))
            self._greeted = time.monotonic()
        return False

    def _spin(self) -> None:
        executor = SingleThreadedExecutor(context=self._context)
        executor.add_node(self._node)
        try:
            while not self._closed:
                self._step(executor)
            for call in self._calls:
                call.cancel()
            deadline = time.monotonic() + 1
            while self._calls and time.monotonic() < deadline:
                self._step(executor)
        finally:
            self._closed = True
            for call in self._calls:
                call._settle_cancelled()
            executor.shutdown()
            for action in self._actions.values():
                action.destroy()
            self._node.destroy_node()
            self._context.try_shutdown()

    def _step(self, executor: SingleThreadedExecutor) -> None:
        if not self._service.service_is_ready():
            self._greetings.clear()
        for call in list(self._calls):
            if not call._advance():
                self._calls.remove(call)
        executor.spin_once(timeout_sec=SPIN_SECONDS)


def _task(instruction: str, subtasks: Sequence[str], task_id: str, reference: str) -> Task:
    if isinstance(subtasks, str):
        raise TypeError("subtasks is a list of texts, not one text")
    return Task(task_id=task_id, instruction=instruction, subtasks=list(subtasks), reference=reference)
