"""The files of a dataset folder, sorted by what they are."""

import re
from collections import defaultdict

from yolo.data.account import IGNORED, LABELS, LISTS, NOT_IN_LAYOUT, OTHER, PICTURES
from yolo.data.dataset import LAYOUT_FILE, Fate
from yolo.data.folder.layout import FORMATS, TABLES, Layout, ignored_files
from yolo.data.folder.pairing import Pictures, is_picture
from yolo.data.folder.recognise import Kind, recognise
from yolo.data.tree import FileTree, folder_of, is_within, within

# Where other programs keep their plots, predictions and samples.
TOOL_FOLDER = re.compile(
    r"(^|/)(runs/(detect|segment|pose|obb|classify|train|val|test|predict)"
    r"|wandb|mlruns|lightning_logs|node_modules|site-packages)$"
)
RUN_FILES = ("args.yaml", "opt.yaml")  # beside a results.csv
TOOL_OUTPUT = "a tool's output"
LAST_RESORTS: dict[Kind, Kind] = {"predicted csv": "csv", "coco keypoints": "coco"}
UNUSED: dict[Kind, Fate] = {
    "predicted csv": Fate(OTHER, False, TOOL_OUTPUT),
    "predictions": Fate(OTHER, False, TOOL_OUTPUT),
    "other task": Fate(LABELS, False, "for another task than detection"),
    "coco keypoints": Fate(LABELS, False, "for another task than detection"),
    "unknown labels": Fate(LABELS, False, "in a format that is not read"),
    "class list": Fate(LISTS, False, "class names that no label needs"),
}


class Inventory:
    """`fates` has a reason to leave out each file, until a later step finds it a use."""

    def __init__(self, tree: FileTree, layout: Layout) -> None:
        self.tree, self.layout = tree, layout
        self.ignored = ignored_files(tree, self.layout)
        outputs = set() if self.layout.splits else _tool_outputs(tree) - self.ignored
        self.fates = dict.fromkeys(tree.files, Fate(OTHER, False, "neither pictures nor labels"))
        for names, reason in ((self.ignored, IGNORED), (outputs, TOOL_OUTPUT)):
            for name in names:
                self.fates[name] = Fate(PICTURES if is_picture(name) else OTHER, False, reason)

        # A tool's output counts only where the folder has nothing else of that kind.
        own = [name for name in tree.files if name not in self.ignored and name not in outputs]
        pictures = [*filter(is_picture, own)] or sorted(filter(is_picture, outputs))
        self.pictures = Pictures(tree, pictures)
        self.fates |= dict.fromkeys(pictures, Fate(PICTURES, False, "no labels, and in no split"))
        kinds = recognise(tree, own, self.pictures)
        if FORMATS.keys().isdisjoint(kinds.values()):
            kinds |= recognise(tree, sorted(outputs), self.pictures)
            kinds = {name: LAST_RESORTS.get(kind, kind) for name, kind in kinds.items()}

        self.files: dict[Kind, list[str]] = defaultdict(list)
        for name, kind in self._within_layout(kinds).items():
            self.files[kind].append(name)
            if kind in FORMATS:
                self.fates[name] = Fate(LABELS, False, "labels no picture")
            elif kind in UNUSED:
                self.fates[name] = UNUSED[kind]

    def use(self, name: str, purpose: str) -> None:
        if not self.fates[name].used:
            self.fates[name] = Fate(LISTS, True, purpose)

    def pass_over(self, name: str, reason: str) -> None:
        if not self.fates[name].used:
            self.fates[name] = Fate(LISTS, False, reason)

    def _within_layout(self, kinds: dict[str, Kind]) -> dict[str, Kind]:
        """What the layout names is of its format, whatever it looks like; other labels are out."""
        format = self.layout.format
        places = [part.annotations or "." for _, part in self.layout.split_parts]
        if file := self.tree.file(LAYOUT_FILE):
            self.use(file, "the layout")
            del kinds[file]
        if not format:
            return kinds
        if format in TABLES:
            kinds |= dict.fromkeys(places, format)

        def is_wanted(name: str, kind: Kind) -> bool:
            if kind not in (*FORMATS, "unknown labels"):
                return True
            is_in_part = not places or any(name == p or is_within(name, p) for p in places)
            return kind == format and is_in_part

        wanted = {name: kind for name, kind in kinds.items() if is_wanted(name, kind)}
        self.fates |= dict.fromkeys(kinds.keys() - wanted, Fate(LABELS, False, NOT_IN_LAYOUT))
        return wanted


def _tool_outputs(tree: FileTree) -> set[str]:
    runs = {
        folder_of(name)
        for name in tree.files
        if name.endswith("/results.csv")
        and any(tree.file(f"{folder_of(name)}/{other}") for other in RUN_FILES)
    }
    folders = [*runs, *tree.prediction_folders, *filter(TOOL_FOLDER.search, tree.folders)]
    return {name for folder in folders for name in within(tree.files, folder)}
