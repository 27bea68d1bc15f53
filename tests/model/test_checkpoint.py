import errno
import os
import shutil
from dataclasses import replace

import pytest
import torch
from PIL import Image

from tests.model.conftest import EVERY_STEP, RUN, resized
from yolo.errors import UserError
from yolo.training import augment


def outcome(trained, **params):
    path, losses = trained(**RUN | params)
    return path.read_bytes(), losses


@pytest.mark.parametrize(("after", "optimizer"), [(1, "muon"), (3, "sgd"), (5, "adamw")])
def test_a_resumed_run_ends_with_the_same_bytes(after, optimizer, trained, interrupted, capsys):
    unbroken = outcome(trained, optimizer=optimizer)
    interrupted(after, optimizer=optimizer)
    assert outcome(trained, optimizer=optimizer) == unbroken
    assert f"Resuming after step {after} of 6" in capsys.readouterr().out
    assert not list(trained.checkpoints.iterdir())


def test_so_does_one_on_crops_in_float16(trained, interrupted, sample, capsys):
    run = {"manifest": resized(sample.train, 64), "crop_size": 32, "epochs": 1}
    run["settings"] = EVERY_STEP | {"YOLO_PRECISION": "float16"}
    unbroken = outcome(trained, **run)
    interrupted(2, **run)
    assert outcome(trained, **run) == unbroken
    assert "Resuming after step 2" in capsys.readouterr().out


def test_only_the_same_params_data_code_and_machine_resume(
    trained, interrupted, sample, tmp_path, monkeypatch, capsys
):
    copy = replace(sample.train, folder=shutil.copytree(sample.train.folder, tmp_path / "train"))
    interrupted(2, manifest=copy, epochs=1)

    def resumes(**changes):
        trained(**{"manifest": copy, "batch_size": 12} | changes)
        return "Resuming" in capsys.readouterr().out

    assert not resumes(learning_rate=0.01)
    assert not resumes(model={"anchors": [5, 3, 1, 0.5, 0.2]})
    other = "float32" if torch.cpu._is_avx512_bf16_supported() else "bfloat16"
    assert not resumes(settings={"YOLO_PRECISION": other})
    with monkeypatch.context() as patch:
        patch.setattr(augment, "__file__", __file__)
        assert not resumes()
    Image.open(copy.paths[0]).rotate(180).save(copy.paths[0])
    assert not resumes()
    assert resumes(manifest=sample.train)


@pytest.mark.parametrize("damage", [lambda b: b[:1000], lambda b: b[:-9] + b"x" + b[-8:]])
def test_a_damaged_checkpoint_is_not_used(damage, trained, interrupted, capsys):
    unbroken = outcome(trained, epochs=1)
    checkpoint = interrupted(2, epochs=1)
    checkpoint.write_bytes(damage(checkpoint.read_bytes()))
    assert outcome(trained, epochs=1) == unbroken
    assert "is damaged" in capsys.readouterr().out


def test_a_full_disk_keeps_the_last_whole_checkpoint(trained, interrupted, monkeypatch, capsys):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    unbroken, checkpoint = outcome(trained), interrupted(2)
    with monkeypatch.context() as patch, pytest.raises(UserError, match="No space left"):
        patch.setattr(os, "fsync", full)
        outcome(trained)
    assert list(trained.checkpoints.iterdir()) == [checkpoint]
    capsys.readouterr()
    assert outcome(trained) == unbroken
    assert "Resuming after step 2" in capsys.readouterr().out
