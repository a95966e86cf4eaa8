"""What the review's page can ask for."""

import base64
from collections.abc import Callable
from typing import Any

from flask import Blueprint, Response, abort, request
from pydantic import TypeAdapter, ValidationError

from egotsr_ros.data.images import encode_jpeg
from egotsr_ros.review.board import Board
from egotsr_ros.review.edits import Edit
from egotsr_ros.review.guard import with_page
from egotsr_ros.review.reel import Reel

MAX_SIDE, MAX_FRAMES = 1280, 64
"""Of one request for pictures."""


def routes_of(board: Board, steps: Callable[[], object]) -> Blueprint:
    """Recordings go by their number, so no request names a file of them."""
    routes = with_page(Blueprint("review", __name__), "index.html")

    def reel(number: int) -> Reel:
        return board.opened(board.reels[number]) if number < len(board.reels) else abort(404)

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
