"""The training boxes against the cutoff and the anchors."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullLocator

from yolo.core.anchors import Grid
from yolo.core.boxes import sizes
from yolo.core.manifest import Manifest
from yolo.data.areas import Areas
from yolo.report.style import BLUE, GREY, RED, new_figure

MAX_POINTS = 5000


def box_size_chart(train: Manifest, areas: Areas, cutoff: float, grids: list[Grid]) -> Figure:
    figure = new_figure("Training boxes against the cutoff and the anchors", train.synthetic, 11)
    left, right = figure.subplots(1, 2)

    for counts, colour, name in ((areas.under_cutoff, GREY, "ignored"), (areas.kept, BLUE, "kept")):
        left.stairs(counts, areas.edges, fill=True, color=colour, label=f"{name}: {sum(counts)}")
    if cutoff:
        left.axvline(cutoff, color=RED, label=f"data.min_area {cutoff:g}")
    left.set(xscale="log", xlabel="area in the original image, pixels", ylabel="boxes")
    left.set_ylim(0, 1.3 * max(areas.kept + areas.under_cutoff))
    left.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    left.xaxis.set_major_formatter(EngFormatter(places=0, sep=""))
    left.xaxis.set_minor_locator(NullLocator())
    left.legend(loc="upper left")

    boxes = sizes(train.truth.objects.boxes)
    shown = boxes[:: len(boxes) // MAX_POINTS + 1]
    right.plot(*shown.T, ".", color=BLUE, alpha=0.35, markersize=4, label="kept boxes")
    for index, grid in enumerate(grids):
        label = f"anchors of grid {grid.cell}"
        style = {"color": f"C{(3, 1, 2, 4)[index % 4]}", "markeredgecolor": "black"}
        right.plot(*np.array(grid.anchors).T, "D", label=label, **style)
    points = np.vstack([shown, *(grid.anchors for grid in grids)])
    limits = max(0.5, points.min() / 1.5), points.max() * 1.3
    right.set(xscale="log", yscale="log", xlim=limits, ylim=limits)
    right.set(xlabel="width in the extracted image, pixels", ylabel="height")
    ticks = [2**n for n in range(14) if limits[0] <= 2**n <= limits[1]]
    for axis in (right.xaxis, right.yaxis):
        axis.set_ticks(ticks, map(str, ticks))
        axis.set_minor_locator(NullLocator())
    right.grid()
    right.legend(loc="best", frameon=True)
    return figure
