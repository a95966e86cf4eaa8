"""An endpoint on loopback that knows the order of an episode's frames, and can be made to hang."""

import base64
import json
import threading
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from egotsr_ros.core import Frame
from egotsr_ros.data.images import decode_image


class HangingEndpoint(ThreadingHTTPServer):
    """While `awake` is clear, it takes requests and holds their answers."""

    daemon_threads = True

    def __init__(self, frames: Sequence[Frame]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.awake = threading.Event()
        self.awake.set()
        self._small = np.array([frame.image[::8, ::8] for frame in frames], np.int16)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.awake.set()
        self.shutdown()
        self.server_close()

    def answer(self, urls: Sequence[str]) -> str:
        pictures = (decode_image(base64.b64decode(url.partition(",")[2]))[::8, ::8] for url in urls)
        places = [np.abs(self._small - picture).sum((1, 2, 3)).argmin() for picture in pictures]
        self.awake.wait()
        return f"closer to completion: img{1 + (places[1] > places[0])}" if places[1:] else "No"

    def handle_error(self, *_: object) -> None:
        """The judge node may have left."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text = self.server.answer(
            [part["image_url"]["url"] for part in request["messages"][0]["content"][:-1]]
        )
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": text}}]}).encode())

    def log_message(self, *_: object) -> None:
        pass
