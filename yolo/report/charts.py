"""Charts of the evaluation."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from yolo.config.detect import thresholds_by_label
from yolo.core.boxes import Array
from yolo.evaluation.average_precision import RECALLS
from yolo.evaluation.results import NO_CLASS, Evaluation, Rates
from yolo.evaluation.summary import best_thresholds
from yolo.report.style import GREY, new_figure
from yolo.utils.fonts import short

MAX_NAMED_CURVES = 10
SWEEP_COLOURS = {
    **{"detection_rate": "C0", "localized_rate": "C9", "false_alarm_rate": "C3"},
    **{"precision": "C2", "recall": "C1", "f1": "C4"},
}


def precision_recall_chart(evaluation: Evaluation) -> Figure:
    figure = new_figure("Precision and recall at IoU 0.5", evaluation.synthetic)
    figure.subplots_adjust(right=0.62)
    axes = figure.subplots()
    curves = [
        (c.scores.map50, short(c.name), c.precisions) for c in evaluation.classes if c.objects
    ]
    curves.sort(key=lambda curve: -(curve[0] or 0))
    half = MAX_NAMED_CURVES // 2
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
    for name, colour in SWEEP_COLOURS.items():
        if name == "false_alarm_rate" and not evaluation.backgrounds:
            axes.plot([], [], " ", label="false alarms: unmeasured")
        else:
            width = 2.2 if name.endswith("_rate") else 1
            axes.plot(*_curve(evaluation.sweep, name), color=colour, linewidth=width, label=name)
    for measure, best in best_thresholds(evaluation).items():
        style = "-." if measure == "f1" else "--"
        label = f"{best:g}: best {measure}".replace(" - ", "\n- ")
        axes.axvline(best, color=GREY, linestyle=style, linewidth=1, label=label)
    _threshold_axis(axes, evaluation)
    axes.set_ylim(-0.01, 1.02)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=9)
    return figure


def count_error_chart(evaluation: Evaluation) -> Figure:
    figure = new_figure("Error of the count", evaluation.synthetic)
    figure.subplots_adjust(right=0.6)
    axes = figure.subplots()
    worst = evaluation.most_miscounted_first()[:MAX_NAMED_CURVES]
    lines, labels = [], []
    for result in worst:
        lines += axes.plot(*_curve(result.sweep, "count_error"), linewidth=1.4)
        labels.append(f"{short(result.name)}  ({result.mean_count:.3g})")
    lines.append(_threshold_axis(axes, evaluation))
    labels.append(_threshold_name(evaluation))
    # Detecting nothing is off by the true count. Far worse than that would only flatten the rest.
    top = max(max(result.mean_count, result.scores.count_error) for result in worst)
    axes.set(ylabel="mean absolute error for an image", ylim=(0, 1.2 * top or 1))
    classes = f"worst {len(worst)}" if len(worst) < len(evaluation.classes) else "class"
    title = f"{classes} (true mean count)"
    axes.legend(lines, labels, title=title, loc="upper left", bbox_to_anchor=(1, 1), fontsize=9)
    return figure


def _curve(sweep: list[tuple[float, Rates]], name: str) -> Array:
    """[2, thresholds]. An undefined value is NaN, which leaves a gap in the line."""
    return np.array([(threshold, getattr(rates, name)) for threshold, rates in sweep], float).T


def _threshold_axis(axes: Axes, evaluation: Evaluation) -> Line2D:
    axes.set(xlabel="threshold", xlim=(0, 1))
    axes.grid()
    names = [result.name for result in evaluation.classes]
    values = sorted(set(thresholds_by_label(evaluation.threshold, names)))
    first, *_ = [axes.axvline(value, color="black", linestyle=":") for value in values]
    first.set_label(_threshold_name(evaluation))
    return first


def _threshold_name(evaluation: Evaluation) -> str:
    threshold = evaluation.threshold
    return "threshold by class" if isinstance(threshold, dict) else f"threshold {threshold:g}"


def confusion_chart(evaluation: Evaluation) -> Figure:
    matrix = np.array(evaluation.confusion)
    names = [short(result.name) for result in evaluation.classes] + [NO_CLASS]
    side, margin = max(3.4, 0.22 * len(names)), 0.6 + 0.085 * max(map(len, names))
    width, height = side + margin + 1, side + margin + 0.55
    title = f"Confusion at {_threshold_name(evaluation)}"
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
