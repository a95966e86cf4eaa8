"""Tells when two instructions surely ask for the same thing."""

import re

FILLERS = ("please", "could you", "can you", "the", "now")
SAME = {
    "put": ("put down", "set down", "place", "set", "lay"),
    "pick up": ("grab",),
    "in": ("inside of", "in to", "into", "inside"),
    "on": ("on to", "onto", "upon"),
    "off": ("off of",),
    "close": ("shut",),
    "and": ("and then", "then"),
}
"""Only words that ask the same of any robot. An embedding would put "on the plate" beside "off the plate"."""
_USUAL = {other: usual for usual, others in SAME.items() for other in others}
_PHRASES = re.compile(rf"(?<!\S)({'|'.join(sorted(_USUAL, key=len, reverse=True))})(?!\S)")
_FILLERS = re.compile(rf"(?<!\S)({'|'.join(FILLERS)})(?!\S)")
_LINKS = "|".join([*SAME, "to", "from", "with"])
# An article comes after the verb or a preposition, and before its noun. Any other "a" names something.
_ARTICLES = re.compile(rf"(^\S+|(?<!\S)(?:{_LINKS})) an? (?!(?:{_LINKS})\b)")


def meaning(instruction: str) -> str:
    """Return what two English wordings of one instruction share. All other words count, in order."""
    text = " ".join(re.sub(r"[.,!?]+(?!\S)|_", " ", instruction.casefold()).split())
    text = " ".join(_FILLERS.sub("", text).split()) or text
    return _ARTICLES.sub(r"\1 ", _PHRASES.sub(lambda found: _USUAL[found[0]], text))
