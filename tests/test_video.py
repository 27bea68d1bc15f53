"""Videos, streams and pages, through the command and the API."""

import csv
import gc
import json
import shutil
import threading
import tracemalloc
import weakref
from http.server import BaseHTTPRequestHandler, HTTPServer

import av
import numpy as np
import pytest
from PIL import Image

from tests.datasets import write
from tests.manual import example
from tests.videos import RATE, decoded, moving, write_video
from yolo import Detector
from yolo.core.pictures import BadPicture
from yolo.errors import UserError
from yolo.inference.video import Video, public_name

CODECS = {"mpg": "mpeg2video", "ts": "mpeg2video", "MTS": "mpeg2video", "flv": "flv"}


@pytest.fixture(scope="module")
def frames(sample):
    return moving(np.asarray(Image.open(sample.val.paths[0]).resize((128, 96))), 50)


@pytest.fixture(scope="module")
def detector(learnt):
    return Detector.load(learnt.onnx)


def read(path):
    """Its frames' numbers, and the fault."""
    numbers = []
    try:
        for frame in Video(path):
            numbers.append(frame.number)
    except BadPicture as error:
        return numbers, str(error)
    return numbers, None


def records(folder):
    return json.loads((folder / "detections.json").read_text())


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "mpg", "ts", "flv"])
def test_a_whole_video_passes_and_half_of_it_does_not(suffix, frames, tmp_path):
    path = write_video(tmp_path / f"a.{suffix}", frames, CODECS.get(suffix, "mpeg4"))
    assert read(path) == (list(range(50)), None)
    numbers, fault = read(write(path, path.read_bytes()[: path.stat().st_size // 2 + 100]))
    assert 15 < len(numbers) < 30 and ("breaks off" in fault or "damaged or cut" in fault)


def test_a_trimmed_video_and_one_whose_sound_runs_longer_are_whole(frames, tmp_path):
    assert read(write_video(tmp_path / "a.mp4", frames, skipped=8)) == (list(range(42)), None)
    for suffix in ("mp4", "mkv"):
        assert read(write_video(tmp_path / f"b.{suffix}", frames, sound=5)) == (
            list(range(50)),
            None,
        )


def test_a_damaged_spot_costs_only_the_frames_near_it(frames, tmp_path):
    path = write_video(tmp_path / "a.mp4", frames, "libx264")
    with av.open(str(path)) as container:
        packet = list(container.demux())[12]
        content = bytearray(path.read_bytes())
        content[packet.pos : packet.pos + packet.size] = b"\xff" * packet.size
    numbers, fault = read(write(path, bytes(content)))
    assert 40 <= len(numbers) < 50 and "is damaged or cut near frame" in fault


@pytest.mark.parametrize("is_turned", [False, True])
@pytest.mark.parametrize("signs", [(1, 1), (-1, 1), (1, -1), (-1, -1)])
def test_frames_lie_as_the_display_matrix_says(is_turned, signs, frames, tmp_path):
    matrix = np.diag(signs) @ (np.eye(2)[::-1] if is_turned else np.eye(2)).astype(int)
    (a, b), (c, d) = (matrix * 2**16).tolist()
    path = write_video(tmp_path / "a.mp4", frames[:2], display=[a, b, 0, c, d, 0, 0, 0, 2**30])
    stored, shown = decoded(path)[0], next(iter(Video(path))).pixels
    y, x = np.indices(stored.shape[:2])
    place = np.dstack([x, y]) @ matrix  # ISO 14496-12: a row vector times the matrix
    place -= place.min(axis=(0, 1))
    np.testing.assert_allclose(shown[place[..., 1], place[..., 0]], stored, atol=4)


def test_stream_reads_a_video_and_gives_each_frame_with_its_boxes(detector, frames, tmp_path):
    path = write_video(tmp_path / "clip.mp4", frames)
    results = list(detector.stream(str(path), stride=20))
    assert [(one.frame.number, one.frame.time) for one in results] == [
        (n, n / RATE) for n in (0, 20, 40)
    ]
    for found in results:
        np.testing.assert_array_equal(found.boxes, detector(found.frame.pixels).boxes)
    large = write_video(tmp_path / "large.mp4", [frames[0].repeat(5, 0).repeat(5, 1)])
    (shrunk,) = detector.stream(large)
    np.testing.assert_allclose(shrunk.boxes / 5, results[0].boxes, atol=2)
    first = results[0]
    assert len(first) and (np.asarray(first.draw()) != first.frame.pixels).any()
    np.testing.assert_array_equal(first[first.scores > 1].draw(), first.frame.pixels)
    with pytest.raises(UserError, match=r"is a video.*stream"):
        detector(path)
    with pytest.raises(UserError, match="stride"):
        next(detector.stream(path, stride=0))
    with pytest.raises(UserError, match="camera 987: "):
        next(detector.stream(987))


def test_the_command_strides_filters_and_counts(command, learnt, detector, frames, tmp_path):
    write_video(tmp_path / "clip.mp4", frames)
    name = detector(frames[0]).names[0]
    other = next(one for one in detector.classes if one != name)
    predict = "predict", learnt.onnx, "clip.mp4", "--stride", 10, "--counts", "--draw"
    assert command(*predict) is None
    rows = list(csv.DictReader((tmp_path / "predictions/counts.csv").read_text().splitlines()))
    assert [(row["frame"], row["time"]) for row in rows[:2]] == [("0", "0.000"), ("10", "0.400")]
    for row, record in zip(rows, records(tmp_path / "predictions"), strict=True):
        assert int(row[name]) == sum(one["class"] == name for one in record["detections"])
    with av.open(str(tmp_path / "predictions/drawn/clip.mp4")) as drawn:
        assert (drawn.streams.video[0].frames, drawn.duration) == (5, 2_000_000)

    plain, drawn = (
        decoded(tmp_path / name)[0] for name in ("clip.mp4", "predictions/drawn/clip.mp4")
    )
    assert 0.01 < (np.abs(drawn.astype(int) - plain).max(axis=2) > 40).mean() < 0.3

    assert command(*predict, "-o", "other", "--classes", other) is None
    assert int(rows[0][name]) and name not in (tmp_path / "other/detections.json").read_text()
    assert (tmp_path / "other/counts.csv").read_text().startswith(f"file,frame,time,{other}\n")
    assert "has no class dog" in command(*predict, "--classes", "dog")


def test_every_file_of_a_folder_is_accounted_for(command, learnt, frames, tmp_path, capsys):
    (folder := tmp_path / "in").mkdir()
    for suffix in ("ts", "MTS", "flv"):
        write_video(folder / f"a.{suffix}", frames[:3], CODECS[suffix])
    first, *rest = map(Image.fromarray, frames[:3])
    first.save(
        folder / "pages.tif", save_all=True, append_images=[rest[0], rest[1].resize((64, 48))]
    )
    for name in ("b.jp2", "b.ppm", ".b.png"):
        first.save(folder / name)
    write(folder / "notes.odd", "text")
    assert "2 of the inputs" in command("predict", learnt.onnx, "in", "--draw")
    found = records(tmp_path / "predictions")
    files = [f"in/{name}" for name in ("a.MTS", "a.flv", "a.ts", "pages.tif")]
    assert [(one["file"], one["frame"]) for one in found] == [
        (f, n) for f in files for n in range(3)
    ]
    assert (
        found[-1]["width"] == 64 and (tmp_path / "predictions/drawn/pages.tif/000002.jpg").exists()
    )
    said = "".join(capsys.readouterr())
    assert all(name in said for name in ("b.jp2", "b.ppm", ".b.png", "notes.odd"))


def test_the_api_reads_all_pages_or_says_that_it_does_not(detector, frames, tmp_path, caplog):
    first, *rest = map(Image.fromarray, frames[:30:10])
    first.save(path := tmp_path / "pages.tif", save_all=True, append_images=rest)
    for found, expected in zip(detector.stream(path), detector(frames[:30:10]), strict=True):
        np.testing.assert_array_equal(found.boxes, expected.boxes)
    assert not caplog.text and len(detector(path)) and "only page 1" in caplog.text


def test_a_stream_is_read_and_its_password_goes_nowhere(command, learnt, frames, tmp_path, capfd):
    content = write_video(tmp_path / "a.ts", frames[:20], "mpeg2video").read_bytes()

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if "live" in self.path else 403)
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        addresses = [f"http://me:s3cret@{host}/{path}?key=s3cret" for path in ("live", "gone")]
        message = command("predict", learnt.onnx, *addresses, "--draw", "-f", "yolo")
        server.shutdown()
    assert [one["file"] for one in records(tmp_path / "predictions")] == [f"http://{host}"] * 20
    said = message + "".join(capfd.readouterr())
    assert "403" in said and "s3cret" not in said
    for path in (tmp_path / "predictions").rglob("*"):
        assert "s3cret" not in str(path) and (path.is_dir() or b"s3cret" not in path.read_bytes())


@pytest.mark.parametrize(
    "rest", ["me:s3@cret@host/a", "me:s3/cret@host", "host/user=me_password=s3", "host?p=s@3"]
)
def test_no_form_of_password_is_shown(rest):
    assert public_name(f"rtsp://{rest}") in ("rtsp://host", "rtsp://")


def test_memory_is_flat_at_ten_times_the_frames(detector, frames, tmp_path):
    def peaks(count):
        path, held, most = (
            write_video(tmp_path / "a.mp4", (frames * 8)[:count]),
            weakref.WeakSet(),
            0,
        )
        tracemalloc.start()
        for found in detector.stream(path):
            held.add(found.frame.picture)
            most = max(most, len(held))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most, peak

    gc.disable()  # a frame must go when it is done, and not when the collector happens to run
    try:
        (_, short), (held, long) = peaks(40), peaks(400)
    finally:
        gc.enable()
    assert held <= 2 and long < 2 * short + 2**20


def test_the_manuals_example_tracks_an_object(learnt, frames, tmp_path, monkeypatch, capsys):
    pytest.importorskip("trackers")
    monkeypatch.chdir(tmp_path)
    shutil.copy(learnt.onnx, "model.onnx")
    write_video(tmp_path / "clip.mp4", frames[:8])
    exec(example("predicting.md", "Tracking"))
    tracks = [json.loads(line.partition(" ")[2]) for line in capsys.readouterr().out.splitlines()]
    assert len(tracks) == 8 and set.intersection(*map(set, tracks[2:])) - {-1}
