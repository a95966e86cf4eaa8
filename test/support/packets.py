"""Encodes pictures as the packets of a video topic."""

from fractions import Fraction

import av


def encode_packets(images, codec="h264", settings="bframes=0", profile=None):
    """Return a packet for each picture, with a keyframe every five."""
    library = "x264" if codec == "h264" else "x265"
    encoder = av.CodecContext.create(f"lib{library}", "w")
    encoder.height, encoder.width = images[0].shape[:2]
    encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, 10)
    own = "mbtree=0" if codec == "h264" else "log-level=none:open-gop=0"
    encoder.options = {
        f"{library}-params": f"keyint=5:min-keyint=5:scenecut=0:repeat-headers=1:{own}:{settings}",
        **({"profile": profile} if profile else {}),
    }
    packets = []
    for index, image in enumerate(images):
        frame = av.VideoFrame.from_ndarray(image, "rgb24")
        frame.pts = index
        packets += encoder.encode(frame)
    return [bytes(packet) for packet in (*packets, *encoder.encode())]
