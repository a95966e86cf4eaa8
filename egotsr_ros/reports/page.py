"""The parts of a self-contained HTML report. Text is escaped here, and nothing loads from outside."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from html import escape

OPEN = 12
"""The most episodes that a page shows before any click, so that one of hundreds opens quickly."""
STYLE = """
body{font:15px/1.5 system-ui,sans-serif;color:#1c2430;background:#fff;max-width:1000px;margin:2em auto;
padding:0 1em}
h1{font-size:1.5em;margin-bottom:.2em} h2{font-size:1.15em;margin:1.8em 0 .2em}
p{color:#515c6b;margin:.3em 0} h1,h2,p,td{overflow-wrap:anywhere}
table{border-collapse:collapse;margin:1em 0} th,td{padding:.25em .9em;text-align:right}
th{border-bottom:1px solid #aab} th:first-child,td:first-child{text-align:left;padding-left:0}
img{max-width:100%} figure{display:inline-block;margin:.5em 1.5em .5em 0} figcaption{font-size:13px}
svg{width:100%;height:auto} svg text{font-size:13px;fill:#515c6b}
details{border-top:1px solid #e6e9ee} summary{cursor:pointer;padding:.3em 0;overflow-wrap:anywhere}
summary b:empty{display:none} summary b{display:inline-block;min-width:7.5em;color:#b3261e}
b.success,b.keep,b[class=DONE]{color:#1d7a48}
b.unsure,b.unchecked,b.UNSURE,b.confirming{color:#7a4fa6} summary span{color:#515c6b;margin-left:.8em}
.words th,.words td{text-align:left}
pre{white-space:pre-wrap;overflow-wrap:anywhere;background:#f2f4f7;padding:.6em}
.frames{display:flex;gap:6px} .frames figure{flex:0 1 25%;margin:.3em 0} .frames img{width:100%}
"""


def page(title: str, parts: Iterable[str]) -> str:
    """Return a whole document around `parts`, which are HTML."""
    return "".join(page_lines(title, parts))


def page_lines(title: str, parts: Iterable[str]) -> Iterator[str]:
    """Yield the same piece by piece, for a page that need not fit in memory."""
    yield (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f"<title>{escape(title)}</title><style>{STYLE}</style>\n{tag('h1', title)}\n"
    )
    yield from (f"{part}\n" for part in parts)
    yield "</html>\n"


def tag(name: str, text: object) -> str:
    """Return an element that holds plain text."""
    return f"<{name}>{escape(str(text))}</{name}>"


def table(header: Sequence[str], rows: Iterable[Sequence[object]], words: bool = False) -> str:
    """Return a table of plain text. `None` shows as a dash. Cells align right, unless they hold `words`."""
    lines = ["".join(tag("th", cell) for cell in header)]
    lines += ["".join(tag("td", "-" if cell is None else cell) for cell in row) for row in rows]
    start = '<table class="words">' if words else "<table>"
    return start + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def folded(kind: str, name: str, text: str, body: str, shown: bool = False) -> str:
    """Return a line of plain text that a click opens onto `body`, which is HTML. `kind` gives its colour."""
    line = f'<b class="{escape(kind)}">{escape(kind)}</b> {escape(name)}{tag("span", text)}'
    return f"<details{' open' * shown}><summary>{line}</summary>{body}</details>"


def strip(pictures: Iterable[tuple[str, bytes]]) -> str:
    """Return a row of JPEGs, each over its caption."""
    cells = (
        f'<figure><img loading="lazy" alt="" src="{jpeg_url(jpeg)}">{tag("figcaption", caption)}</figure>'
        for caption, jpeg in pictures
    )
    return f'<div class="frames">{"".join(cells)}</div>'


def jpeg_url(jpeg: bytes) -> str:
    """Return a URL that holds the picture itself."""
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
