"""--help for the commands whose guide is their commented YAML file."""

import sys

from stargeo.config import CONFIG_DIR


def asks_for_help() -> bool:
    """Return whether the command was given a help flag, or nothing at all."""
    return len(sys.argv) == 1 or bool({"-h", "--help"} & set(sys.argv))


def print_usage(name: str) -> None:
    """Print a command's config file, without its rules."""
    print((CONFIG_DIR / f"{name}.yaml").read_text().partition("\n_allowed_")[0], end="")
