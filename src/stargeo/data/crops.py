"""The 17 land cover classes of the STAR paper's Table I."""

from stargeo.core.classes import Classes

_COLOURS = {
    "Corn": "#f2c500",
    "Cotton": "#e6194b",
    "Sorghum": "#f58231",
    "Wheat": "#9a6324",
    "Alfalfa": "#f7a8d8",
    "Grapes": "#6f3a96",
    "Citrus": "#fff59b",
    "Almond": "#00a58c",
    "Walnut": "#d8b48a",
    "Pistachio": "#6fe37a",
    "Tomato": "#800000",
    "Garlic": "#d02fc0",
    "Forest": "#14591d",
    "Grass": "#b9d46a",
    "Barren": "#e3ded2",
    "Water": "#3b6fd1",
    "Urban": "#5c5c5c",
}

CROPS = Classes(list(_COLOURS), list(range(1, len(_COLOURS) + 1)), list(_COLOURS.values()))
