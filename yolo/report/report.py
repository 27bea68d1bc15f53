"""All the figures of a run, and the page that shows them."""

import warnings
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from PIL.Image import Image

from yolo.core.boxes import Detections
from yolo.core.manifest import Manifest
from yolo.core.spec import ModelSpec
from yolo.data.areas import Areas
from yolo.evaluation.rates import counted_detections
from yolo.evaluation.results import Evaluation
from yolo.evaluation.summary import format_metric, notes
from yolo.params import Params
from yolo.report import charts
from yolo.report.box_sizes import box_size_chart
from yolo.report.checksums import Checksum
from yolo.report.explorer import explorer_data
from yolo.report.galleries import class_rows, false_alarm_rows, gallery
from yolo.report.style import figure_style
from yolo.report.training_charts import loss_chart, validation_chart


@dataclass(frozen=True)
class Scoring:
    """All that a model file and a split can say."""

    params: Params
    data_summary: dict[str, Any]
    val: Manifest
    detections: Detections
    evaluation: Evaluation
    checksums: dict[str, Checksum]  # by what they identify


@dataclass(frozen=True)
class Run(Scoring):
    """With the training."""

    train: Manifest
    areas: Areas
    model: ModelSpec
    losses: dict[str, list[float]]
    validation: dict[str, list[float]]  # mAP during training


def write_figures(run: Scoring, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    with figure_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the page shows such names in full
        for name, figure in _charts(run).items():
            figure.savefig(folder / f"{name}.png", pil_kwargs={"compress_level": 3})
    for name, sheet in _galleries(run):
        sheet.save(folder / f"{name}.jpg", quality=90, subsampling=0)


def _charts(run: Scoring) -> dict[str, Figure]:
    figures = {
        "precision_recall": charts.precision_recall_chart(run.evaluation),
        "thresholds": charts.threshold_chart(run.evaluation),
        "count_error": charts.count_error_chart(run.evaluation),
        "confusion": charts.confusion_chart(run.evaluation),
    }
    if not isinstance(run, Run):
        return figures
    return figures | {
        "loss": loss_chart(run.losses, run.train.synthetic),
        "validation": validation_chart(run.validation, run.train.synthetic),
        "box_sizes": box_size_chart(
            run.train, run.areas, run.params.data.min_area, run.model.grids
        ),
    }


def _galleries(run: Scoring) -> Iterator[tuple[str, Image]]:
    val, examples = run.val, run.params.plot.examples
    if isinstance(run, Run):
        rows = class_rows(run.train)
        yield "training_examples", gallery("Training examples", run.train, rows, examples, None)

    detections = counted_detections(run.detections, val, run.evaluation.threshold)
    is_right = np.array(run.evaluation.localized)
    for name, title, rows in (
        ("right", "Right", class_rows(val, is_right)),
        ("wrong", "Wrong", class_rows(val, ~is_right)),
        ("false_alarms", "False alarms on backgrounds", false_alarm_rows(val, detections)),
    ):
        if rows:
            yield name, gallery(title, val, rows, examples, detections)


def write_page(run: Scoring, path: Path, figures: Path) -> None:
    pages = Environment(
        loader=PackageLoader(__name__, "."), autoescape=True, undefined=StrictUndefined
    )
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    shown = None if isinstance(run, Run) else run.params.model_fields_set
    sections = run.params.model_dump(mode="json", include=shown)
    sections["model"] |= run.params.model.unused()
    if isinstance(run, Run) and run.params.train.epochs is None:
        sections["train"]["epochs"] = f"auto: {len(run.losses['epoch'])}"
    # The page gets shared, so it gives names and not this machine's paths.
    for section, key in (("data", "source"), ("model", "files")):
        sections[section][key] = Path(sections[section][key]).name
    page = pages.get_template("report.html").render(
        evaluation=run.evaluation,
        notes=notes(run.evaluation),
        format_metric=format_metric,
        checksums=run.checksums,
        validation=run.validation if isinstance(run, Run) else None,
        data=run.data_summary,
        params=sections,
        figures={file.name: _data_url(file) for file in figures.iterdir()},
        explorer=explorer_data(run.val, run.detections, run.evaluation),
    )
    path.write_text(page, encoding="utf-8", errors="replace")


def _data_url(file: Path) -> str:
    kind = {".png": "png", ".jpg": "jpeg"}[file.suffix]
    return f"data:image/{kind};base64,{b64encode(file.read_bytes()).decode()}"
