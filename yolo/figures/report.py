"""All the figures of a run, and the page that shows them."""

import warnings
from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from yolo.boxes import Detections
from yolo.data.areas import Areas
from yolo.data.manifest import Manifest
from yolo.evaluation.results import Evaluation
from yolo.figures import charts
from yolo.figures.box_sizes import box_size_chart
from yolo.figures.explorer import explorer_data
from yolo.figures.galleries import gallery
from yolo.models.spec import ModelSpec
from yolo.params import Params


@dataclass(frozen=True)
class Run:
    params: Params
    data_summary: dict[str, Any]
    train: Manifest
    val: Manifest
    areas: Areas
    model: ModelSpec
    losses: dict[str, list[float]]
    detections: Detections
    evaluation: Evaluation


def write_figures(run: Run, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    figures = {
        "loss": charts.loss_chart(run.losses, run.train.synthetic),
        "precision_recall": charts.precision_recall_chart(run.evaluation),
        "thresholds": charts.threshold_chart(run.evaluation),
        "confusion": charts.confusion_chart(run.evaluation),
        "box_sizes": box_size_chart(
            run.train, run.areas, run.params.data.min_area, run.model.grids
        ),
    }
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the page shows such names in full
        for name, figure in figures.items():
            figure.savefig(folder / f"{name}.png", pil_kwargs={"compress_level": 3})

    counted = run.detections[run.detections.scores >= run.evaluation.threshold]
    right, every = np.array(run.evaluation.localized), np.ones(len(run.train.files), dtype=bool)
    legend = "truth in green, detections in red"
    for name, title, manifest, among, detections in (
        ("training_examples", "Training examples", run.train, every, None),
        ("right", f"Right: {legend}", run.val, right, counted),
        ("wrong", f"Wrong: {legend}", run.val, ~right, counted),
    ):
        sheet = gallery(title, manifest, run.params.plot.examples, among, detections)
        sheet.save(folder / f"{name}.jpg", quality=90, subsampling=0)


def write_page(run: Run, path: Path, figures: Path) -> None:
    pages = Environment(
        loader=PackageLoader(__name__, "."), autoescape=True, undefined=StrictUndefined
    )
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    sections = run.params.model_dump(mode="json")
    sections["model"] |= run.model.unused_params
    # The page gets shared, so it gives names and not this machine's paths.
    for section, key in (("data", "source"), ("model", "files")):
        sections[section][key] = Path(sections[section][key]).name
    page = pages.get_template("report.html").render(
        evaluation=run.evaluation,
        data=run.data_summary,
        params=sections,
        figures={file.name: _data_url(file) for file in figures.iterdir()},
        explorer=explorer_data(run.val, run.detections, run.evaluation),
    )
    path.write_text(page, encoding="utf-8")


def _data_url(file: Path) -> str:
    kind = {".png": "png", ".jpg": "jpeg"}[file.suffix]
    return f"data:image/{kind};base64,{b64encode(file.read_bytes()).decode()}"
