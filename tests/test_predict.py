import csv
import json
import shutil
from itertools import count, islice

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.conftest import Extraction
from tests.datasets import write
from yolo import Detector
from yolo.cli.template import CODE, STARTERS, template_files, write_files
from yolo.core.pictures import read_resized
from yolo.errors import UserError
from yolo.inference.predictor import Predictor

WIDE = (400, 294)  # the shape of the first sample picture, which the model must recognise


@pytest.fixture
def predict(command, learnt):
    return lambda *arguments, model=learnt.onnx: command("predict", model, *arguments)


@pytest.fixture
def photos(sample, tmp_path):
    """One oblong picture, stored in each of the eight ways that EXIF can turn upright."""
    upright = Image.open(sample.val.paths[0]).resize(WIDE)
    (folder := tmp_path / "photos").mkdir()
    for orientation in range(1, 9):
        exif, undoing = Image.Exif(), upright.copy()
        exif[0x0112] = orientation
        undoing.getexif()[0x0112] = {6: 8, 8: 6}.get(orientation, orientation)
        ImageOps.exif_transpose(undoing).save(folder / f"{orientation}.png", exif=exif)
    return folder


def records(folder):
    return json.loads((folder / "detections.json").read_text())


def write_video(path, frames):
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, WIDE)
    for frame in frames:
        video.write(cv2.resize(cv2.imread(str(frame)), WIDE))
    video.release()


@pytest.mark.parametrize("form", ["weights", "onnx"])
def test_pipeline_command_and_api_agree_on_oblong_and_turned_pictures(
    form, predict, photos, learnt, tmp_path
):
    model, paths = getattr(learnt, form), sorted(photos.iterdir())
    detector = Detector.load(model)
    expected = detector(np.asarray(Image.open(paths[0])))
    assert len(expected) and expected.size == WIDE
    for found in detector([*paths, *map(str, paths), *map(Image.open, paths)]):
        assert (found.size, found.names) == (WIDE, expected.names)
        np.testing.assert_allclose(found.boxes, expected.boxes, atol=3)  # the order of rounding

    assert predict(photos, model=model) is None
    for record, found in zip(records(tmp_path / "predictions"), detector(paths), strict=True):
        assert (record["width"], record["height"]) == WIDE
        np.testing.assert_allclose([d["box"] for d in record["detections"]], found.boxes, atol=0.01)

    # The pipeline sees each picture after extraction, which stores it as a JPEG.
    dataset = tmp_path / "dataset"
    for split in ("train", "val"):
        shutil.copytree(photos, dataset / "images" / split)
        for path in paths:
            write(dataset / "labels" / split / f"{path.stem}.txt", "0 0.5 0.5 0.5 0.5\n")
    write(dataset / "data.yaml", "train: images/train\nval: images/val\nnames: [cat]\n")
    val = Extraction(dataset, tmp_path / "extracted", tmp_path, image_size=128).val
    table = Predictor(learnt.weights).predict(val.paths, source_sizes=val.source_sizes)
    size = tuple(val.sizes[0])
    Image.fromarray(read_resized(paths[0], lambda _: size)[0]).save(tmp_path / "a.jpg", quality=95)
    compressed = detector(tmp_path / "a.jpg").boxes
    np.testing.assert_allclose(compressed, expected.boxes * (size * 2) / (WIDE * 2), atol=3)
    for image in range(len(paths)):
        np.testing.assert_allclose(table.in_image(image).boxes, compressed, atol=1.5)


def test_the_three_formats_hold_the_same_boxes(predict, photos, tmp_path):
    (photos / "1.png").rename(tmp_path / "=1,é.png")
    for form in ("json", "csv", "yolo"):
        assert predict("=1,é.png", "--format", form, "--output", form) is None
    (record,) = records(tmp_path / "json")
    boxes = [found["box"] for found in record["detections"]]

    rows = list(csv.DictReader((tmp_path / "csv/detections.csv").read_text().splitlines()))
    assert [[float(row[key]) for key in ("x1", "y1", "x2", "y2")] for row in rows] == boxes
    assert rows[0]["file"] == "'=1,é.png"

    labels = np.loadtxt(tmp_path / "yolo/labels/=1,é.txt", ndmin=2)
    centres, halves = labels[:, 1:3] * WIDE, labels[:, 3:] * WIDE / 2
    np.testing.assert_allclose(np.hstack([centres - halves, centres + halves]), boxes, atol=0.01)
    names = (tmp_path / "yolo/classes.txt").read_text().split()
    assert [names[int(label)] for label in labels[:, 0]] == [row["class"] for row in rows]


def test_unreadable_inputs_are_named_and_the_rest_go_on(predict, photos, tmp_path, capsys):
    write(photos / "2.png", (photos / "2.png").read_bytes()[:900])
    for name in ("empty.jpg", "phone.heic", "film.mp4", "notes.txt", "._1.png"):
        write(photos / "deeper" / name, b"")
    assert "5 of the inputs could not be read" in predict("photos", "absent.jpg", "photos/1.png")
    errors = capsys.readouterr().err
    for name in ("2.png", "empty.jpg", "phone.heic", "film.mp4", "absent.jpg"):
        assert name in errors
    files = [record["file"] for record in records(tmp_path / "predictions")]
    assert files == [f"photos/{n}.png" for n in (1, 3, 4, 5, 6, 7, 8)]


