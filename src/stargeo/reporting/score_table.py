"""The table for people: a row per class or score, and a column per stage."""

from pathlib import Path

import pandas as pd

from stargeo.data.splits.roles import Role
from stargeo.experiment.outcome import Outcome
from stargeo.formats.spreadsheet import write_csv
from stargeo.formats.table_text import SCORE_NAMES, escaped, markdown
from stargeo.scoring.metrics import class_scores


def write_score_table(outcome: Outcome, folder: Path) -> str:
    """Write metrics.csv and metrics.md, and return the text of the latter."""
    role = outcome.scored_role
    table = score_table(outcome, role)
    write_csv(table, folder / "metrics.csv")
    trial = outcome.trial
    rows = "test rows" if role == Role.TEST else "validation rows, as no row tests"
    what = "F1 and other scores" if trial.data.classes else f"Scores for {trial.data.target_name}"
    heading = f"{trial.data.name}: {what} on {len(outcome.rows(role)):,} {rows}"
    text = f"{escaped(heading)}\n\n{markdown(main_columns(table))}"
    if limits := outcome.limits:
        text += "\n" + "".join(f"- {escaped(f'{key}: {note}')}\n" for key, note in limits.items())
    (folder / "metrics.md").write_text(text, encoding="utf-8")
    return text


def main_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Leave out precision and recall, which only metrics.csv has room for."""
    return table[[name for name in table if not name.endswith((" precision", " recall"))]]


def score_table(outcome: Outcome, role: Role) -> pd.DataFrame:
    """Return the scores. For classes, a stage's own column holds F1."""
    data = outcome.trial.data
    overall = pd.DataFrame(outcome.scores(role), dtype=float)
    overall = overall.loc[[key for key in SCORE_NAMES if key in overall.index]].rename(SCORE_NAMES)
    if not data.classes:
        return overall.rename_axis("score").reset_index()
    stages = {label: class_scores(counts) for label, counts in outcome.confusions(role).items()}
    columns = {label: scores["f1"] for label, scores in stages.items()}
    columns["support"] = support = next(iter(stages.values()))["support"]
    for label, scores in stages.items():
        columns |= {f"{label} {name}": scores[name] for name in ("precision", "recall")}
    by_class = pd.DataFrame(columns, index=data.classes.names)
    table = pd.concat([by_class, overall.assign(support=support.sum())])
    return table.rename_axis("class").reset_index()
