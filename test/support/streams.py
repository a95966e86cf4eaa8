"""A network camera on loopback, which asks for a password."""

import base64
import re
import socketserver
import struct
import threading
import time
from contextlib import suppress
from fractions import Fraction
from types import SimpleNamespace

import av

from egotsr_ros.data.images import encode_jpeg

PASSWORD = "hunter2"
CREDENTIALS = base64.b64encode(f"robot:{PASSWORD}".encode())
SDP = b"v=0\r\ns=test\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"
H264 = {"tune": "zerolatency", "preset": "ultrafast", "g": "10", "threads": "1"}
MUXED = {"mpegts": ("mpegts", "libx264", H264), "raw": ("matroska", "rawvideo", {})}


class Stream(socketserver.ThreadingTCPServer):
    """`kind` is mjpeg, mpegts, raw or rtsp. Each connection gets what `pictures()` yields."""

    daemon_threads, block_on_close = True, False

    def __init__(self, kind, pictures, fps=40):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.kind, self.pictures, self.fps, self.over = kind, pictures, fps, threading.Event()
        scheme = "rtsp" if kind == "rtsp" else "http"
        self.url = f"{scheme}://robot:{PASSWORD}@127.0.0.1:{self.server_address[1]}/live?key={PASSWORD}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.over.set()
        self.shutdown()
        self.server_close()

    def paced(self):
        """A picture that is None leaves the connection open and silent."""
        start = time.monotonic()
        for count, image in enumerate(self.pictures()):
            if self.over.wait(None if image is None else start + count / self.fps - time.monotonic()):
                return
            yield count, image


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(OSError, av.FFmpegError):
            if self.server.kind == "rtsp":
                return self._rtsp()
            if CREDENTIALS not in self._request():
                return self.wfile.write(b'HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm="cam"\r\n\r\n')
            self.wfile.write(
                b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=cut\r\n\r\n"
            )
            return self._mjpeg() if self.server.kind == "mjpeg" else self._muxed()

    def _request(self):
        lines = []
        while (line := self.rfile.readline()).strip():
            lines.append(line)
        return b"".join(lines)

    def _mjpeg(self):
        for _, image in self.server.paced():
            jpeg = encode_jpeg(image)
            part = b"--cut\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n"
            self.wfile.write(part % (len(jpeg), jpeg))

    def _muxed(self):
        kind, codec, options = MUXED[self.server.kind]
        live = {"flush_packets": "1", "cluster_time_limit": "1"}
        with av.open(SimpleNamespace(write=self.wfile.write), "w", kind, container_options=live) as out:
            stream = out.add_stream(codec, self.server.fps, options=options)
            stream.pix_fmt = "yuv420p"
            stream.codec_tag = "I420" if codec == "rawvideo" else stream.codec_tag
            for count, image in self.server.paced():
                if not count:
                    stream.height, stream.width, _ = image.shape
                out.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))

    def _rtsp(self):
        extras = {
            b"DESCRIBE": b"Content-Length: %d\r\n\r\n%s" % (len(SDP), SDP),
            b"SETUP": b"Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n\r\n",
        }
        while request := self._request():
            method, number = request.split()[0], re.search(rb"CSeq: \d+", request)[0]
            if CREDENTIALS not in request:
                self.wfile.write(
                    b'RTSP/1.0 401 No\r\n%s\r\nWWW-Authenticate: Basic realm="cam"\r\n\r\n' % number
                )
                continue
            self.wfile.write(b"RTSP/1.0 200 OK\r\n%s\r\n%s" % (number, extras.get(method, b"\r\n")))
            if method == b"PLAY":
                return self._rtp()
        return None

    def _rtp(self):
        encoder, sent = av.CodecContext.create("libx264", "w"), 0
        encoder.pix_fmt, encoder.options, encoder.time_base = "yuv420p", H264, Fraction(1, self.server.fps)
        for count, image in self.server.paced():
            if not count:
                encoder.height, encoder.width, _ = image.shape
            for packet in encoder.encode(av.VideoFrame.from_ndarray(image, format="rgb24")):
                for unit in re.split(b"\0?\0\0\1", bytes(packet))[1:]:
                    rtp = (
                        struct.pack(">BBHII", 128, 96, sent % 2**16, count * 90_000 // self.server.fps, 1)
                        + unit
                    )
                    self.wfile.write(struct.pack(">cBH", b"$", 0, len(rtp)) + rtp)
                    sent += 1
