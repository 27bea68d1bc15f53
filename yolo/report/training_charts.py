"""Charts of the training."""

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from yolo.report.style import new_figure


def loss_chart(columns: dict[str, list[float]], synthetic: bool) -> Figure:
    figure = new_figure("Training loss", synthetic)
    axes = figure.subplots()
    for name, values in columns.items():
        if name != "epoch":
            axes.plot(columns["epoch"], values, marker=".", markersize=4, label=name)
    if columns["epoch"]:
        axes.set_yscale("log")  # the parts can lie orders of magnitude apart
        axes.yaxis.set(major_locator=LogLocator(subs=(1, 3)), minor_locator=NullLocator())
        axes.yaxis.set_major_formatter("{x:g}")
    else:
        figure.text(0.5, 0.5, "Not trained here: train.epochs is 0", ha="center")
    axes.set(xlabel="epoch", ylabel="mean loss")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    axes.grid()
    axes.legend(loc="best", frameon=True)
    return figure


def validation_chart(columns: dict[str, list[float]], synthetic: bool) -> Figure:
    sample = f", on {columns['images'][0]:.0f} images" if columns["epoch"] else ""
    figure = new_figure(f"Validation mAP during training{sample}", synthetic)
    axes = figure.subplots()
    for name in ("map", "map50"):
        axes.plot(columns["epoch"], columns[name], marker="o", clip_on=False, label=name)
    if columns["epoch"]:
        axes.set_xlim(left=0)
        axes.grid()
        axes.legend(loc="best", frameon=True)
    else:
        figure.text(0.5, 0.5, "Not measured: no training, or no object in the sample", ha="center")
    axes.set(xlabel="epoch", ylim=(0, 1.02))
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    return figure
