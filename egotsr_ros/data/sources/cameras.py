"""Picks a camera by its name."""

import re
from collections.abc import Collection

_ON_ARM = re.compile(r"wrist|hand|gripper|eef|follower")
_OVERVIEW = re.compile(r"head|front|high|top|global|ego|scene|static|exterior|main")
_COLOUR = re.compile(r"colou?r|rgb")
_VIEWS = (
    "cam|camera|webcam|view|agentview|left|right|side|top|front|rear|head|high|low|overhead|wrist|hand|gripper|"
    "eye|global|ego|scene|static|exterior|main|base|realsense|zed"
)
_PICTURES = "images?|imgs?|frames?|colou?rs?|rgb|raw|observations?|obs|robot|arm|in"
_POOR = re.compile(r"mono|infra|fisheye|(?<![a-z])ir(?![a-z])|mask|segment|overlay|debug")
_DEPTH = re.compile(r"(depth|disparity)(?![_-]?cam)(?!.*/(colou?r|rgb)\b)", re.IGNORECASE)


def names_depth(name: str) -> bool:
    """Say whether a topic or key is named as a depth map; `/depth_camera/image` is not."""
    return bool(_DEPTH.search(name))


def names_pictures(name: str) -> bool:
    """Say whether a name has only words for cameras and pictures: `cam_high` or `images0`, not `on_top`."""
    without_serial = re.sub(r"^(cam(era)?)[_-]\w*\d{4}\w*", r"\1", name.casefold())
    words = re.findall("[a-z]+", without_serial)
    return bool(words) and all(re.fullmatch(f"({_VIEWS}|{_PICTURES})+", word) for word in words)


def names_camera(name: str) -> bool:
    """Say whether such a name is that of one view, as `wrist` is and `images` is not."""
    return names_pictures(name) and bool(re.search(_VIEWS, name.casefold()))


def default_camera(names: Collection[str]) -> str:
    """Prefer colour, then a view of the whole scene to one that moves with the arm."""

    def rank(name: str) -> tuple[bool, ...]:
        text = name.casefold()
        poor, on_arm, overview, colour = (bool(p.search(text)) for p in (_POOR, _ON_ARM, _OVERVIEW, _COLOUR))
        return poor, on_arm, not overview, not colour

    return min(sorted(names), key=rank)


def match_camera(wanted: str, names: Collection[str]) -> str | None:
    """Find a camera by its whole name, or by whole parts that only it has: 'top' for 'images.top'."""
    if wanted in names:
        return wanted

    def parts(name: str) -> str:
        return "/" + re.sub(r"[./]+", "/", name).strip("/") + "/"

    for found in (
        [name for name in names if parts(name) == parts(wanted)],
        [name for name in names if parts(wanted) in parts(name)],
    ):
        if len(found) == 1:
            return found[0]
    return None
