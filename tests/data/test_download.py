import hashlib
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.conftest import ROOT
from tests.datasets import assert_same, coco, write
from yolo.config.schema import read_yaml, validate
from yolo.data import download
from yolo.data.pinned import PinnedSource
from yolo.errors import UserError


class Handler(BaseHTTPRequestHandler):
    """Serves files, after acting out the faults queued for each path."""

    def do_GET(self):
        server = self.server
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.requests.append((self.path, start))
        fault = (server.faults.get(self.path) or [None]).pop(0)
        if isinstance(fault, int):
            return self.send_error(fault)
        start = 0 if fault == "no ranges" else start
        body = (server.root / self.path[1:]).read_bytes()[start:]
        self.send_response(206 if start else 200)
        if fault != "truncate unannounced":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if fault in (None, "no ranges") else body[: len(body) // 2])
        if fault == "stall":
            server.closing.wait(5)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(download, "PAUSES_S", (0, 0))
    monkeypatch.setattr(download, "TIMEOUT_S", 1)
    monkeypatch.setattr(download, "CHUNK_BYTES", 64)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.faults, server.closing = [], {}, threading.Event()
    server.url, server.root = f"http://127.0.0.1:{server.server_port}", tmp_path / "site"
    server.source = pin(coco(server.root), server.url)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.closing.set()
    server.shutdown()
    server.server_close()


def pin(root, place):
    """Zip the annotations as COCO does, and write a source file that finds them at `place`."""
    with zipfile.ZipFile(root / "labels.zip", "w") as archive:
        archive.writestr("../../escaped.txt", "outside")
        for path in sorted((root / "annotations").iterdir()):
            archive.write(path, f"annotations/{path.name}")
    sha256 = hashlib.sha256((root / "labels.zip").read_bytes()).hexdigest()
    splits = {
        split: {
            "annotations": f"{place}/labels.zip",
            "member": f"annotations/instances_{split}.json",
            "sha256": sha256,
            "images": f"{place}/{split}",
        }
        for split in ("train", "val")
    }
    return write(root.parent / "source.yaml", {"kind": "coco", "splits": splits})


def test_only_selected_images_are_fetched_and_never_twice(server, extracted, tmp_path):
    def first_is_small(content, split):
        for row in content["annotations"][:2]:
            row["area"] = 1

    source = pin(coco(server.root, first_is_small), server.url)
    extracted(source, min_area=10, backgrounds=0)
    paths = sorted(path for path, _ in server.requests)
    assert paths == ["/labels.zip", "/train/b.png", "/train/c.png", "/val/e.png"]
    extracted(source)
    assert sorted(path for path, _ in server.requests[4:]) == ["/train/a.png", "/val/d.png"]
    assert not list(tmp_path.parent.rglob("escaped.txt"))


def test_two_runs_at_once_share_each_download(server, extracted, clean):
    with ThreadPoolExecutor() as pool:
        for result in pool.map(extracted, [server.source] * 2):
            assert_same(result, clean)
    assert len(server.requests) == 6


@pytest.mark.parametrize("path", ["/labels.zip", "/val/d.png"])
@pytest.mark.parametrize(
    "faults",
    [[503, 503], ["stall"], ["truncate"] * 3, ["truncate unannounced"], ["truncate", "no ranges"]],
    ids=str,
)
def test_passing_faults_are_retried(path, faults, server, extracted, clean):
    server.faults[path] = list(faults)
    assert_same(extracted(server.source), clean)
    assert server.faults[path] == []
    assert not list(extracted.cache.rglob("*.part"))


def test_an_interrupted_download_carries_on_in_the_next_run(server, extracted, clean):
    server.faults["/labels.zip"] = ["truncate", 503, 503, 503]
    with pytest.raises(UserError, match=r"labels\.zip: download failed \(503\).*run again"):
        extracted(server.source)
    (partial,) = extracted.cache.rglob("*.part")
    arrived = partial.stat().st_size
    server.requests.clear()
    assert_same(extracted(server.source), clean)
    assert arrived > 0 and server.requests[0] == ("/labels.zip", arrived)


def test_a_404_is_a_missing_image_and_is_not_retried(server, extracted):
    server.faults["/train/a.png"] = [404, 404]
    with pytest.raises(UserError, match=r"a\.png: not on the server \(404\)"):
        extracted(server.source)
    assert len(extracted(server.source, skip_bad_images=True).train.files) == 2
    assert server.requests.count(("/train/a.png", 0)) == 2


def test_an_outage_is_never_skipped(server, extracted):
    server.faults["/train/a.png"] = [503] * 3
    with pytest.raises(UserError, match="download failed"):
        extracted(server.source, skip_bad_images=True)


def test_annotations_with_another_checksum_are_refused_and_not_kept(server, extracted):
    write(server.root / "labels.zip", b"changed")
    with pytest.raises(UserError, match=r"labels\.zip: its sha256 is"):
        extracted(server.source)
    assert not any(path.stat().st_size for path in extracted.cache.rglob("*") if path.is_file())


def test_a_local_copy_needs_no_server_and_is_checked_too(tmp_path, extracted, clean):
    source = pin(coco(tmp_path / "copy"), "copy")
    assert_same(extracted(source), clean)
    write(tmp_path / "copy" / "labels.zip", b"changed")
    with pytest.raises(UserError, match="its sha256 is"):
        extracted(source)


@pytest.mark.parametrize("year", [2014, 2017])
def test_the_coco_source_files_name_the_official_layout(year):
    path = ROOT / "data" / f"coco{year}.yaml"
    splits = validate(PinnedSource, read_yaml(path), path).splits
    assert list(splits) == ["train", "val"]
    for name, split in splits.items():
        assert split.annotations.endswith(f"/annotations/annotations_trainval{year}.zip")
        assert split.member == f"annotations/instances_{name}{year}.json"
        assert split.images.startswith("https://") and split.images.endswith(f"/{name}{year}")
