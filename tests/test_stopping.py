"""A run that is stopped, or cannot write, keeps what it finished and is plainly partial."""

import json
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image

from tests.videos import decoded, moving, write_video
from yolo import Detector


@pytest.fixture(scope="module")
def clip(sample, tmp_path_factory):
    frames = moving(np.asarray(Image.open(sample.val.paths[0]).resize((128, 96))), 50)
    return write_video(tmp_path_factory.mktemp("clip") / "clip.mp4", frames * 40)


@contextmanager
def file_size_limit(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def partial_frames(folder):
    assert (folder / "INCOMPLETE.txt").exists() and not (folder / "detections.json").exists()
    frames = [one["frame"] for one in json.loads((folder / "detections.partial.json").read_text())]
    assert frames == list(range(len(frames)))
    return len(frames)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_results_that_are_readable_and_partial(number, learnt, clip, tmp_path):
    command = [sys.executable, "-m", "yolo", "predict", learnt.onnx, clip, "-o", tmp_path]
    process = subprocess.Popen(
        [*command, "--draw", "--counts", "-f", "coco"], stderr=subprocess.PIPE, text=True
    )
    counts = tmp_path / "counts.partial.csv"
    while not counts.exists() or counts.read_text().count("\n") < 60:
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(number)
    errors = process.communicate()[1]
    done, drawn = partial_frames(tmp_path), len(decoded(tmp_path / "drawn/clip.partial.mp4"))
    assert 59 <= done < 2000 and "Traceback" not in errors
    if number == signal.SIGKILL:
        assert drawn >= 25
        return
    assert process.returncode == 128 + number and "Stopped early" in errors
    dataset = json.loads((tmp_path / "annotations/instances_default.partial.json").read_text())
    assert done == drawn == len(dataset["images"]) == counts.read_text().count("\n") - 1


@pytest.mark.parametrize(("options", "name"), [([], "detections"), (["--draw"], "clip.mp4")])
def test_a_write_that_fails_stops_the_run(options, name, command, learnt, clip, tmp_path):
    with file_size_limit(50_000):
        message = command("predict", learnt.onnx, clip, *options)
    assert name in message and "File too large" in message
    assert partial_frames(tmp_path / "predictions") > 10
    if options:
        assert [path.name for path in tmp_path.glob("*/drawn/*.mp4")] == ["clip.partial.mp4"]


def test_a_picture_that_cannot_be_written_leaves_no_stump(command, learnt, sample, tmp_path):
    with file_size_limit(1000):
        assert "File too large" in command("predict", learnt.onnx, sample.val.paths[0], "--draw")
    assert not [*tmp_path.rglob("*.jpg"), *tmp_path.rglob("*.tmp")]
    assert (tmp_path / "predictions/INCOMPLETE.txt").exists()


def test_an_export_that_fails_can_be_tried_again(command, learnt, tmp_path):
    with file_size_limit(50_000):
        assert "a.onnx" in command("export", learnt.onnx, "-o", "a.onnx")
    assert not list(tmp_path.iterdir())
    assert command("export", learnt.onnx, "-o", "a.onnx") is None


def test_the_longest_names_are_written_and_kept_apart(command, learnt, sample, tmp_path):
    (folder := tmp_path / "in").mkdir()
    for last in "ab":
        Image.open(sample.val.paths[0]).save(folder / f"{'é' * 124}x{last}.png")
    assert command("predict", learnt.onnx, "in", "--draw", "-f", "yolo") is None
    for pattern in ("drawn/*.jpg", "images/*.png", "labels/*.txt"):
        assert len(list(tmp_path.glob(f"predictions/{pattern}"))) == 2


@pytest.mark.parametrize("form", ["weights", "onnx"])
def test_a_generator_may_reuse_a_path_and_its_error_comes_last(form, learnt, sample, tmp_path):
    detector, paths, found = Detector.load(getattr(learnt, form)), sample.val.paths, []

    def pictures():
        for path in paths:
            (tmp_path / "frame.jpg").write_bytes(path.read_bytes())
            yield tmp_path / "frame.jpg"
        raise ConnectionError("the camera has gone")

    with pytest.raises(ConnectionError):
        found.extend(detector.stream(pictures()))
    assert [one.boxes.tolist() for one in found] == [one.boxes.tolist() for one in detector(paths)]
