"""The notation of the `_allowed_` blocks in the YAML files, such as `int [1, 64] or null`."""

import re
from typing import Any

from stargeo.core.errors import StargeoError, suggest

_NUMBER = re.compile(r"(int|float)(?: ([\[(])(\S+), (\S+)([\])]))?")
_KINDS: dict[str, tuple[tuple[type, ...], str]] = {
    "bool": ((bool,), "true or false"),
    "str": ((str, int), "a name"),
    "path": ((str, int), "a path"),
    "list": ((list,), "a list such as [a,b]"),
    "dict": ((dict,), "a mapping such as {a:b}"),
    "null": ((type(None),), "null"),
    "any": ((object,), "anything"),
}


def conform(key: str, value: Any, rule: str, typed: str | None = None) -> Any:
    """Return `value` as the type that the rule names, or refuse it. `typed` is how it was spelt."""
    options = rule.split(" or ")
    for option in options:
        if option in ("str", "path") and typed and isinstance(value, int | float):
            return typed  # The command line reads a column named 007, 1e3 or true as a number.
        if number := _NUMBER.fullmatch(option):
            if _in_range(value, number):
                return int(value) if number[1] == "int" else float(value)
        elif option.startswith("one of "):
            if value in option.split()[2:]:
                return value
        elif isinstance(value, _KINDS[option][0]):
            if option not in ("str", "path"):
                return value
            if not isinstance(value, bool) and value != "":
                return str(value)
    if options[0].startswith("one of ") and len(options) == 1:
        raise StargeoError(f"{key} cannot be {value!r}: {suggest(str(value), rule.split()[2:])}")
    raise StargeoError(f"{key} must be {describe(rule)}, not {typed or repr(value)}")


def describe(rule: str) -> str:
    """Put a rule into words."""
    words = []
    for option in rule.split(" or "):
        if number := _NUMBER.fullmatch(option):
            kind = "a whole number" if number[1] == "int" else "a number"
            words.append(kind + option.removeprefix(number[1]).replace(" ", " in ", 1))
        else:
            choices = option.split()[2:]
            listed = f"one of {', '.join(choices)}" if len(choices) > 1 else "".join(choices)
            words.append(listed or _KINDS[option][1])
    return " or ".join(words)


def _in_range(value: Any, rule: re.Match[str]) -> bool:
    kind, opening, low, high, closing = rule.groups()
    if isinstance(value, bool) or not isinstance(value, int | float):
        return False
    if kind == "int" and value % 1 != 0:
        return False
    if opening is None:
        return True
    above = value >= float(low) if opening == "[" else value > float(low)
    return above and (value <= float(high) if closing == "]" else value < float(high))
