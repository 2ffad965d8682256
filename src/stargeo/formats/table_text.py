"""Tables as Markdown and LaTeX, in which users' text stays text."""

import re

import pandas as pd

SCORE_NAMES = {
    "f1_macro": "F1, macro mean",
    "f1_weighted": "F1, weighted mean",
    "accuracy": "accuracy",
    "log_loss": "log loss",
    "brier": "Brier score",
    "auc": "AUC",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R2",
    "coverage_95": "95% interval coverage",
    "coverage_50": "50% interval coverage",
    "crps": "CRPS",
    "mean_error_variance": "error variance of the mean function",
}
# For tables with a column for each score, in this order.
SHORT_NAMES = {
    **{"f1_weighted": "F1", "f1_macro": "macro F1", "accuracy": "accuracy"},
    **{"log_loss": "log loss", "brier": "Brier", "auc": "AUC"},
    **{"rmse": "RMSE", "mae": "MAE", "r2": "R2"},
    **{"coverage_95": "95% coverage", "coverage_50": "50% coverage", "crps": "CRPS"},
}
_TEX = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    | {char: "{" + char + "}" for char in "[]*"}  # After \\, these would be its options.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
)


def markdown(table: pd.DataFrame) -> str:
    """Return a Markdown table that is aligned, so that it reads well in a terminal too."""
    columns = []
    for name in table:
        cells = [escaped(cell_text(value)) for value in (name, *table[name])]
        width = max(3, *map(len, cells))
        if pd.api.types.is_numeric_dtype(table[name]):
            cells, rule = [cell.rjust(width) for cell in cells], "-" * (width - 1) + ":"
        else:
            cells, rule = [cell.ljust(width) for cell in cells], "-" * width
        columns.append([cells[0], rule, *cells[1:]])
    return "".join(f"| {' | '.join(row)} |\n" for row in zip(*columns, strict=True))


def latex(table: pd.DataFrame, caption: str, n_left: int) -> str:
    """Return a booktabs table. Its first `n_left` columns are aligned left."""
    header, *rows = (
        " & ".join(_tex(cell_text(value)) for value in row) + r" \\"
        for row in [table.columns, *table.itertuples(index=False)]
    )
    alignment = ("l" * n_left).ljust(len(table.columns), "r")
    lines = [r"% Needs \usepackage{booktabs}.", r"\begin{table}", r"\centering\footnotesize"]
    lines += [rf"\caption{{{_tex(caption)}}}", rf"\begin{{tabular}}{{{alignment}}}", r"\toprule"]
    lines += [header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def escaped(text: str) -> str:
    """Keep text from being read as Markdown or HTML. An underscore within a word is safe."""
    safe = printable(text).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"[\\|*`\[$~]|(?<!\w)_", r"\\\g<0>", safe)


def cell_text(value: object) -> str:
    """Spell a cell's value, with about as many digits as a reader can use."""
    if pd.isna(value):
        return "-"
    if isinstance(value, float):
        if abs(value) >= 1000:
            return f"{value:,.0f}"
        return f"{value:.3g}" if 0 < abs(value) < 0.01 else f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _tex(text: str) -> str:
    return re.sub(r"(?<![\w.])-(?=\d)", "$-$", printable(text).translate(_TEX))


def printable(text: str) -> str:
    """Turn line breaks and control characters into spaces."""
    return "".join(char if char.isprintable() else " " for char in text)
