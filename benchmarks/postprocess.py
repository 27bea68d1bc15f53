"""`postprocess` against the usual loop over images, classes and boxes, at YOLOv3's size."""

import time
from collections.abc import Callable
from functools import partial
from statistics import median

import torch
from torch import Tensor

from yolo import postprocess
from yolo.config.settings import load_settings
from yolo.models.device import choose_device, describe_device

IMAGES, ROWS, CLASSES, SIZE, CANDIDATES = 8, 10_647, 80, 416, 3000
THRESHOLD, NMS_IOU = 0.25, 0.4
# The number of objects that an image's candidates gather round, and of classes among them.
SCENES = {
    "scattered, 80 classes": (CANDIDATES, 80),
    "scattered, 1 class": (CANDIDATES, 1),
    "300 objects, 20 classes": (300, 20),
    "30 objects, 5 classes": (30, 5),
}


def scene(objects: int, classes: int) -> Tensor:
    rows = torch.rand(IMAGES, ROWS, 5 + CLASSES) * 0.1
    for image in rows:
        places, owners = torch.randperm(ROWS)[:CANDIDATES], torch.arange(CANDIDATES) % objects
        centres, sides = torch.rand(objects, 2) * SIZE, 10 + torch.rand(objects, 2) * 90
        noise = 0.08 * sides[owners].tile(2) * torch.randn(CANDIDATES, 4)
        image[places, :4] = torch.cat([centres, sides], dim=1)[owners] + noise
        image[places, 4] = 0.5 + torch.rand(CANDIDATES) / 2
        image[places, 5 + owners % classes] = 0.5 + torch.rand(CANDIDATES) / 2
    return rows


def usual_loop(rows: Tensor) -> Tensor:
    """Each kept box is compared with all that are left in one go, so this is a quick such loop."""
    found = []
    for number, image in enumerate(rows):
        class_scores, labels = image[:, 5:].max(dim=1)
        low, high = image[:, :2] - image[:, 2:4] / 2, image[:, :2] + image[:, 2:4] / 2
        index = torch.full_like(class_scores, number)
        table = torch.column_stack([index, low, high, image[:, 4], class_scores, labels])
        table = table[table[:, 5] * table[:, 6] >= THRESHOLD]
        for label in table[:, 7].unique():
            left = table[table[:, 7] == label]
            left = left[(left[:, 5] * left[:, 6]).argsort(descending=True)]
            while len(left):
                best, left = left[0], left[1:]
                found.append(best)
                sides = torch.minimum(best[3:5], left[:, 3:5]) - best[1:3].maximum(left[:, 1:3])
                overlap = sides.clamp(min=0).prod(1)
                areas = (best[3:5] - best[1:3]).prod() + (left[:, 3:5] - left[:, 1:3]).prod(1)
                left = left[overlap / (areas - overlap) <= NMS_IOU]
    return torch.stack(found)


def milliseconds(work: Callable[[Tensor], Tensor], rows: Tensor) -> float:
    start = time.perf_counter()
    work(rows).cpu()
    return 1000 * (time.perf_counter() - start)


def main() -> None:
    device = choose_device(load_settings())
    ours = partial(postprocess, threshold=THRESHOLD, nms_iou=NMS_IOU)
    print(f"On {describe_device(device)}\n")
    print("| candidates | kept | the loop | `postprocess` | speed-up |\n|---|---|---|---|---|")
    torch.manual_seed(0)
    for name, shape in SCENES.items():
        rows = scene(*shape).to(device)
        table = ours(rows)
        assert torch.equal(table.unique(dim=0), usual_loop(rows).unique(dim=0))
        turns = [[milliseconds(work, rows) for work in (usual_loop, ours)] for _ in range(9)]
        slow, quick = map(median, zip(*turns, strict=True))
        times = f"{slow:,.0f} ms | {quick:.0f} ms | {slow / quick:.1f}x"
        print(f"| {name} | {len(table):,} | {times} |")


if __name__ == "__main__":
    main()
