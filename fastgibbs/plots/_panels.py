"""The panels, colours and lettering that all figures share."""

import math
from collections.abc import Sequence
from typing import Any

from fastgibbs._system.extras import import_extra

MOST_LABELS = 100
COLOUR, ACCENT = "#2b6cb0", "#c05621"

# Between two dollar signs, matplotlib would read users' words as TeX.
PLAIN = {"parse_math": False, "usetex": False}


def grid_of(
    chances: Any, rows: Sequence[Any], columns: Sequence[Any], largest: float | None
) -> tuple[Any, Any]:
    height, width = (min(0.2 * n, 20) + 2 for n in chances.shape)
    figure, (axes,) = new_panels(1, 1, width + 1, height)
    figure.colorbar(axes.imshow(chances, "Blues", vmin=0, vmax=largest), label="probability", shrink=0.7)
    for set_ticks, names, rotation in ((axes.set_yticks, rows, 0), (axes.set_xticks, columns, 90)):
        places = range(0, len(names), math.ceil(len(names) / MOST_LABELS))
        set_ticks(places, [str(names[place]) for place in places], rotation=rotation, **PLAIN)
    return figure, axes


def new_panels(
    n_panels: int, n_across: int, width: float, height: float, **shared: bool
) -> tuple[Any, list[Any]]:
    """Each panel has that size, in inches."""
    pyplot, n_down = import_extra("matplotlib.pyplot", "plots", "A plot"), math.ceil(n_panels / n_across)
    figure = pyplot.figure(figsize=(width * n_across, height * n_down), layout="constrained")
    grid = figure.subplots(n_down, n_across, squeeze=False, **shared)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
    for axes in grid.flat[n_panels:]:
        axes.remove()
    return figure, list(grid.flat[:n_panels])
