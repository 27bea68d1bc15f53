"""The account of an extraction: what was kept, removed and repaired."""

import json
from collections import Counter
from dataclasses import dataclass, field

from yolo.data.account import SINGULAR, Entry
from yolo.errors import listing

MAX_NAMES = 1000
MAX_FILES = 100  # named for each reason to leave files out
HELD_OUT = "images_held_out_of_train_as_val"


@dataclass
class ClassCounts:
    name: str
    kept: int = 0
    under_cutoff: int = 0
    crowds: int = 0
    unlabelled_images: int = 0  # their class list lacks it
    repairs: Counter[str] = field(default_factory=Counter)


@dataclass
class SplitCounts:
    split: str
    images: int
    classes: list[ClassCounts]
    images_kept: int = 0
    backgrounds: int = 0  # of those kept
    backgrounds_left_out: int = 0  # over data.backgrounds
    images_without_annotations: int = 0
    images_unlabelled: int = 0  # of those, the ones without a label file
    repairs: Counter[str] = field(default_factory=Counter)  # of whole images

    def headline(self) -> str:
        text = (
            f"{self.split}: kept {self.images_kept} of {self.images} images, "
            f"{self.images_kept - self.backgrounds} with an object and {self.backgrounds} without"
        )
        if self.backgrounds_left_out:
            text += f"; {self.backgrounds_left_out} more backgrounds are over data.backgrounds"
        if self.images_unlabelled:
            text += f"; {self.images_unlabelled} have no label file (see data.keep_empty)"
        return text


@dataclass
class Summary:
    synthetic: bool
    splits: list[SplitCounts]
    files: list[Entry]
    repairs: Counter[str]
    remarks: list[str]  # on how the folder was read
    unused_faults: list[str]  # in splits that are not in use
    joined_classes: list[list[str]]
    skipped: list[str]
    in_train_and_val: list[tuple[str, str]]
    classes_without_val_boxes: list[str]
    classes_without_train_boxes: list[str]
    merged_classes: dict[str, list[str]] = field(default_factory=dict)

    def to_json(self) -> str:
        """The details are in lists: `dvc metrics show` leaves those out, and so stays narrow."""
        content = {
            **({"data": "synthetic"} if self.synthetic else {}),
            "splits": [
                vars(split) | {"classes": list(map(vars, split.classes))} for split in self.splits
            ],
            "files": [
                {"kind": kind, "used": used, "reason": reason, "count": len(files)}
                | ({} if used else {"names": files[:MAX_FILES]})
                for kind, used, reason, files in self.files
            ],
            "repairs": [
                {"repair": name, "count": n} for name, n in sorted((+self.repairs).items())
            ],
            "skipped": self.skipped[:MAX_NAMES],
            "in_train_and_val": self.in_train_and_val[:MAX_NAMES],
            "notes": self.notes(),
        }
        text = json.dumps(content, indent=1, ensure_ascii=False) + "\n"
        return text.encode(errors="replace").decode()  # a file's name may be in no encoding

    def notes(self) -> list[str]:
        repairs = +self.repairs
        for split in self.splits:
            repairs += sum((counts.repairs for counts in split.classes), split.repairs)
        pairs = [" = ".join(pair) for pair in self.in_train_and_val]
        unlabelled = [
            f"{counts.name}, {counts.unlabelled_images} of {split.images_kept} in {split.split}"
            for split in self.splits
            for counts in split.classes
            if counts.unlabelled_images
        ]
        findings = {
            "Repaired": [f"{name.replace('_', ' ')}: {n}" for name, n in sorted(repairs.items())],
            "Skipped": self.skipped,
            "Faults in a split that is not in use": self.unused_faults,
            "Spellings taken as one class": [" = ".join(names) for names in self.joined_classes],
            "Merged": [f"{name} = {' + '.join(of)}" for name, of in self.merged_classes.items()],
            "Images whose class list lacks a class, so not taken as free of it": unlabelled,
            f"The same picture in train and val ({len(pairs)}), which flatters the scores": pairs,
            "No box in val, so left out of the mean AP": self.classes_without_val_boxes,
            "Not annotated in train, so left out": self.classes_without_train_boxes,
        }
        notes = [
            f"{title}: {listing(items, 12, '; ')}" for title, items in findings.items() if items
        ]
        remarks = ["The data is synthetic."] if self.synthetic else []
        remarks += dict.fromkeys(self.remarks)
        if held_out := self.repairs[HELD_OUT]:
            remarks.append(
                f"Where the dataset has no split to validate on, {held_out} training images are "
                "held out (data.val_fraction)."
            )
        return remarks + notes

    def account(self) -> list[str]:
        total = sum(len(entry.files) for entry in self.files)
        used = sum(len(entry.files) for entry in self.files if entry.used)
        lines = [f"{total} files: {used} used, {total - used} left out"]
        for kind, is_used, reason, files in self.files:
            names = "" if is_used else f": {listing(files, 3)}"
            fate = "used" if is_used else "left out"
            noun = kind if files[1:] else SINGULAR[kind]
            lines.append(f"  {fate:8} {len(files):6} {noun}, {reason}{names}")
        return lines if total else []

    def __str__(self) -> str:
        return self.text(max_classes=12)

    def text(self, max_classes: int) -> str:
        width = max(len(counts.name) for counts in self.splits[0].classes)
        lines = self.account()
        for split in self.splits:
            lines.append(split.headline())
            class_lines = [
                f"  {c.name:{width}} {c.kept:6} kept {c.under_cutoff:6} under the cutoff "
                f"{c.crowds:4} crowds {c.repairs.total():4} repairs"
                for c in split.classes
            ]
            lines.append(listing(class_lines, max_classes, "\n"))
        return "\n".join(lines + self.notes())
