"""Running a network with torch."""

from contextlib import nullcontext

import torch
from torch import Tensor, nn

from yolo.config.detect import DetectParams, Thresholds
from yolo.config.fields import MIN_SCORE
from yolo.config.settings import Settings
from yolo.core.boxes import Array
from yolo.inference.postprocess import postprocess
from yolo.models.device import choose_device, describe_device, move_to
from yolo.models.fusion import fuse_for_inference
from yolo.models.network import Network

MIN_CANDIDATES, CANDIDATES_PER_DETECTION = 5000, 10  # of one image
CPU_BATCH_PIXELS, GPU_BATCH_PIXELS = 16 * 256**2, 32 * 640**2
GPU_BYTES_A_PIXEL = 1024  # about four times what the default network takes


class EndToEnd(nn.Module):
    """uint8 RGB [B, H, W, 3] to the table of `postprocess`, in those pixels."""

    def __init__(self, network: Network, params: DetectParams) -> None:
        super().__init__()
        automatic = params.max_detections == "auto"
        self.limit = network.spec.max_detections if automatic else int(params.max_detections)
        self.network = network
        self.params = params.model_copy(update={"max_detections": self.limit})
        self.eval()

    def forward(self, pixels: Tensor) -> Tensor:
        return self.detect(pixels, MIN_SCORE)

    def detect(self, pixels: Tensor, threshold: float) -> Tensor:
        images = pixels.permute(0, 3, 1, 2).float()
        predictions = self.network.rows(images, self.params.mirror, self.params.clip)
        return postprocess(
            predictions,
            max(threshold, MIN_SCORE),
            self.params.nms_iou,
            box_voting=self.params.box_voting,
            max_detections=self.limit,
            max_candidates=max(MIN_CANDIDATES, CANDIDATES_PER_DETECTION * self.limit),
        )


def batch_pixels(device: torch.device) -> int:
    """A CPU gains nothing from a large batch. A GPU takes what its memory has room for."""
    if device.type != "cuda":
        return CPU_BATCH_PIXELS
    room = torch.cuda.get_device_properties(device).total_memory // GPU_BYTES_A_PIXEL
    return min(room, GPU_BATCH_PIXELS)


class TorchEngine:
    """It takes the network over, and changes its layers."""

    def __init__(self, network: Network, params: DetectParams, settings: Settings) -> None:
        self._device = choose_device(settings)
        fuse_for_inference(network, move_to(network.eval(), self._device))
        self._model = EndToEnd(network, params)
        self.spec, self.params = network.spec, self._model.params
        self.device, self.batch_pixels = describe_device(self._device), batch_pixels(self._device)
        self.threshold: Thresholds | None = None

    @torch.inference_mode()
    def run(self, pixels: Array, threshold: float, threaded: bool = True) -> Array:
        # A GPU's default, TF32, has too few digits to agree with other devices.
        exact = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
        with exact if self._device.type == "cuda" else nullcontext():
            table = self._model.detect(torch.from_numpy(pixels).to(self._device), threshold)
        return table.cpu().numpy()
