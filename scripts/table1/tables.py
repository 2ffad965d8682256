"""Table I and its companions, as CSV, Markdown and LaTeX."""

import re
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import pandas as pd

from stargeo.core.files import atomic
from stargeo.formats.spreadsheet import write_csv
from stargeo.formats.table_text import escaped, markdown

PUBLISHED = pd.read_csv(Path(__file__).with_name("published.csv"), index_col=0)
PUBLISHED_NOTE = "Rows marked published are from Table I of the STAR paper (Xie et al. 2021)."
LATEX_SPECIALS = {"\\": r"\textbackslash{}", "~": r"\~{}", "^": r"\^{}"}


@dataclass(frozen=True)
class Table:
    """F1 by class and source. Each further column is named REGION MODEL METHOD."""

    name: str
    caption: str
    frame: pd.DataFrame

    def write(self, folder: Path) -> None:
        """Write the three files."""
        with atomic(folder / f"{self.name}.csv") as path:
            write_csv(self.frame.assign(note=self.caption), path)
            path.with_suffix(".md").write_text(self.markdown(), encoding="utf-8")
            path.with_suffix(".tex").write_text(self.latex(), encoding="utf-8")

    def markdown(self) -> str:
        """Return the caption and the table."""
        return f"{escaped(self.caption)}\n\n{markdown(self.frame)}"

    def latex(self) -> str:
        """Return a table that needs the packages booktabs and graphicx."""
        names = [name.split(" ", 2) for name in self.frame.columns[2:]]
        heads = [
            _spanning([(f"Region {region}",) for region, _, _ in names]),
            _spanning([(region, model) for region, model, _ in names]),
            ["Class", "Source", *(latex_text(method) for _, _, method in names)],
        ]
        body = [
            [*map(latex_text, row[:2]), *("--" if pd.isna(f1) else f"{f1:.2f}" for f1 in row[2:])]
            for row in self.frame.itertuples(index=False)
        ]
        lines = [
            r"\begin{table*}",
            rf"\caption{{{latex_text(self.caption)}}}",
            rf"\resizebox{{\textwidth}}{{!}}{{\begin{{tabular}}{{ll{'c' * len(names)}}}",
            r"\toprule",
            *(" & ".join(row) + r" \\" for row in heads),
            r"\midrule",
            *(" & ".join(row) + r" \\" for row in body),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table*}",
        ]
        return "\n".join(lines) + "\n"


def tables(scores: pd.DataFrame, simulated: bool, remark: str) -> list[Table]:
    """Return Table I with the published figures beside ours, and the table of added methods."""
    source = "ours (simulated)" if simulated else "ours"
    data = (
        "Simulated data: a rehearsal with short schedules, which says nothing about real land "
        "cover and cannot be compared with the paper."
        if simulated
        else "Sentinel-2 with CDL labels. The two regions and the mapping from CDL codes to "
        "classes are ours, so the comparison with the paper is not like for like."
    )
    ours = scores[PUBLISHED.columns]
    both = pd.concat({source: ours, "published": PUBLISHED.reindex(ours.index)}).swaplevel()
    added = [name for name in scores if name.startswith("A ") and name not in PUBLISHED]
    added = [name for name in added if not name.endswith(" MAML")]
    beside = [name for name in scores if re.fullmatch("A .* STAR-M", name) or name in added]
    return [
        Table(
            "table1",
            f"Table I: F1 on the test pixels. {data} {PUBLISHED_NOTE} {remark}".strip(),
            _flat(both.loc[ours.index]),
        ),
        Table(
            "table1_more_methods",
            f"F1 in region A with methods that the paper lacks. {data} {remark}".strip(),
            _flat(pd.concat({source: scores[beside]}).swaplevel()),
        ),
    ]


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.rename_axis(["class", "source"]).reset_index()


def _spanning(keys: list[tuple[str, ...]]) -> list[str]:
    """Return a heading row, with a cell over each run of equal keys."""
    runs = [(key[-1], len(list(group))) for key, group in groupby(keys)]
    return ["", "", *(rf"\multicolumn{{{n}}}{{c}}{{{latex_text(text)}}}" for text, n in runs)]


def latex_text(text: str) -> str:
    """Keep text from being read as LaTeX."""
    return re.sub(
        r"[\\~^&%$#_{}]", lambda found: LATEX_SPECIALS.get(found[0], f"\\{found[0]}"), text
    )
