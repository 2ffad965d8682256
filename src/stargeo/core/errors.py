"""The one exception and the one warning that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class StargeoError(Exception):
    """A fault in the user's input or settings. Its message is one line: the cause, then the fix."""


class StargeoWarning(UserWarning):
    """A note that a command would print: something was left out, filled in or taken on trust."""


class Fact(str):
    """A note that only describes the run, such as its list of features, and so is no warning."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Return the end of a message about an unknown name: the nearest known one, or all of them."""
    by_folded = {option.casefold(): option for option in known}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1):
        return f"did you mean '{by_folded[nearest[0]]}'?"
    options = list(by_folded.values())
    return f"choose from {', '.join(options[:12])}{', ...' if len(options) > 12 else ''}"
