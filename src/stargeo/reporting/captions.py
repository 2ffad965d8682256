"""What a report says about each file that a method may have written, in the order shown."""

from typing import Any

# By section: each file, and what to look for in it.
SECTIONS = {
    "Maps": {
        "predictions.png": "The truth, the prediction and the errors. Errors that gather in one "
        "part of the map are structure that the model has missed.",
        "uncertainty.png": "The predictive standard deviation: where the model is least sure, and "
        "so where more samples would help most.",
    },
    "Learned regions": {
        "partitions.png": "Each region has its own branch of the network. Borders that move from "
        "seed to seed should not be interpreted.",
        "tree.png": "The splits that made those regions, with the evidence for each. A split is "
        "kept only if it is significantly better on validation rows.",
        "hierarchy.png": "The same regions level by level. The first splits are the strongest.",
        "regions.csv": "Each region's size and scores. Those of small regions are noisy.",
        "splits.csv": "Every split that was tried, with its test statistics and verdict.",
        "branch_weights.png": "How much STAR-M relies on each branch at each place.",
    },
    "Spatial effect and mean function": {
        "variogram.png": "How held-out residuals differ with distance. The line should follow the "
        "dots, above all at short distances; where it levels off, kriging no longer helps.",
        "partial_dependence.png": "The mean function as one feature changes, averaged over the "
        "others. Trust it least at the ends, and where features are correlated.",
    },
    "Local coefficients": {
        "coefficients.png": "Each coefficient over the map. Correlated features can trade off "
        "against each other from place to place.",
    },
}
# The rows that a run may be scored on. Its table is of the first that it has.
HELD_OUT = {"test": "test", "out_of_fold": "out-of-fold", "val": "validation"}


def distance_verdict(distances: dict[str, Any] | None) -> str:
    """Say what the test scores are scores of, given how far test rows lie from training rows."""
    if distances is None:
        return "No training rows lie in this area, so the scores are of transfer to a new one."
    quantiles, unit = distances["quantiles"], distances["unit"]
    role, rows = next((role, rows) for role, rows in HELD_OUT.items() if role in quantiles)
    middle = len(quantiles[role]) // 2
    gap, spacing = quantiles[role][middle], quantiles["train"][middle]
    farthest = length(quantiles[role][-3], unit)  # the 95th percentile
    facts = (
        f"The median {rows} row lies {length(gap, unit)} from a training row, and 95% lie within "
        f"{farthest}. Training sites are typically {length(spacing, unit)} apart."
    )
    if distances["test_is_later"]:
        return f"The scores are of forecasting: every test row is later than training. {facts}"
    if gap <= 1.5 * spacing:
        return (
            f"The scores are of interpolation between training rows, not of transfer. {facts} "
            "To test farther from the labels, use split=block or split=kfold."
        )
    return (
        f"The scores are of prediction away from the training rows. {facts} "
        f"They say little about places more than {farthest} away."
    )


def length(value: float, unit: str) -> str:
    """Spell a distance with its unit."""
    if unit == "m":
        value, unit = (value / 1000, "km") if value >= 1000 else (value, "m")
    return f"{value:,.0f}\xa0{unit}" if value >= 100 else f"{value:.3g}\xa0{unit}"
