"""A slot, or prior, is one anchor in one cell. Slots are ordered by grid, row, column, anchor."""

import math

import torch
from torch import Tensor

from yolo.core.anchors import Grid
from yolo.core.boxes import Size

MAX_LOG_SCALE = math.log(1000)  # keeps exp() finite
MAX_REFINED = 2048
REFINED_PER_OBJECT = 12  # twice the slots that an object is assigned
NEIGHBOURS = [(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)]


class Slots:
    """Where each of the N slots lies in an image, and how its box is written.

    While ONNX traces a network that takes any size, `size` holds tensors: nothing branches on it.
    """

    def __init__(
        self, grids: list[Grid], size: Size, device: torch.device, max_objects: int = 0
    ) -> None:
        self.grids, self.size = grids, size
        priors, flipped, count, cell_count = [], [], 0, 0
        for grid in grids:
            shape = size[1] // grid.cell, size[0] // grid.cell, len(grid.anchors)
            y, x = ((torch.arange(side)[:, None, None] + 0.5) * grid.cell for side in shape[:2])
            # Each of the three terms fills its own columns of x, y, width, height, cell, cell.
            anchors = torch.tensor(
                [[0, 0, *anchor, grid.cell, grid.cell] for anchor in grid.anchors]
            )
            x_column, y_column = torch.eye(2, 6)
            priors.append((x * x_column + anchors + y[:, None] * y_column).reshape(-1, 6))
            indices = torch.arange(math.prod(shape)).view(shape)
            flipped.append(count + indices.flip(1).flatten())
            count, cell_count = count + math.prod(shape), cell_count + math.prod(shape[:2])

        self.centres, self.sizes, self.cells = torch.cat(priors).to(device).split(2, dim=1)
        self._half_sizes = self.sizes / 2
        self.flipped = torch.cat(flipped).to(device)  # each slot's index in the flipped image
        # How many of an image's boxes have their edges refined: one a cell, or more in a crowd.
        one_a_cell = (torch.tensor(0) + cell_count).clamp(max=MAX_REFINED)
        in_a_crowd = one_a_cell.clamp(min=REFINED_PER_OBJECT * max_objects)
        self.refined = in_a_crowd.minimum(torch.tensor(0) + count)

        if not isinstance(size[0], Tensor):
            self._prepare_assignment(device)

    def __len__(self) -> int:
        return len(self.centres)

    def _prepare_assignment(self, device: torch.device) -> None:
        """Copied to the device now, or a training step would wait for it."""
        table, first = [], 0
        for grid in self.grids:
            columns, rows, count = *(side // grid.cell for side in self.size), len(grid.anchors)
            layout = grid.cell, columns, rows, count, columns * count
            table += [(*layout, first + index) for index in range(count)]
            first += columns * rows * count
        # For each anchor: its grid's cell, columns and rows, the slots from one column and from one
        # row to the next, and its first slot.
        self._anchor_table = torch.tensor(table, device=device)
        self._neighbours = torch.tensor(NEIGHBOURS, device=device)
        self.anchors = self.sizes[self._anchor_table[:, -1]]  # [A, 2], across all grids

    def decode(self, offsets: Tensor) -> Tensor:
        """[..., N, 4] of centre shifts in cells and log scales of the anchor, to boxes."""
        shifts, log_scales = offsets.split(2, dim=-1)
        centres = self.centres + shifts * self.cells
        halves = self._half_sizes * log_scales.clamp(max=MAX_LOG_SCALE).exp()
        return torch.cat([centres - halves, centres + halves], dim=-1)

    def around(self, points: Tensor, anchors: Tensor) -> tuple[Tensor, Tensor]:
        """The slots of `anchors` [...] in the 3 x 3 cells around `points` [..., 2].

        Returns their indices and whether each lies inside the image, both [..., 9].
        """
        table = self._anchor_table[anchors][..., None, :]
        cell, limits, strides, first = table.split([1, 2, 2, 1], dim=-1)
        cells = (points[..., None, :] / cell).long() + self._neighbours
        inside = ((cells >= 0) & (cells < limits)).all(-1)
        return (first[..., 0] + (cells * strides).sum(-1)) * inside, inside
