"""The parts of a self-contained HTML report. Text is escaped here, and nothing loads from outside."""

import base64
from collections.abc import Iterable, Sequence
from html import escape

STYLE = """
body{font:15px/1.5 system-ui,sans-serif;color:#1c2430;background:#fff;max-width:1000px;margin:2em auto;
padding:0 1em}
h1{font-size:1.5em;margin-bottom:.2em} h2{font-size:1.15em;margin:1.8em 0 .2em}
p{color:#515c6b;margin:.3em 0} h1,h2,p,td{overflow-wrap:anywhere}
table{border-collapse:collapse;margin:1em 0} th,td{padding:.25em .9em;text-align:right}
th{border-bottom:1px solid #aab} th:first-child,td:first-child{text-align:left;padding-left:0}
img{max-width:100%} figure{display:inline-block;margin:.5em 1.5em .5em 0} figcaption{font-size:13px}
svg{width:100%;height:auto} svg text{font-size:13px;fill:#515c6b}
"""


def page(title: str, parts: Iterable[str]) -> str:
    """Return a whole document around `parts`, which are HTML."""
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f"<title>{escape(title)}</title><style>{STYLE}</style>\n{tag('h1', title)}\n"
        + "\n".join(parts)
        + "\n</html>\n"
    )


def tag(name: str, text: object) -> str:
    """Return an element that holds plain text."""
    return f"<{name}>{escape(str(text))}</{name}>"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a table of plain text. `None` shows as a dash."""
    lines = ["".join(tag("th", cell) for cell in header)]
    lines += ["".join(tag("td", "-" if cell is None else cell) for cell in row) for row in rows]
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def jpeg_url(jpeg: bytes) -> str:
    """Return a URL that holds the picture itself."""
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
