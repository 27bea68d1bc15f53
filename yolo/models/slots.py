"""A slot, or prior, is one anchor in one cell. Slots are ordered by grid, row, column, anchor."""

import math

import torch
from torch import Tensor

from yolo.core.anchors import Grid

MAX_LOG_SCALE = math.log(1000)  # keeps exp() finite
MAX_REFINED = 2048
REFINED_PER_OBJECT = 12  # twice the slots that an object is assigned


class Slots:
    """Where each of the N slots lies in a square image, and how its box is written."""

    def __init__(
        self, grids: list[Grid], image_size: int, device: torch.device, max_objects: int = 0
    ) -> None:
        self.grids, self.image_size = grids, image_size
        priors, anchor_table, flipped, first = [], [], [], 0
        for grid in grids:
            side, count = image_size // grid.cell, len(grid.anchors)
            centres = (torch.arange(side) + 0.5) * grid.cell
            y, x, anchor = torch.cartesian_prod(centres, centres, torch.arange(float(count))).T
            sizes = torch.tensor(grid.anchors)[anchor.long()]
            priors.append(torch.column_stack([x, y, sizes, torch.full_like(x, grid.cell)]))
            anchor_table += [(grid.cell, side, count, first + index) for index in range(count)]
            flipped.append(first + torch.arange(len(x)).view(side, side, count).flip(1).flatten())
            first += len(x)

        self.centres, self.sizes, self.cells = torch.cat(priors).to(device).split(2, dim=1)
        self._anchor_table = torch.tensor(anchor_table, device=device)
        self.anchors = self.sizes[self._anchor_table[:, 3]]  # [A, 2], across all grids
        self.flipped = torch.cat(flipped).to(device)  # each slot's index in the flipped image
        # How many of an image's boxes have their edges refined: one a cell, or more in a crowd.
        cell_count = min(MAX_REFINED, sum((image_size // grid.cell) ** 2 for grid in grids))
        self.refined = min(len(self), max(cell_count, REFINED_PER_OBJECT * max_objects))

    def __len__(self) -> int:
        return len(self.centres)

    def decode(self, offsets: Tensor) -> Tensor:
        """[..., N, 4] of centre shifts in cells and log scales of the anchor, to boxes."""
        centres = self.centres + offsets[..., :2] * self.cells
        halves = self.sizes * offsets[..., 2:].clamp(max=MAX_LOG_SCALE).exp() / 2
        return torch.cat([centres - halves, centres + halves], dim=-1)

    def around(self, points: Tensor, anchors: Tensor) -> tuple[Tensor, Tensor]:
        """The slots of `anchors` [...] in the 3 x 3 cells around `points` [..., 2].

        Returns their indices and whether each lies inside the image, both [..., 9].
        """
        cell, side, count, first = self._anchor_table[anchors][..., None].unbind(-2)
        steps = torch.arange(9, device=points.device)
        column = (points[..., :1] / cell).long() + steps % 3 - 1
        row = (points[..., 1:] / cell).long() + steps // 3 - 1
        inside = (column >= 0) & (column < side) & (row >= 0) & (row < side)
        return (first + (row * side + column) * count) * inside, inside