def test_nothing_is_overwritten_or_read_twice(predict, photos, tmp_path):
    before = {path: path.read_bytes() for path in photos.iterdir()}
    assert "nothing is overwritten" in predict("photos", "--draw", "-o", "photos")
    for folder in ("predictions", "predictions-2"):
        assert predict(".", "--draw") is None
        assert len(records(tmp_path / folder)) == 8
    assert {path: path.read_bytes() for path in photos.iterdir()} == before

    plain, drawn = Image.open(photos / "1.png"), Image.open("predictions/drawn/photos/6.png.jpg")
    changed = np.abs(np.asarray(drawn, dtype=int) - np.asarray(plain)).max(axis=2) > 60
    assert 0.005 < changed.mean() < 0.2

    shutil.copy(photos / "1.png", photos / "1.bmp")
    assert "would share one label file" in predict("photos", "-f", "yolo")


def test_a_video_is_read_frame_by_frame_and_drawn(predict, learnt, sample, tmp_path, capsys):
    write_video(tmp_path / "clip.avi", sample.val.paths[:12] * 3)
    assert predict("clip.avi", "--draw") is None
    found = records(tmp_path / "predictions")
    assert [record["frame"] for record in found] == list(range(36))
    capture, detector = cv2.VideoCapture("clip.avi"), Detector.load(learnt.onnx)
    for record, expected in zip(found, detector.stream("clip.avi"), strict=True):
        # FFmpeg shrinks a frame and Pillow an array, so the pixels are compared, not their scores.
        np.testing.assert_array_equal(expected.frame.pixels, capture.read()[1][..., ::-1])
        assert [one["class"] for one in record["detections"]] == expected.names
        boxes = np.reshape([one["box"] for one in record["detections"]], (-1, 4))
        np.testing.assert_allclose(boxes, expected.boxes, atol=0.01)
    assert any(record["detections"] for record in found)
    drawn = cv2.VideoCapture("predictions/drawn/clip.avi.mp4")
    assert (drawn.get(cv2.CAP_PROP_FRAME_COUNT), drawn.get(cv2.CAP_PROP_FPS)) == (36, 10)

    whole = (tmp_path / "clip.avi").read_bytes()
    write(tmp_path / "cut.avi", whole[: len(whole) // 2])
    assert predict("cut.avi", "-f", "yolo", "-o", "cut")
    assert "cut.avi: breaks off after" in capsys.readouterr().err
    assert (tmp_path / "cut/labels/cut.avi__000005.txt").exists()


def test_the_threshold_is_the_projects_unless_given(predict, photos, learnt, tmp_path, capsys):
    write_files(tmp_path / "project", template_files(CODE + STARTERS))
    write(tmp_path / "project/params.yaml", "evaluate: {threshold: 0.999}")
    model = write(tmp_path / "project/models/model.onnx", learnt.onnx.read_bytes())
    predict(photos, model=model)
    assert "at threshold 0.999" in capsys.readouterr().out
    assert not any(record["detections"] for record in records(tmp_path / "predictions"))
    predict(photos, "--threshold", 0.1, model=model)
    assert all(record["detections"] for record in records(tmp_path / "predictions-2"))
    assert "threshold: should be less than or equal to 1" in predict(photos, "-t", 25)


def test_the_api_takes_each_kind_of_array_and_refuses_others(learnt, sample):
    detector, picture = Detector.load(learnt.onnx), Image.open(sample.val.paths[0])
    for mode in ("RGBA", "L"):
        converted = picture.convert(mode)
        np.testing.assert_array_equal(
            detector(np.asarray(converted)).boxes, detector(converted).boxes
        )
    assert len(detector(np.stack([picture] * 3))) == 3 and detector([]) == []
    deep = np.asarray(picture) * np.uint16(257)
    np.testing.assert_array_equal(detector(deep).boxes, detector(picture).boxes)
    shapes = np.zeros((3, 64, 64), np.uint8), np.zeros((0, 0), np.uint8)
    for wrong in (np.zeros((9, 9, 3), np.int64), *shapes):
        with pytest.raises(UserError, match="should be uint8"):
            detector(wrong)
    with pytest.raises(UserError, match=r"absent\.jpg: missing"):
        detector("absent.jpg")


def test_a_caller_may_reuse_one_array_or_image(learnt, sample):
    detector, pictures = (
        Detector.load(learnt.onnx),
        [Image.open(path).resize((128, 128)) for path in sample.val.paths],
    )
    array, image = np.empty((128, 128, 3), np.uint8), Image.new("RGB", (128, 128))
    arrays = (np.copyto(array, picture) or array for picture in pictures)
    images = (image.paste(picture) or image for picture in pictures)
    expected = [found.boxes.tolist() for found in detector(pictures)]
    for frames in (arrays, images):
        assert [found.boxes.tolist() for found in detector(frames)] == expected


def test_an_endless_stream_is_read_only_a_little_ahead(learnt):
    taken = count()
    frames = (np.zeros((8, 8, 3), np.uint8) for _ in taken)
    assert len(list(islice(Detector.load(learnt.onnx).stream(frames), 3))) == 3
    assert next(taken) < 300


def test_a_path_through_a_missing_folder_overwrites_nothing(command, photos, learnt, tmp_path):
    own = [write(tmp_path / name, "mine") for name in (".gitignore", "classes.txt", "a.onnx")]
    for arguments in (
        ("predict", learnt.onnx, photos, "-f", "yolo", "-o", "new/.."),
        ("export", learnt.weights, "-o", "new/../a.onnx"),
        ("init", "new/.."),
    ):
        assert "nothing is overwritten" in command(*arguments)
    assert [path.read_text() for path in own] == ["mine"] * 3 and not (tmp_path / "new").exists()
