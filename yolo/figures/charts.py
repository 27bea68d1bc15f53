"""Charts of the training and the evaluation."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from yolo.evaluation.average_precision import RECALLS
from yolo.evaluation.results import NO_CLASS, Evaluation
from yolo.figures.lettering import short
from yolo.figures.style import GREY, new_figure

MOST_NAMED_CURVES = 10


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


def precision_recall_chart(evaluation: Evaluation) -> Figure:
    figure = new_figure("Precision and recall at IoU 0.5", evaluation.synthetic)
    figure.subplots_adjust(right=0.62)
    axes = figure.subplots()
    curves = [(c.scores.map50, short(c.name), c.precisions) for c in evaluation.classes if c.scores]
    curves.sort(key=lambda curve: -curve[0])
    half = MOST_NAMED_CURVES // 2
    named, others = curves[:half] + curves[half:][-half:], curves[half:-half]

    lines, labels = [], []
    for score, name, precisions in named:
        lines += axes.plot(RECALLS, precisions, linewidth=1.4, zorder=3)
        labels.append(f"{name}  {score:.2f}")
    if others:
        rest = np.array([precisions for *_, precisions in others]).T
        lines += axes.plot(RECALLS, rest, color=GREY, linewidth=0.5, alpha=0.5)[:1]
        labels.append(f"{len(others)} classes in between")
    if len(curves) > 1:
        mean = np.mean([precisions for *_, precisions in curves], axis=0)
        lines += axes.plot(RECALLS, mean, color="black", linewidth=2.2, zorder=4)
        labels.append(f"mean  {evaluation.overall.map50:.2f}")
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.01), ylim=(0, 1.02))
    axes.grid()
    axes.legend(lines, labels, title="AP50", loc="upper left", bbox_to_anchor=(1, 1), fontsize=9)
    return figure


def threshold_chart(evaluation: Evaluation) -> Figure:
    figure = new_figure("What the threshold trades", evaluation.synthetic)
    figure.subplots_adjust(right=0.68)
    axes = figure.subplots()
    thresholds = [threshold for threshold, _ in evaluation.sweep]
    for measure in ("detection_rate", "localized_rate", "precision", "recall", "f1"):
        values = [getattr(rates, measure) for _, rates in evaluation.sweep]
        axes.plot(thresholds, values, linewidth=2.2 if "_rate" in measure else 1, label=measure)
    current = evaluation.threshold
    axes.axvline(current, color="black", linestyle=":", label=f"threshold {current:g}")
    for measure, colour in (("detection_rate", "C0"), ("f1", "C4")):
        best, value = evaluation.best_threshold(measure)
        axes.plot(best, value, "o", color=colour, clip_on=False, label=f"best {measure}: {best:g}")
    axes.set(xlabel="threshold", xlim=(0, 1), ylim=(0, 1.02))
    axes.grid()
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=9)
    return figure


def confusion_chart(evaluation: Evaluation) -> Figure:
    matrix = np.array(evaluation.confusion)
    names = [short(result.name) for result in evaluation.classes] + [NO_CLASS]
    side, margin = max(3.4, 0.22 * len(names)), 0.6 + 0.085 * max(map(len, names))
    width, height = side + margin + 1, side + margin + 0.55
    title = f"Confusion at threshold {evaluation.threshold:g}"
    figure = new_figure(title, evaluation.synthetic, width, height)
    axes = figure.add_axes((margin / width, margin / height, side / width, side / height))

    shares = matrix / matrix.sum(axis=1, keepdims=True).clip(min=1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    size = 10 if len(names) <= 8 else 6.5
    for row, column in np.argwhere(matrix):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, matrix[row, column], ha="center", va="center", c=colour, size=size)
    borders = np.arange(len(names) - 1) + 0.5
    for draw in (axes.hlines, axes.vlines):
        draw(borders, -0.5, len(names) - 0.5, color="white", linewidth=1)
    axes.set_xticks(range(len(names)), names, rotation=90)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="detected", ylabel="true (shaded by share of the row)")
    return figure
