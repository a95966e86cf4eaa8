"""Puts a number before a noun in a message."""


def counted(number: int, noun: str) -> str:
    """Return "1 run" or "2 runs". `noun` is singular, and its plural is regular."""
    ending = "es" if noun.endswith("s") else "s"
    return f"{number} {noun}{ending * (number != 1)}"
