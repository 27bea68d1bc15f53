"""The command line. A command's module is imported only when it runs, so `--help` is quick."""

import sys
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

from yolo import __version__

PRESETS = "fast", "balanced", "accurate"


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "yolo-dvc", description="A reproducible YOLO detector for your classes."
    )
    parser.add_argument("--version", action="version", version=f"yolo-dvc {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(module=name)
        return subparser

    init = command("init", "lay out a new Git and DVC project; nothing is overwritten")
    init.add_argument("folder", type=Path, metavar="DIR")
    init.add_argument(
        "--data", type=Path, metavar="PATH", help="a dataset folder, to version and plan for"
    )
    init.add_argument(
        "--preset", choices=PRESETS, default="balanced", help="time or accuracy (default: balanced)"
    )
    init.add_argument(
        "--no-copy", action="store_true", help="read the dataset in place, without versioning it"
    )
    init.add_argument(
        "--private", action="store_true", help="as --no-copy, and `dvc push` uploads no picture"
    )

    add = command("add", "copy a batch of data, in any format, into the project's dataset")
    add.add_argument("folder", type=Path, metavar="PATH", help="a dataset folder")
    add.add_argument("--name", help="of the new part (default: the folder's)")
    add.add_argument(
        "--replace", action="store_true", help="it is a new version of the part of that name"
    )

    check = command("check", "show what extract would make of a dataset, and fail where it would")
    _add_dataset(check, "every class, and no cutoff")

    plan = command("plan", "measure the project's dataset, and show the params that suit it")
    plan.add_argument("--data", type=Path, metavar="PATH", help="another dataset, to change to")
    plan.add_argument("--preset", choices=PRESETS, help="change to this trade of time for accuracy")
    plan.add_argument("--write", action="store_true", help="put them in params.yaml")

    upgrade = command("upgrade", "bring a project's code up to this version, keeping its params")
    upgrade.add_argument("folder", type=Path, metavar="DIR", nargs="?", default=Path())
    upgrade.add_argument(
        "--replace-edited", action="store_true", help="also replace code that you have changed"
    )

    predict = command("predict", "find objects in images, folders and videos")
    predict.set_defaults(module="predict.command")
    _add_model(predict, ".onnx, .safetensors")
    predict.add_argument(
        "inputs",
        metavar="INPUT",
        nargs="+",
        help="a picture, video or folder, a camera's number, or a stream's address",
    )
    predict.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help="a new folder (default: predictions)"
    )
    predict.add_argument(
        "-f",
        "--format",
        choices=["json", "csv", "yolo", "coco"],
        default="json",
        help="yolo and coco are datasets, with the pictures (default: json)",
    )
    predict.add_argument(
        "--draw", action="store_true", help="also write the drawn images and video"
    )
    predict.add_argument(
        "--counts", action="store_true", help="also write how many of each class a picture has"
    )
    _add_threshold(predict)
    predict.add_argument("--classes", nargs="+", metavar="NAME", help="report only these")
    predict.add_argument(
        "--stride", type=int, default=1, metavar="N", help="take every Nth frame of a video"
    )
    predict.add_argument(
        "--scale",
        default="auto",
        help="how to resize: auto (as in training), fit (to the model's size), or a factor",
    )

    val = command("val", "score a model file on a labelled folder, without a project")
    _add_model(val, ".onnx, .safetensors")
    _add_dataset(val, "every object and background")
    val.add_argument("--split", help="(default: the only one, or else val)")
    _add_threshold(val)
    val.add_argument("--json", dest="as_json", action="store_true", help="print the scores as JSON")
    val.add_argument("--report", type=Path, metavar="FILE", help="also write the HTML report")

    export = command("export", "write a model as ONNX, outside the pipeline")
    _add_model(export, ".safetensors, .onnx")
    export.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="a new file (default: NAME.onnx)"
    )
    export.add_argument(
        "--raw", action="store_true", help="the network's rows without NMS, at one size"
    )
    _add_threshold(export)
    export.add_argument(
        "--int8", action="store_true", help="quantise, and print the map and latency of both"
    )
    export.add_argument(
        "--data", type=Path, metavar="DATASET", help="for --int8 (default: the project's pictures)"
    )

    compare = command("compare", "say whether two runs differ by more than the luck of val")
    for name in ("rev_a", "rev_b"):
        compare.add_argument(
            name, metavar=name.upper(), help="a Git revision, a DVC experiment, or `workspace`"
        )
    return parser


def _add_model(parser: ArgumentParser, kinds: str) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help=f"{kinds} or a Darknet .cfg")
    parser.add_argument("--weights", type=Path, metavar="FILE", help="the cfg's .weights")
    parser.add_argument("--names", type=Path, metavar="FILE", help="the cfg's classes, one a line")


def _add_dataset(parser: ArgumentParser, default: str) -> None:
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="a dataset folder")
    parser.add_argument(
        "-S",
        "--set-param",
        action="append",
        default=[],
        metavar="data.KEY=VALUE",
        help=f"as in params.yaml (default: {default})",
    )


def _add_threshold(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-t",
        "--threshold",
        help="the lowest score, or '{cat: 0.3, bus: 0.5}' (default: the ONNX file's, else the "
        "project's evaluate.threshold, else 0.25)",
    )


def main() -> None:
    options = vars(build_parser().parse_args())
    from yolo.app.program import entry_point

    with entry_point():
        sys.exit(import_module(f"yolo.cli.{options.pop('module')}").run(**options))
