"""The syntax of a .cfg file, and which of its options may be passed over."""

import math
from dataclasses import dataclass, field

from yolo.errors import UserError

MAX_NUMBER = 2**16

# These steer Darknet's own training or its NMS, where params.yaml rules here.
_ANY_LAYER = "learning_rate stopbackward onlyforward train_only_bn dont_update burnin_update smooth"
_WITHOUT_EFFECT = {
    "convolutional": "assisted_excitation",
    "dropout": "dropblock dropblock_size_abs dropblock_size_rel",
    "yolo": (
        "jitter resize random max ignore_thresh truth_thresh iou_thresh iou_thresh_kind iou_loss "
        "iou_normalizer cls_normalizer obj_normalizer delta_normalizer max_delta label_smooth_eps "
        "objectness_smooth focal_loss counters_per_class show_details nms_kind beta_nms"
    ),
}
# Unsupported, but often written out at the value that turns them off.
_OFF = dict.fromkeys(["dilation", "scale"], "1") | {"weights_type": "none"}
_OFF |= dict.fromkeys(["antialiasing", "binary", "xnor", "flipped", "new_coords"], "0")
_OFF |= dict.fromkeys(["maxpool_depth", "dontload", "dontloadscales"], "0")


@dataclass
class Section:
    origin: str
    name: str
    line: int
    options: dict[str, tuple[str, int]] = field(default_factory=dict)  # each value and its line
    _taken: dict[str, str] = field(default_factory=dict)

    def error(self, message: str, key: str = "") -> UserError:
        """At the line of `key`, if the section has it."""
        value, line = self.options.get(key, (None, self.line))
        subject = f"[{self.name}]" if value is None else f"[{self.name}] {key}={value[:60]}"
        return UserError(f"{self.origin}, line {line}: {subject} {message}")

    def text(self, key: str, default: str | None = None) -> str:
        if key in self.options:
            return self._taken.setdefault(key, self.options[key][0])
        if default is None:
            raise self.error(f"needs `{key}`")
        return default

    def numbers(self, key: str, default: str | None = None) -> list[float]:
        try:
            values = [float(part) for part in self.text(key, default).rstrip(",").split(",")]
        except ValueError:
            values = [math.nan]
        if not all(abs(value) <= MAX_NUMBER for value in values):
            raise self.error(f"should hold only numbers up to {MAX_NUMBER:,}", key)
        return values

    def number(self, key: str, default: float | None = None) -> float:
        value, *more = self.numbers(key, None if default is None else str(default))
        if more:
            raise self.error("should be one number", key)
        return value

    def integers(self, key: str, default: str | None = None) -> list[int]:
        values = self.numbers(key, default)
        if not all(value.is_integer() for value in values):
            raise self.error("should hold only whole numbers", key)
        return list(map(int, values))

    def integer(self, key: str, default: int | None = None, minimum: int = 1) -> int:
        if not (value := self.number(key, default)).is_integer() or value < minimum:
            raise self.error(f"should be a whole number, {minimum} or more", key)
        return int(value)

    def refuse_the_rest(self) -> None:
        """An option that nobody took might change the output, unless it is known not to."""
        harmless = f"{_ANY_LAYER} {_WITHOUT_EFFECT.get(self.name, '')}".split()
        for key, (value, _) in self.options.items():
            if key not in self._taken and key not in harmless and value != _OFF.get(key):
                raise self.error("is not supported", key)

    def __str__(self) -> str:
        """Only what was taken, so that comments and training options do not show."""
        return "".join([f"[{self.name}]\n", *(f"{k}={v}\n" for k, v in self._taken.items())])


def read_sections(text: str, origin: str) -> list[Section]:
    sections: list[Section] = []
    for number, written in enumerate(text.splitlines(), 1):
        line = "".join(written.partition("#")[0].partition(";")[0].split())
        key, equals, value = line.partition("=")
        if line.startswith("[") and line.endswith("]"):
            sections.append(Section(origin, line[1:-1], number))
        elif sections and equals:
            sections[-1].options.setdefault(key, (value, number))  # Darknet takes the first
        elif line:
            expected = "`key=value` or a [section]" if sections else "[net]"
            raise UserError(f"{origin}, line {number}: expected {expected}, not {line[:60]!r}")
    return sections
