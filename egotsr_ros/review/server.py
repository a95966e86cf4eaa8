"""Serves the page, to the one browser that was given its address."""

import base64
import hmac
import logging
import re
import secrets
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

from flask import Blueprint, Flask, Response, abort, request, send_from_directory
from pydantic import TypeAdapter, ValidationError
from werkzeug.serving import BaseWSGIServer, make_server

from egotsr_ros.core import EgotsrError
from egotsr_ros.data.images import encode_jpeg
from egotsr_ros.review.board import Board
from egotsr_ros.review.edits import Edit
from egotsr_ros.review.reel import Reel

LOOPBACK = "127.0.0.1"
PAGE = Path(__file__).with_name("page")
MAX_SIDE, MAX_FRAMES = 1280, 64
"""Of one request for pictures."""
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
"""Any port, since SSH may forward another."""


def listen(board: Board, steps: Callable[[], object], port: int) -> tuple[BaseWSGIServer, str]:
    """Return a server that has yet to be run, and its secret address. Port 0 is any free one."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    token = secrets.token_urlsafe(18)
    try:
        bound = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        why = getattr(error, "strerror", error)
        raise EgotsrError(f"cannot listen on port {port}: {why}; choose another --port") from error
    with bound:
        server = make_server(
            LOOPBACK, port, application(board, steps, token), threaded=True, fd=bound.fileno()
        )
        return server, f"http://{LOOPBACK}:{bound.getsockname()[1]}/{token}/"


def application(board: Board, steps: Callable[[], object], token: str) -> Flask:
    """Everything lies under `/token/`. Recordings go by their number, so no request names a file of them."""
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = 200_000
    app.register_blueprint(_routes(board, steps), url_prefix=f"/{token}")

    @app.before_request
    def guard() -> None:
        own = f"http://{request.host}"
        origin = request.headers.get("Origin", own if request.method == "GET" else "")
        secret = hmac.compare_digest(request.path.split("/")[1].encode(), token.encode())
        if not (secret and _HOST.fullmatch(request.host) and origin == own):
            abort(403, "Open the whole address that `egotsr review` printed.")

    @app.after_request
    def harden(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(EgotsrError)
    def refuse(error: EgotsrError) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 409

    return app


def _routes(board: Board, steps: Callable[[], object]) -> Blueprint:
    routes = Blueprint("review", __name__)

    def reel(number: int) -> Reel:
        return board.opened(board.reels[number]) if number < len(board.reels) else abort(404)

    @routes.get("/", defaults={"name": "index.html"})
    @routes.get("/<name>")
    def page(name: str) -> Response:
        return send_from_directory(PAGE, name, mimetype="text/javascript" if name.endswith(".js") else None)

    @routes.get("/state")
    def state() -> dict[str, Any]:
        return board.state(request.args.get("since", 0, int))

    @routes.post("/edit")
    def edit() -> dict[str, Any]:
        try:
            board.edit(TypeAdapter(Edit).validate_json(request.get_data()))
        except ValidationError:
            abort(400)
        return state()

    @routes.post("/undo")
    def undo() -> dict[str, Any]:
        undone = board.undo()
        return {**state(), "undone": [undone.recording, undone.attempt]}

    @routes.get("/next")
    def next_steps() -> dict[str, Any]:
        return {"steps": steps()}

    @routes.get("/recordings/<int:number>")
    def details(number: int) -> dict[str, Any]:
        return board.details(reel(number), request.args.get("after", 0, int))

    @routes.get("/recordings/<int:number>/still")
    def still(number: int) -> Response:
        frame = reel(number).footage.still(_number("time"), "before" in request.args)
        return Response(encode_jpeg(frame.image, _side()), mimetype="image/jpeg")

    @routes.get("/recordings/<int:number>/frames")
    def frames(number: int) -> list[tuple[float, str]]:
        start, end, rate = map(_number, ("start", "end", "rate"))
        if not 0 < (end - start) * rate <= MAX_FRAMES:
            abort(400)
        found = reel(number).footage.frames(start, end, rate)
        return [(one.time, base64.b64encode(encode_jpeg(one.image, _side(), 80)).decode()) for one in found]

    return routes


def _number(name: str) -> float:
    value = request.args.get(name, -1.0, float)
    return value if 0 <= value < 1e9 else abort(400)


def _side() -> int:
    return min(max(int(_number("side")), 16), MAX_SIDE)
