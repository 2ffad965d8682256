"""Write docs/config.md from the YAML files, which are the one place where defaults live."""

import re
from itertools import takewhile
from pathlib import Path

import yaml

from stargeo.config import CONFIG_DIR
from stargeo.config.idle import rules as idle_rules
from stargeo.config.rules import describe

PAGE = Path(__file__).resolve().parents[1] / "docs" / "config.md"
GROUPS = ["dataset", "split", "model", "method", "training", "transfer", "experiment", "runner"]
COMMANDS = {"star-predict": "predict", "star-compare": "compare", "star-fetch": "fetch"}
INTRODUCTION = """\
# Config reference

<!-- Written from configs/ by `python -m scripts.config_reference`. Edit those files. -->

A command is a list of `key=value` words. `method=star_m` chooses a file of `configs/method/`, and
`method.alpha=0.05` changes one of its keys. Add `--cfg job` to see the result without running it.
Unknown keys and values out of range are refused before any work starts, and so are
[keys that have no effect](#keys-that-have-no-effect).

| To write | Type |
|---|---|
| A list | `'dataset.coords=[east,north]'` |
| A mapping | `'dataset.class_names={1:Corn,5:Soybeans}'` |
| Text with spaces, `=` or accents | `'dataset.path=my données.csv'` |
| Text with a comma | `"dataset.path='a,b.csv'"` |
| No value | `split.size=null` |
| A key of your own model | `model._target_=my_net.Net +model.dropout=0.1` |
| Your own `mine/experiment/NAME.yaml` | `--config-dir mine experiment=NAME` |

A method that the default data does not suit brings its own simulated data set. Your own data brings
`method=auto`, unless you, an experiment or your own root config say anything of the method.
"""
IDLE = """\
## Keys that have no effect

A key that you set to other than its default is refused where it would change nothing. In a sweep it
must have an effect in at least one job. Keys that an `experiment` sets are never refused, nor are
`seed` and `device`. A section's name stands for its choice and all of its keys.

| With | These are refused |
|---|---|
"""


def page() -> str:
    """Return the whole reference."""
    contents = ", ".join(f"[{name}](#{name})" for name in [*GROUPS, *COMMANDS])
    parts = [INTRODUCTION, f"Sections: {contents}.\n", "## Top level\n"]
    root = CONFIG_DIR / "config.yaml"
    defaults = [entry for entry in _read(root)["defaults"] if isinstance(entry, dict)]
    chosen = {group: choice for entry in defaults for group, choice in entry.items()}
    parts.append(_keys(root, ""))
    for group in GROUPS:
        default = f"The default is `{chosen[group]}`." if chosen[group] else "The default is none."
        parts.append(f"## {group}\n\n{default}\n")
        for path in sorted((CONFIG_DIR / group).glob("*.yaml")):
            parts += [f"### `{group}={path.stem}`\n", _about(path)]
            if group != "experiment":
                parts.append(_keys(path, "" if group == "runner" else f"{group}."))
    for command, name in COMMANDS.items():
        path = CONFIG_DIR / f"{name}.yaml"
        parts += [f"## {command}\n", _about(path), _keys(path, "")]
    return "\n".join(part for part in [*parts, _idle_keys()] if part)


def _idle_keys() -> str:
    lines = []
    for conditions, keys in idle_rules():
        when = " and ".join(each if " " in each else f"`{each}`" for each in conditions)
        lines.append(f"| {when} | {', '.join(f'`{key}`' for key in sorted(keys))} |\n")
    return IDLE + "".join(lines)


def _read(path: Path) -> dict:
    return yaml.safe_load(path.read_text(encoding="utf-8"))


def _about(path: Path) -> str:
    """Return the comment that heads the file."""
    lines = takewhile(lambda line: line.startswith("#"), path.read_text("utf-8").splitlines())
    lines = [line.removeprefix("#").strip() for line in lines if "@package" not in line]
    lines = [f"`{line}`\n" if line.startswith("star-") else _linked(line) for line in lines]
    if dataset := _read(path).get("_dataset_"):
        lines.append(f"By itself it runs on `dataset={dataset}`.")
    if method := _read(path).get("_method_"):
        lines.append(f"Its default is `method={method}`.")
    return "".join(f"{line}\n" for line in lines)


def _linked(text: str) -> str:
    return re.sub(r"docs/(\w+\.md)", r"[\1](\1)", re.sub(r"[*|<]", r"\\\g<0>", text))


def _keys(path: Path, prefix: str) -> str:
    """Return a row for each key that has a rule, or in a file without rules a comment."""
    contents = _read(path)
    rules = contents.get("_allowed_", {})
    rows, parents, above = [], [], ""
    for line in path.read_text("utf-8").splitlines():
        found = re.fullmatch(r"( *)(\w+): ?(.*?)(?: +# (.*))?", line)
        if found:
            indent, key, value, comment = found.groups()
            parents[len(indent) // 2 :] = [key]
            if parents == [key] and key in rules:
                default = (
                    "required" if value == "???" else f"`{value}`" if value else "see the file"
                )
                rows.append([f"`{prefix}{key}`", default, describe(rules[key]), comment or above])
            elif comment and not rules:
                rows.append([f"`{prefix}{'.'.join(parents)}`", f"`{value}`", "", comment])
        above = line[2:] if line.startswith("# ") and rows else ""
    lines = [f"| {' | '.join([*row[:3], _linked(row[3])])} |\n" for row in rows]
    return (
        "| Key | Default | Takes | Meaning |\n|---|---|---|---|\n" + "".join(lines) if rows else ""
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
