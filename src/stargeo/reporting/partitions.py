"""The files that show a STAR tree: its regions for a GIS, their maps, and the evidence."""

from dataclasses import asdict, fields
from pathlib import Path

import numpy as np
import pandas as pd

from stargeo.core.classes import Classes
from stargeo.data.dataset import SceneData
from stargeo.experiment.outcome import Outcome
from stargeo.formats.colours import region_classes
from stargeo.formats.spreadsheet import write_csv
from stargeo.methods.branching.tree import Attempt, RegionTree
from stargeo.reporting.maps import Map, save_maps
from stargeo.reporting.region_table import region_table
from stargeo.reporting.tree_figure import draw_tree

LEVELS_SHOWN = 3


def write(outcome: Outcome, folder: Path) -> None:
    """Write partitions.*, splits.csv, regions.csv, tree.png and hierarchy.png."""
    # This imports geopandas, which is slow, and which runs without regions do not need.
    from stargeo.reporting.region_shapes import write_region_raster, write_region_shapes

    if "partition" not in outcome.shown:  # The model was moved to an area outside its regions.
        return
    tree: RegionTree = outcome.trial.model.method.tree  # type: ignore[attr-defined]
    data, space = outcome.trial.data, tree.cells.space
    attempts = pd.DataFrame(map(asdict, tree.attempts), columns=[f.name for f in fields(Attempt)])
    counts = dict.fromkeys(["n_first", "n_tested", "shared_layers"], "Int64")
    write_csv(attempts.astype(counts), folder / "splits.csv")
    regions = region_table(outcome, tree)
    write_csv(regions, folder / "regions.csv")
    write_region_shapes(tree, outcome, regions, folder / "partitions.gpkg")
    if not isinstance(data, SceneData):  # A scene's is written with its predictions.
        write_region_raster(tree, outcome.shown_coords, folder / "partitions.tif")

    region = outcome.shown["partition"] - 1
    title = f"{len(tree.leaves)} learned region{'s' * (len(tree.leaves) > 1)}"
    maps = [_map(outcome, title, region, region_classes(len(tree.leaves)))]
    if data.true_region is not None:
        planted = data.true_region[outcome.shown_rows]
        maps.append(
            _map(outcome, "Planted regions", planted, region_classes(int(planted.max()) + 1))
        )
    save_maps(maps, space, folder / "partitions.png", data.name)
    draw_tree(tree, folder / "tree.png", data.name)
    names = [tree.nodes[leaf].name.split(".") for leaf in tree.leaves]
    if (depth := min(max(map(len, names)) - 1, LEVELS_SHOWN)) > 1:
        maps = []
        for level in range(1, depth + 1):
            nodes, node = np.unique(
                [".".join(name[: level + 1]) for name in names], return_inverse=True
            )
            legend = Classes(nodes.tolist(), list(range(len(nodes))))
            maps.append(_map(outcome, f"Level {level}", node[region], legend))
        save_maps(maps, space, folder / "hierarchy.png", data.name)


def _map(outcome: Outcome, title: str, values: np.ndarray, classes: Classes) -> Map:
    return Map(title, outcome.shown_coords, values, classes, outcome.shown_spacing)
