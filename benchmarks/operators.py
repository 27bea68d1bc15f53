"""How many operators a training step dispatches. With a small network, that is a GPU's time."""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.steps import generated_images, training_steps
from yolo.config.settings import Settings
from yolo.core.manifest import Manifest
from yolo.params import Params

SETTINGS = Settings.model_validate({"YOLO_DEVICE": "cpu", "YOLO_PRECISION": "bfloat16"})
NO_KERNEL = {"_unsafe_view", "empty", "empty_like", "new_empty_strided"}
CASES = {
    "the defaults": {},
    "crops, with grids of 16 and 32": {
        "model": {"grid_size": [16, 32], "anchors": "auto"},
        "train": {"crop_size": 128, "frozen_stride": 4},
    },
}


class Operators(TorchDispatchMode):
    """A view, or a tensor that is only allocated, launches no kernel."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.kernels: Counter[str] = Counter()
        self.views = 0

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = operator.overloadpacket.__name__
        if operator.is_view or name in NO_KERNEL:
            self.views += 1
        elif operator.namespace == "aten":  # not the profiler's marks
            self.kernels[name] += 1
        return operator(*args, **(kwargs or {}))


def count_operators(manifest: Manifest, params: Params) -> Operators:
    with training_steps(manifest, params, SETTINGS) as (trainer, batches):
        trainer.step(next(batches))  # which makes the optimiser's state
        batch = next(batches)
        with Operators() as operators:
            trainer.step(batch)
    return operators


def main() -> None:
    with TemporaryDirectory() as folder:
        manifest = generated_images(Path(folder), 48, SETTINGS)
        for name, content in CASES.items():
            counted = count_operators(manifest, Params.model_validate(content))
            print(f"{name}: {counted.kernels.total()} operators, and {counted.views} views")
            print("  " + ", ".join(f"{n} {kind}" for kind, n in counted.kernels.most_common(12)))


if __name__ == "__main__":
    main()
