"""Serves a page on loopback, to the one browser that was given its address."""

import hmac
import logging
import re
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flask import Blueprint, Flask, Response, abort, request, send_from_directory
from werkzeug.serving import make_server

from egotsr_ros.core import EgotsrError

LOOPBACK = "127.0.0.1"
PAGE = Path(__file__).with_name("page")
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


@contextmanager
def listening(routes: Blueprint, port: int) -> Iterator[str]:
    """Serve until the block ends, and yield the secret address. Port 0 is any free one."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    token = secrets.token_urlsafe(18)
    try:
        bound = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        why = getattr(error, "strerror", error)
        raise EgotsrError(f"cannot listen on port {port}: {why}; choose another --port") from error
    with bound:
        server = make_server(LOOPBACK, port, application(routes, token), threaded=True, fd=bound.fileno())
        url = f"http://{LOOPBACK}:{bound.getsockname()[1]}/{token}/"
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    try:
        yield url
    finally:
        server.shutdown()


def application(routes: Blueprint, token: str) -> Flask:
    """Everything lies under `/token/`."""
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = 200_000
    app.register_blueprint(routes, url_prefix=f"/{token}")

    @app.before_request
    def guard() -> None:
        own = f"http://{request.host}"
        origin = request.headers.get("Origin", own if request.method == "GET" else "")
        secret = hmac.compare_digest(request.path.split("/")[1].encode(), token.encode())
        if not (secret and _HOST.fullmatch(request.host) and origin == own):
            abort(403, f"Open the whole address that `egotsr {routes.name}` printed.")

    @app.after_request
    def harden(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(EgotsrError)
    def refuse(error: EgotsrError) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 409

    return app


def with_page(routes: Blueprint, first: str) -> Blueprint:
    """Add the page's files, of which `first` is at the address itself."""

    @routes.get("/", defaults={"name": first})
    @routes.get("/<name>")
    def page(name: str) -> Response:
        return send_from_directory(PAGE, name, mimetype="text/javascript" if name.endswith(".js") else None)

    return routes
