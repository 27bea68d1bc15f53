"""The tables and the plot of the side-by-side benchmark."""

from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean

from benchmarks.runs import Run
from yolo.report.style import figure_style, new_figure

METRICS = ("map", "map50", "detection_rate", "localized_rate", "false_alarm_rate")
TITLES = {
    "coco-subset": "coco-subset, scored on val; the peers get twice our default's time",
    "bccd": "BCCD at equal time, scored on test",
    "generated": "4,000 generated images, for speed alone",
}
CAVEAT = (
    "Ultralytics is trained from scratch, unless a row names a weights file. yolo-dvc starts from "
    "ImageNet weights, except in the `scratch` row."
)


@dataclass
class Results:
    device: str
    runs: dict[str, dict[str, list[Run]]] = field(default_factory=dict)  # by dataset and row
    latencies: dict[str, float] = field(default_factory=dict)
    folder_seconds: dict[str, float] = field(default_factory=dict)
    folder_pictures: int = 0


def write_page(results: Results, folder: Path) -> Path:
    name = "versus-" + results.device.split()[0].lower()
    parts = [
        f"# Side by side with Ultralytics: {results.device}",
        "Written by `make benchmark`. [Benchmarks](benchmarks.md) has the method and the machine.",
    ]
    for dataset, rows in results.runs.items():
        parts += [f"## {TITLES[dataset]}", CAVEAT, _training_table(rows)]
        if dataset == "coco-subset":
            with figure_style():
                _plot(rows, results.device, folder / f"{name}.png")
            parts.append(f"![map against training time]({name}.png)")
    parts += [
        "## One picture in ONNX Runtime, on the CPU",
        _table(["model", "latency"], [[n, f"{ms:.1f} ms"] for n, ms in results.latencies.items()]),
        f"## A folder of {results.folder_pictures} JPEGs to a JSON file, on the CPU",
        _table(
            ["model", "whole process"],
            [[n, f"{seconds:.1f} s"] for n, seconds in results.folder_seconds.items()],
        ),
    ]
    (page := folder / f"{name}.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    return page


def _training_table(rows: dict[str, list[Run]]) -> str:
    def row(name: str, runs: list[Run]) -> list[str]:
        cells = [_mean([run.final.metrics[key] for run in runs]) for key in METRICS]
        if len(maps := [run.final.metrics["map"] for run in runs]) > 1:
            cells[0] += f" ({min(maps):.3f} to {max(maps):.3f})"
        return [
            *(name, str(len(runs)), str(runs[0].epochs)),
            f"{mean(run.final.seconds for run in runs):.0f} s",
            f"{mean(run.epoch_seconds for run in runs):.0f} s",
            f"{mean(run.images_a_second for run in runs):.0f}",
            *cells,
        ]

    heads = ["detector", "seeds", "epochs", "training", "after start-up", "images a second"]
    return _table(heads + [f"`{key}`" for key in METRICS], [row(*item) for item in rows.items()])


def _mean(values: list[float]) -> str:
    """Empty for a metric that is unmeasured."""
    return "" if min(values) < 0 else f"{mean(values):.3f}"


def _table(heads: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [heads, ["---"] * len(heads), *rows])


def _plot(rows: dict[str, list[Run]], device: str, path: Path) -> None:
    figure = new_figure(f"coco-subset on {device}", synthetic=False, width=9)
    figure.subplots_adjust(right=0.68)
    axes = figure.subplots()
    for name, runs in rows.items():
        points = [point for run in runs for point in run.points]
        ours = name.startswith("yolo-dvc")
        label = name if ours or name.endswith(".pt") else f"{name} from scratch,\nduring one run"
        seconds, maps = [p.seconds for p in points], [p.metrics["map"] for p in points]
        axes.plot(seconds, maps, "o" if ours else ".-", label=label)
    axes.set(xlabel="training time in seconds", ylabel="map", xlim=(0, None), ylim=(0, None))
    axes.grid()
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), title="each yolo-dvc dot is a whole run")
    figure.savefig(path)
