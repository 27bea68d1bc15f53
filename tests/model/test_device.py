"""What a user is told when torch cannot use their card."""

import pytest
import torch

from yolo.config.settings import Settings
from yolo.errors import UserError
from yolo.models import device


@pytest.fixture
def machine(monkeypatch, tmp_path):
    def with_card(driver, capability=None, cuda="13.0"):
        """With a `capability`, torch sees the card."""
        program = tmp_path / "nvidia-smi"
        program.write_text(f"#!/bin/sh\necho '{driver}'\n")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.setattr(torch.version, "cuda", cuda)
        answers = {
            "is_available": bool(capability),
            "device_count": int(bool(capability)),
            "get_device_capability": capability,
            "get_device_name": "Tesla V100",
            "get_arch_list": ["sm_75", "sm_90a", "sm_100", "compute_120"],
        }
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
        device._best_device.cache_clear()

    yield with_card
    device._best_device.cache_clear()


@pytest.mark.parametrize(
    ("card", "message"),
    [
        (("535.104.05",), r"driver is 535.*needs 580.*or run: pip install torch==\S+\+cu126 "),
        (("470.82",), r"driver is 470.*Update the driver$"),
        (("580.65", (7, 0)), r"V100 has compute capability 7\.0.*needs 7\.5.*\+cu126 "),
        (("580.65", None, None), r"built without CUDA.*\+cu130 "),
    ],
)
def test_an_unusable_card_is_explained_once_and_refused_if_asked_for(
    card, message, machine, caplog
):
    machine(*card)
    assert [device.choose_device(Settings()).type for _ in range(2)] == ["cpu", "cpu"]
    with pytest.raises(UserError, match=message) as refusal:
        device.choose_device(Settings(YOLO_DEVICE="cuda"))
    (warning,) = caplog.messages
    assert warning.endswith(str(refusal.value).partition(", but ")[2])


@pytest.mark.parametrize(
    ("card", "chosen"),
    [(("580.65", (7, 5)), "cuda"), (("580.65",), "cpu"), (("No devices were found",), "cpu")],
)
def test_a_usable_hidden_or_absent_card_needs_no_word(card, chosen, machine, caplog):
    machine(*card)
    assert device.choose_device(Settings()).type == chosen and not caplog.messages
