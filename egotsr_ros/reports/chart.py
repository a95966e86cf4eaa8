"""The Task Completion Curve: completion against time under a strip of keyframes, as SVG."""

from collections.abc import Sequence
from itertools import groupby

from egotsr_ros.core import Progress, State
from egotsr_ros.data.images import encode_jpeg
from egotsr_ros.reports.marks import marked_ending
from egotsr_ros.reports.page import jpeg_url, strip, tag
from egotsr_ros.reports.runs import THUMBNAIL, Run

KEYFRAMES = 6
LEAD = 2.0
"""The seconds before a deciding moment at which a frame shows how it came about."""
WIDTH, HEIGHT = 1000, 440
LEFT, RIGHT, TOP, BOTTOM = 50, 990, 150, 360
PICTURE_HEIGHT = 112
COLOURS = {
    State.STARTING: "#b7c4d6",
    State.ADVANCING: "#4c8dde",
    State.STALLED: "#f0b63c",
    State.REGRESSING: "#d9483b",
    State.DONE: "#2fa866",
    State.UNSURE: "#9a6fc4",
}


def completion_chart(
    estimates: Sequence[Progress], keyframes: Sequence[tuple[Progress, bytes]], held_from: float | None = None
) -> str:
    """Draw the curve, the clock, the states and the JPEG `keyframes`, each tied to its estimate.

    After `held_from` seconds, the estimates are of the last frame held.
    """
    seconds = max(estimates[-1].time, 1e-3)

    def x(time: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * time / seconds, 1)

    parts = _axes(seconds)
    if held_from is not None and held_from < seconds:
        size = f'width="{RIGHT - x(held_from):.1f}" height="{BOTTOM - TOP}"'
        parts.append(f'<rect x="{x(held_from)}" y="{TOP}" {size} fill="#8892a0" opacity=".15"/>')
        parts.append(_text(RIGHT - 4, BOTTOM - 8, "last frame held", "end"))
    parts.append(_line(LEFT, BOTTOM, RIGHT, TOP, "#8892a0", 'stroke-dasharray="6 5"'))
    slot = (RIGHT - LEFT) / KEYFRAMES
    for place, (estimate, jpeg) in enumerate(keyframes):
        left, point = LEFT + place * slot, (x(estimate.time), _y(estimate.completion))
        parts += [
            f'<image x="{left + 3:.1f}" width="{slot - 6:.1f}" height="{PICTURE_HEIGHT}" '
            f'href="{jpeg_url(jpeg)}"/>',
            _line(left + slot / 2, PICTURE_HEIGHT + 2, point[0], TOP - 6, "#c3cad4"),
            _line(point[0], TOP - 6, *point, "#c3cad4"),
            f'<circle cx="{point[0]}" cy="{point[1]}" r="5" fill="#1757a6"/>',
        ]
    points = " ".join(f"{x(estimate.time)},{_y(estimate.completion)}" for estimate in estimates)
    parts.append(f'<polyline points="{points}" fill="none" stroke="#1757a6" stroke-width="2.5"/>')
    runs = [next(run) for _, run in groupby(estimates, key=lambda estimate: estimate.state)]
    for first, end in zip(runs, [*(run.time for run in runs[1:]), seconds], strict=True):
        parts.append(
            f'<rect x="{x(first.time)}" y="{BOTTOM + 8}" width="{max(x(end) - x(first.time), 3):.1f}" '
            f'height="12" fill="{COLOURS.get(first.state, "#555")}">{tag("title", first.state.name)}</rect>'
        )
    label = 'role="img" aria-label="completion against time"'
    top = 0 if keyframes else TOP - 15
    return f'<svg viewBox="0 {top} {WIDTH} {HEIGHT - top}" {label}>{"".join(parts + _legend())}</svg>'


def deciding_frames(run: Run, moment: float) -> str:
    """Return a run's first and last frames, those at and shortly before a `moment`, and its curve."""
    end = run.episode.seconds
    moment = min(moment, max(one.time for one in run.estimates if one.time <= end))
    keyframes = run.keyframes([0, max(moment - LEAD, moment / 2), moment, run.estimates[-1].time])
    captioned = [(_caption(one, end), jpeg) for one, jpeg in keyframes]
    return strip(captioned + expected_ending(run)) + completion_chart(run.estimates, (), end)


def expected_ending(run: Run) -> list[tuple[str, bytes]]:
    """Return a demonstration's ending and its caption, to stand beside a last frame that is marked."""
    ending = marked_ending(run.flaw) if run.flaw else None
    return [] if ending is None else [("a demonstration's ending", encode_jpeg(ending, THUMBNAIL))]


def _caption(estimate: Progress, end: float) -> str:
    when = f"{estimate.time:.1f} s" if estimate.time <= end else "last frame"
    level = "" if estimate.state is State.UNSURE else f"{estimate.completion:.0%}, "
    return f"{when}: {level}{estimate.state.name}"


def _y(completion: float) -> float:
    return round(BOTTOM - (BOTTOM - TOP) * completion, 1)


def _line(x1: float, y1: float, x2: float, y2: float, colour: str, extra: str = "") -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="{colour}" {extra}/>'


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{text}</text>'


def _axes(seconds: float) -> list[str]:
    parts = []
    for quarter, anchor in enumerate(["start", "middle", "middle", "middle", "end"]):
        share = quarter / 4
        parts += [
            _line(LEFT, _y(share), RIGHT, _y(share), "#e6e9ee"),
            _text(LEFT - 9, _y(share) + 4, f"{share:.0%}", "end"),
            _text(LEFT + (RIGHT - LEFT) * share, BOTTOM + 38, f"{seconds * share:.1f} s", anchor),
        ]
    return parts


def _legend() -> list[str]:
    y = HEIGHT - 14
    parts = [
        _line(LEFT, y, LEFT + 22, y, "#1757a6", 'stroke-width="2.5"'),
        _text(LEFT + 28, y + 4, "completion"),
        _line(LEFT + 120, y, LEFT + 142, y, "#8892a0", 'stroke-dasharray="6 5"'),
        _text(LEFT + 148, y + 4, "clock"),
    ]
    for place, (state, colour) in enumerate(COLOURS.items()):
        x = LEFT + 250 + place * 118
        parts.append(f'<rect x="{x}" y="{y - 6}" width="12" height="12" fill="{colour}"/>')
        parts.append(_text(x + 17, y + 4, state.name))
    return parts
