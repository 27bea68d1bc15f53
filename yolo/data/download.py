"""Downloads into a cache. A file has its final name only once it is whole and checked."""

import hashlib
import threading
import time
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path

import requests
from filelock import FileLock

from yolo.errors import UserError
from yolo.utils.progress import progress_bar
from yolo.utils.text import MAX_TEXT_BYTES, check_size

TIMEOUT_S = 20.0
PAUSES_S = (1.0, 2.0, 4.0, 8.0)  # before each retry that follows no progress
CHUNK_BYTES = 2**16
RETRIED = {408, 425, 429, 500, 502, 503, 504}


class NotOnServer(UserError):
    """The server says that there is no such file."""


class BadDownload(UserError):
    """Every attempt gave a file that failed its check."""


class Downloader:
    """Safe to share among threads, and among processes that use one cache."""

    def __init__(self, cache: Path) -> None:
        self._cache = cache.expanduser() / "downloads"
        self._threads = threading.local()

    def fetch(self, url: str, check: Callable[[Path], object], key: str = "") -> Path:
        """`check` raises UserError for a bad file. A checksum as `key` is shared by mirrors."""
        # A hashed name, so that nothing in an address chooses where the file goes.
        name = hashlib.sha256((key or url).encode()).hexdigest()
        path = self._cache / name[:2] / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.parent / "lock"):
                if not path.exists():
                    partial = path.with_suffix(".part")
                    self._retry(url, partial, check)
                    partial.replace(path)
        return path

    def _retry(self, url: str, partial: Path, check: Callable[[Path], object]) -> None:
        failures, furthest = 0, _length(partial)
        while True:
            try:
                self._transfer(url, partial)
                _check(url, partial, check)
                return
            except requests.exceptions.SSLError as error:
                if "CERTIFICATE_VERIFY_FAILED" in str(error):
                    raise UserError(f"{url}: the server's certificate is not valid") from None
                problem: UserError = _unreachable(url, error)
            except requests.RequestException as error:
                problem = _unreachable(url, error)
            except BadDownload as error:
                problem = error
            if _length(partial) > furthest:
                furthest = _length(partial)
            elif failures == len(PAUSES_S):
                raise problem
            else:
                time.sleep(PAUSES_S[failures])
                failures += 1

    def _transfer(self, url: str, partial: Path) -> None:
        if not hasattr(self._threads, "session"):
            self._threads.session = requests.Session()
        have = _length(partial)
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
        session: requests.Session = self._threads.session
        with session.get(url, headers=headers, stream=True, timeout=TIMEOUT_S) as response:
            status = response.status_code
            if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return  # the partial file is whole, or the check will throw it away
            if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
                raise NotOnServer(f"{url}: not on the server ({status})")
            if status in RETRIED:
                response.raise_for_status()
            if not response.ok:
                raise UserError(f"{url}: the server answered {status} {response.reason}")

            have = have if status == HTTPStatus.PARTIAL_CONTENT else 0
            total = have + int(response.headers.get("Content-Length", 0))
            check_size(url, total, MAX_TEXT_BYTES)
            bar = progress_bar(total=total, initial=have, unit="B", unit_scale=True, delay=2)
            with bar, partial.open("ab" if have else "wb") as file:
                for chunk in response.iter_content(CHUNK_BYTES):
                    bar.update(file.write(chunk))
                    check_size(url, file.tell(), MAX_TEXT_BYTES)


def _length(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _check(url: str, partial: Path, check: Callable[[Path], object]) -> None:
    try:
        check(partial)
    except UserError as error:
        partial.unlink(missing_ok=True)
        raise BadDownload(str(error).replace(str(partial), url)) from None


def _unreachable(url: str, error: requests.RequestException) -> UserError:
    cause = type(error).__name__ if error.response is None else error.response.status_code
    return UserError(
        f"{url}: download failed ({cause}). What has arrived is kept: run again to resume"
    )
