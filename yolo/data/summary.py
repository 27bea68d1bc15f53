"""The account of an extraction: what was kept, removed and repaired."""

import json
from collections import Counter
from dataclasses import dataclass, field

from yolo.errors import listing

MAX_NAMES = 1000


@dataclass
class ClassCounts:
    name: str
    kept: int = 0
    under_cutoff: int = 0
    crowds: int = 0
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
    repairs: Counter[str]
    skipped: list[str]
    in_train_and_val: list[tuple[str, str]]
    classes_without_val_boxes: list[str]
    classes_without_train_boxes: list[str]

    def to_json(self) -> str:
        """The details are in lists: `dvc metrics show` leaves those out, and so stays narrow."""
        content = {
            **({"data": "synthetic"} if self.synthetic else {}),
            "splits": [
                vars(split) | {"classes": list(map(vars, split.classes))} for split in self.splits
            ],
            "repairs": [
                {"repair": name, "count": n} for name, n in sorted((+self.repairs).items())
            ],
            "skipped": self.skipped[:MAX_NAMES],
            "in_train_and_val": self.in_train_and_val[:MAX_NAMES],
            "notes": self.notes(),
        }
        return json.dumps(content, indent=1, ensure_ascii=False) + "\n"

    def notes(self) -> list[str]:
        repairs = +self.repairs
        for split in self.splits:
            repairs += sum((counts.repairs for counts in split.classes), split.repairs)
        pairs = [" = ".join(pair) for pair in self.in_train_and_val]
        findings = {
            "Repaired": [f"{name.replace('_', ' ')}: {n}" for name, n in sorted(repairs.items())],
            "Skipped": self.skipped,
            f"The same picture in train and val ({len(pairs)}), which flatters the scores": pairs,
            "No box in val, so left out of the mean AP": self.classes_without_val_boxes,
            "Not annotated in train, so left out": self.classes_without_train_boxes,
        }
        notes = [
            f"{title}: {listing(items, 12, '; ')}" for title, items in findings.items() if items
        ]
        return ["The data is synthetic.", *notes] if self.synthetic else notes

    def __str__(self) -> str:
        width = max(len(counts.name) for counts in self.splits[0].classes)
        lines = []
        for split in self.splits:
            lines.append(split.headline())
            class_lines = [
                f"  {c.name:{width}} {c.kept:6} kept {c.under_cutoff:6} under the cutoff "
                f"{c.crowds:4} crowds {c.repairs.total():4} repairs"
                for c in split.classes
            ]
            lines.append(listing(class_lines, 12, "\n"))
        return "\n".join(lines + self.notes())
