"""Running a .safetensors model with torch."""

from pathlib import Path

import torch
from torch import Tensor, nn

from yolo.boxes import Array
from yolo.device import describe_device, prepare_device
from yolo.inference.postprocess import postprocess
from yolo.models.file import load_model
from yolo.models.network import Network
from yolo.models.slots import Slots
from yolo.params import LOWEST_SCORE, DetectParams
from yolo.settings import Settings


class EndToEnd(nn.Module):
    """uint8 RGB [B, S, S, 3] to the table of `postprocess`, in those pixels."""

    def __init__(self, network: Network, params: DetectParams) -> None:
        super().__init__()
        self.network, self.params = network, params
        self.slots = Slots(network.spec.grids, network.spec.image_size, network.mean.device)
        self.eval()

    def forward(self, pixels: Tensor) -> Tensor:
        return self.detect(pixels, LOWEST_SCORE)

    def detect(self, pixels: Tensor, threshold: float) -> Tensor:
        rows = self.network.rows(pixels.permute(0, 3, 1, 2).float(), self.slots, self.params.mirror)
        return postprocess(rows, threshold, self.params)


class TorchEngine:
    def __init__(self, path: Path, params: DetectParams, settings: Settings) -> None:
        self._device = prepare_device(settings)
        network = load_model(path).on(self._device)
        network.backbone.speed_up_for(self._device)
        self._model = EndToEnd(network, params)
        self.spec, self.device = network.spec, describe_device(self._device)

    @torch.inference_mode()
    def run(self, pixels: Array, threshold: float) -> Array:
        # A GPU's default, TF32, has too few digits to agree with other devices.
        with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
            table = self._model.detect(torch.from_numpy(pixels).to(self._device), threshold)
        return table.cpu().numpy()
