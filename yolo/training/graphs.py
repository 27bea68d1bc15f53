"""A training step as a CUDA graph: one launch in place of some 700.

The host takes several times longer to launch a small network's kernels than a GPU takes to run
them.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from yolo.training.batches import Batch

Step = Callable[[Batch], Tensor]


class _Captured(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: Batch  # it also keeps the slots alive, which the graph reads
    output: Tensor


class StepGraphs:
    """A graph for each shape of batch that comes twice. A replay gives the bytes of a plain call.

    `step` is the same at every call, and its result holds until the next call.
    """

    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device)
        # One graph runs at a time, so all can use the same memory.
        self._pool = torch.cuda.graph_pool_handle()
        self._graphs: dict[tuple[torch.Size, ...], _Captured | None] = {}

    def __call__(self, step: Step, batch: Batch) -> Tensor:
        # The default stream cannot be captured, and autograd stays on the one where it began.
        caller = torch.cuda.current_stream(self._stream.device)
        self._stream.wait_stream(caller)
        with torch.cuda.stream(self._stream):
            output = self._run(step, batch)
        caller.wait_stream(self._stream)
        return output

    def _run(self, step: Step, batch: Batch) -> Tensor:
        shapes = tuple(tensor.shape for tensor in batch.tensors)
        if shapes not in self._graphs:  # the libraries choose their kernels in a plain call
            self._graphs[shapes] = None
            return step(batch)
        captured = self._graphs[shapes] = self._graphs[shapes] or self._capture(step, batch)
        for fixed, tensor in zip(captured.inputs.tensors, batch.tensors, strict=True):
            fixed.copy_(tensor)
        captured.graph.replay()
        return captured.output

    def _capture(self, step: Step, batch: Batch) -> _Captured:
        """`torch.cuda.graph` would wait for the device and collect garbage each time."""
        torch.cuda.empty_cache()  # or the plain call's memory would lie idle beside the graph's
        graph = torch.cuda.CUDAGraph()
        # Other threads go on pinning the next batches.
        graph.capture_begin(self._pool, capture_error_mode="thread_local")
        try:
            return _Captured(graph, batch, step(batch))
        finally:
            graph.capture_end()
