"""Draws the judged frame with its state, subtask and recent curve."""

from collections import deque

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont

from egotsr_ros.core import Image, Progress, State
from egotsr_ros.core.progress import Flaw
from egotsr_ros.data.images import encode_jpeg
from egotsr_ros.judges.landmarks import LATE
from egotsr_ros.reports.marks import marked, marked_ending
from egotsr_ros.tracking.trust import REFUSALS

WIDTH, MAX_HEIGHT, TEXT_HEIGHT, CURVE_HEIGHT, MARGIN = 640, 480, 56, 72, 10
HEIGHT = MAX_HEIGHT + TEXT_HEIGHT + CURVE_HEIGHT
CURVE_SECONDS = 30.0
MAX_POINTS = 1000
INSET = 0.38
BACKGROUND, INK, FAINT = "#16191d", "#f2f2f2", "#4a5058"
COLOURS = {
    State.ADVANCING: "#5db0ff",
    State.STALLED: "#f5b942",
    State.REGRESSING: "#ff6b5e",
    State.DONE: "#56d68b",
}


class Overlay:
    """Remembers one attempt's curve."""

    def __init__(self, seconds: float = CURVE_SECONDS, caption: str = "") -> None:
        """It shows the curve's last `seconds`, and the `caption` beside the state."""
        self._seconds = seconds
        self._curve: deque[Progress] = deque(maxlen=MAX_POINTS)
        self._font = PIL.ImageFont.load_default(18)
        self._caption = self._fit(caption, WIDTH // 2 - MARGIN)

    def add(self, estimate: Progress) -> None:
        """Extend the curve with a valid estimate. A repeat changes nothing."""
        if not self._curve or estimate.time != self._curve[-1].time:
            self._curve.append(estimate)

    def draw(self, image: Image | None, instruction: str, estimate: Progress, valid: bool) -> bytes:
        """Return `picture` as a JPEG."""
        return encode_jpeg(self.picture(image, instruction, estimate, valid), quality=80)

    def picture(self, image: Image | None, instruction: str, estimate: Progress, valid: bool) -> Image:
        """Without a valid estimate, the frame is dimmed and no number is shown."""
        frame = PIL.Image.new("RGB", (WIDTH, MAX_HEIGHT)) if image is None else PIL.Image.fromarray(image)
        scale = min(WIDTH / frame.width, MAX_HEIGHT / frame.height)
        frame = frame.resize((max(1, round(frame.width * scale)), max(1, round(frame.height * scale))))
        canvas = PIL.Image.new("RGB", (WIDTH, HEIGHT), BACKGROUND)
        corner = (WIDTH - frame.width) // 2, (MAX_HEIGHT - frame.height) // 2
        frame = frame if valid else frame.point(lambda value: value // 2)
        if image is not None and estimate.flaw and _refused(estimate):
            frame = self._with_flaw(frame, estimate.flaw)
        canvas.paste(frame, corner)
        pen = PIL.ImageDraw.Draw(canvas)
        headline = f"{estimate.state.name} {estimate.completion:.0%}" if valid else estimate.state.name
        headline += f", {estimate.remaining:.0f} s left" if valid and estimate.remaining else ""
        detail = (estimate.subtask or instruction) if valid else estimate.status
        pen.text((MARGIN, MAX_HEIGHT + 6), headline, COLOURS.get(estimate.state, INK), self._font)
        pen.text((MARGIN, MAX_HEIGHT + 30), self._fit(detail), INK, self._font)
        pen.text((WIDTH - MARGIN, MAX_HEIGHT + 6), self._caption, INK, self._font, "ra")
        self._draw_curve(pen, MAX_HEIGHT + TEXT_HEIGHT + 4, canvas.height - MARGIN)
        return np.asarray(canvas)

    def _with_flaw(self, frame: PIL.Image.Image, flaw: Flaw) -> PIL.Image.Image:
        """The demonstration's ending stands in the corner that is furthest from the flaw."""
        frame = PIL.Image.fromarray(marked(np.asarray(frame), flaw))
        if (ending := marked_ending(flaw)) is not None:
            inset = PIL.Image.fromarray(ending).resize([max(1, round(INSET * side)) for side in frame.size])
            PIL.ImageDraw.Draw(inset).text(
                (4, 2), "demonstration", INK, self._font, stroke_width=2, stroke_fill=BACKGROUND
            )
            left, top = ((frame.size[axis] - inset.size[axis]) * (flaw.place[axis] < 0.5) for axis in (0, 1))
            frame.paste(inset, (left, top))
        return frame

    def _fit(self, text: str, width: int = WIDTH - 2 * MARGIN) -> str:
        text = " ".join(text.split())[:120]
        while self._font.getlength(text) > width:
            text = text[:-4] + "..."
        return text

    def _draw_curve(self, pen: PIL.ImageDraw.ImageDraw, top: int, bottom: int) -> None:
        pen.rectangle((MARGIN, top, WIDTH - MARGIN, bottom), outline=FAINT)
        start = max(0.0, self._curve[-1].time - self._seconds) if self._curve else 0.0
        for point in self._curve:
            if point.time >= start:
                x = MARGIN + (point.time - start) / self._seconds * (WIDTH - 2 * MARGIN)
                y = bottom - point.completion * (bottom - top)
                pen.ellipse((x - 2.5, y - 2.5, x + 2.5, y + 2.5), COLOURS.get(point.state, INK))


def _refused(estimate: Progress) -> bool:
    """Return whether the robot seems to be through, and yet the task is not `DONE`."""
    return estimate.status in REFUSALS or (estimate.state is State.STALLED and estimate.completion > LATE)
