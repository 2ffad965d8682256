"""The table for people: a row per class or score and a column per stage, or a row per member."""

from pathlib import Path

import pandas as pd

from stargeo.data.splits.roles import Role
from stargeo.experiment.outcome import Outcome
from stargeo.formats.spreadsheet import write_csv
from stargeo.formats.table_text import SCORE_NAMES, SHORT_NAMES, cell_text, escaped, markdown
from stargeo.reporting.stack_table import member_table, member_weights, stack_remarks
from stargeo.scoring.metrics import class_scores


def write_score_table(outcome: Outcome, folder: Path) -> str:
    """Write metrics.csv and metrics.md, and return the text of the latter."""
    data, role = outcome.trial.data, outcome.scored_role
    write_csv(score_table(outcome, role), folder / "metrics.csv")
    what = "F1 and other scores" if data.classes else f"Scores for {data.target_name}"
    heading = f"{data.name}: {what} on {_counted(outcome, role)}"
    parts = [escaped(heading if outcome.test else f"{heading}, as no row tests") + "\n"]
    parts += map(markdown, shown_tables(outcome))
    if notes := remarks(outcome) | outcome.limits:
        parts.append("".join(f"- {escaped(f'{key}: {note}')}\n" for key, note in notes.items()))
    (folder / "metrics.md").write_text(text := "\n".join(parts), encoding="utf-8")
    return text


def shown_tables(outcome: Outcome) -> list[pd.DataFrame]:
    """Return what people read. Only metrics.csv has room for all of `score_table`."""
    method, role = outcome.trial.model.method, outcome.scored_role
    table = score_table(outcome, role)
    if not (weights := member_weights(method)):
        return [table[[name for name in table if not name.endswith((" precision", " recall"))]]]
    tables = [member_table(outcome.scores(role), weights)]
    if classes := outcome.trial.data.classes:
        by_class = table[["class", method.label, "support"]][: len(classes.names)]
        tables.append(by_class.rename(columns={method.label: f"F1 of {method.label}"}))
    return tables


def remarks(outcome: Outcome) -> dict[str, str]:
    """Return, by subject, the lines that go below the tables."""
    method, lines = outcome.trial.model.method, {}
    if method.out_of_fold and outcome.test:
        scores = outcome.scores(Role.VAL)[method.label]
        named = (key for key in ("f1_weighted", "log_loss", "rmse", "crps") if key in scores)
        lines[f"{method.label} on {_counted(outcome, Role.VAL)}"] = ", ".join(
            f"{SHORT_NAMES[key]} {cell_text(scores[key])}" for key in named
        )
    return lines | (stack_remarks(method.summary()) if member_weights(method) else {})


def score_table(outcome: Outcome, role: Role) -> pd.DataFrame:
    """Return the scores. For classes, a stage's own column holds F1."""
    data = outcome.trial.data
    overall = pd.DataFrame(outcome.scores(role), dtype=float)
    overall = overall.loc[[key for key in SCORE_NAMES if key in overall.index]].rename(SCORE_NAMES)
    if weights := member_weights(outcome.trial.model.method):
        overall.loc["weight"] = pd.Series(weights)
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


def _counted(outcome: Outcome, role: Role) -> str:
    return f"{len(outcome.scored_rows(role)):,} {outcome.name_of(role)} rows"
