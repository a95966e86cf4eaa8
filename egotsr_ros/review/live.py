"""The page of `egotsr watch`: the camera's newest picture, the curve and the counts. It changes nothing."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flask import Blueprint, Response, abort

from egotsr_ros.data.images import decode_message, encode_jpeg
from egotsr_ros.review.guard import listening, with_page
from egotsr_ros.workflows.live.cameras import Camera, clock

SECONDS, STEP = 120, 0.2
"""The curve's length, and the time between its points."""
LISTED, SIDE = 100, 960


class Live:
    """What the page shows, in constant memory."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._progress: dict[str, Any] | None = None
        self._points: deque[tuple[float, float, str]] = deque(maxlen=round(2 * SECONDS / STEP))
        self._attempts: deque[dict[str, Any]] = deque(maxlen=LISTED)

    def hear(self, line: dict[str, Any]) -> None:
        """Take one of the command's JSON lines."""
        with self._lock:
            if line["event"] == "attempt":
                self._attempts.appendleft(line)
                return
            self._progress, points = line, self._points
            state = line["state"] if line["valid"] or line["state"] == "LOST" else "UNSURE"
            if not points or line["time"] - points[-1][0] >= STEP or state != points[-1][2]:
                points.append((round(line["time"], 2), round(line["completion"] or 0, 3), state))

    def state(self) -> dict[str, Any]:
        """Return it all. The newest attempt comes first, and has the counts."""
        with self._lock:
            shown = {"progress": self._progress, "points": [*self._points], "attempts": [*self._attempts]}
        return {"now": clock(), "seconds": SECONDS, **shown}


@contextmanager
def serving(camera: Camera, port: int) -> Iterator[tuple[Live, str]]:
    """Serve the page until the block ends, and yield it with its secret address."""
    live, routes = Live(), with_page(Blueprint("watch", __name__), "live.html")
    routes.get("/state")(live.state)

    @routes.get("/picture")
    def picture() -> Response:
        image = decode_message(camera.newest or abort(404), (SIDE // 2, SIDE // 2))
        return Response(encode_jpeg(image, SIDE, 80), mimetype="image/jpeg")

    with listening(routes, port) as url:
        yield live, url
