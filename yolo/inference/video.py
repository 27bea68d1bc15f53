"""Frames from a video file, a camera or a stream, and from a picture of several pages."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from yolo.core.boxes import Array
from yolo.core.pictures import BadPicture, Opened, check_pixel_count

if TYPE_CHECKING:
    import av

SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".asf", ".flv"),
    *(".ts", ".mts", ".m2ts", ".m2v", ".vob", ".mxf", ".3gp", ".ogv", ".dv", ".y4m", ".mjpeg"),
    *(".mjpg", ".h264", ".h265", ".hevc", ".264", ".265"),
)
ADDRESS = re.compile(r"([a-zA-Z][a-zA-Z0-9+]+)://")
CAMERAS = {
    "linux": ("v4l2", "/dev/video{}"),
    "darwin": ("avfoundation", "{}"),
    "win32": ("vfwcap", "{}"),
}
TIMEOUT = 10  # seconds in which a stream sends nothing
ASSUMED_RATE = Fraction(25)  # frames a second
END_SLACK, END_SLACK_FRAMES = 0.25, 3  # containers round their length; the first is in seconds
TRANSPORT_PACKETS = (188, 192, 204)  # their sizes in bytes

Source = str | PathLike[str] | int  # a file, a stream's address or a camera's number


@dataclass(frozen=True)
class Frame:
    """Of a video; or a page of a picture."""

    number: int  # from 0, counting those that `stride` passes over
    time: float | None  # seconds from the start; None for a page
    picture: Opened
    rate: Fraction = ASSUMED_RATE
    is_live: bool = False

    @property
    def pixels(self) -> Array:
        """RGB [height, width, 3], upright."""
        return self.picture.read(self.picture.header.upright)


def is_video(source: object) -> bool:
    if isinstance(source, int) or (isinstance(source, str) and ADDRESS.match(source)):
        return True
    return isinstance(source, str | PathLike) and Path(source).suffix.lower() in SUFFIXES


def public_name(source: Source) -> str:
    """Of an address only the host, since cameras take passwords in its path and query too."""
    if isinstance(source, int):
        return f"camera {source}"
    if not (isinstance(source, str) and (scheme := ADDRESS.match(source))):
        return str(source)
    rest = source[scheme.end() :]
    # An @ after a slash is in a password or in the path, so neither side of it is safe to show.
    is_unclear = "@" in re.sub(r"^[^/?#]*", "", rest)
    return scheme[0] + ("" if is_unclear else re.split(r"[/?#]", rest.rpartition("@")[2])[0])


def read_pages(picture: Opened, stride: int = 1) -> Iterator[Frame]:
    for number, pixels in enumerate(picture.pages()):
        if number % stride == 0:
            yield Frame(number, None, Opened(pixels, picture.name))


class Video:
    """Iterating gives every frame that can be decoded, and then an error if any is lost."""

    def __init__(self, source: Source, stride: int = 1, threads: int = 1) -> None:
        self._source, self._stride, self._threads = source, stride, threads
        self.name = public_name(source)
        self._is_file = not isinstance(source, int) and not ADDRESS.match(str(source))
        self.is_live = False  # it states no length, so only the user ends it
        self.expected_frames = 0  # once it is open, if it says

    def __iter__(self) -> Iterator[Frame]:
        import av  # slow to load, and pictures do without

        try:
            with self._open() as container:
                yield from self._frames(container)
        except av.FFmpegError as error:  # its own text holds the address
            causes = {
                av.error.FileNotFoundError: "missing",
                av.error.InvalidDataError: "empty or not a video",
                av.error.EOFError: "empty or not a video",
                av.error.ExitError: f"no answer for {TIMEOUT} s",
            }
            fault = causes.get(type(error), error.strerror)
        else:
            return
        raise BadPicture(f"{self.name}: {fault}")

    def _open(self) -> "av.container.InputContainer":
        import av

        if isinstance(self._source, int):
            format, device = CAMERAS.get(sys.platform, CAMERAS["linux"])
            options = {"framerate": "30"} if format == "avfoundation" else {}
            return av.open(device.format(self._source), "r", format, options)
        if self._is_file:  # the prefix keeps FFmpeg from taking a name for an address
            return av.open(f"file:{Path(self._source).absolute()}", "r")
        options = {"rtsp_flags": "prefer_tcp"}  # a busy reader loses UDP's packets
        return av.open(str(self._source), "r", options=options, timeout=TIMEOUT)

    def _frames(self, container: "av.container.InputContainer") -> Iterator[Frame]:
        from yolo.inference.decoded_frame import DecodedFrame

        stream = cast("av.VideoStream | None", container.streams.best("video"))
        if stream is None or not stream.codec_context:
            raise BadPicture(f"{self.name}: holds no video that can be decoded")
        codec = stream.codec_context
        check_pixel_count((codec.width, codec.height), self.name)
        # Threads that take a frame each would lose the good frames around a damaged one.
        codec.thread_count, codec.thread_type = self._threads, "SLICE"
        rate = stream.guessed_rate or stream.average_rate or ASSUMED_RATE
        self.is_live = not self._is_file and not container.duration
        self.expected_frames = round((container.duration or 0) / 1e6 * rate / self._stride)

        decoder, start, count = _Decoder(container, stream), None, 0
        for count, frame in enumerate(decoder, 1):
            time = float((count - 1) / rate) if frame.time is None else frame.time
            start = time if start is None else start
            if (count - 1) % self._stride == 0:
                picture = DecodedFrame(frame, self.name)
                yield Frame(count - 1, time - start, picture, rate / self._stride, self.is_live)
        if not count:
            raise BadPicture(f"{self.name}: empty or not a video")
        if not self.is_live and (fault := decoder.fault(float(rate))):
            raise BadPicture(f"{self.name}: {fault}")


class _Decoder:
    """It goes on past damage, as ffmpeg does, and notes the signs of it."""

    def __init__(self, container: "av.container.InputContainer", stream: "av.VideoStream") -> None:
        self._container, self._stream = container, stream
        self._end = 0.0  # in seconds, of any stream: the sound may run longer
        self._count = 0
        self._damaged_at: int | None = None

    def __iter__(self) -> Iterator["av.VideoFrame"]:
        import av

        try:
            for packet in self._container.demux():
                stamp = packet.dts if packet.pts is None else packet.pts
                if stamp is not None and packet.time_base:
                    end = (stamp + (packet.duration or 0)) * packet.time_base
                    self._end = max(self._end, float(end))
                if packet.stream_index == self._stream.index and packet.size:
                    yield from self._decode(packet)
        except (av.error.InvalidDataError, av.error.EOFError):
            self._note_damage()
        except av.FFmpegError:  # the connection has gone, but the decoder still holds frames
            yield from self._decode(None)
            raise
        yield from self._decode(None)

    def _decode(self, packet: "av.Packet[Any] | None") -> list["av.VideoFrame"]:
        import av

        try:
            frames = self._stream.codec_context.decode(packet)
        except av.FFmpegError:
            self._note_damage()
            return []
        if (packet and packet.is_corrupt) or any(frame.is_corrupt for frame in frames):
            self._note_damage()
        for frame in frames:
            frame.time_base = self._stream.time_base
        self._count += len(frames)
        return frames

    def _note_damage(self) -> None:
        self._damaged_at = self._count if self._damaged_at is None else self._damaged_at

    def fault(self, rate: float) -> str:
        container, stream, count = self._container, self._stream, self._count
        stated = (container.duration or 0) / 1e6
        if container.format.name == "avi":  # FFmpeg shortens its length to what the file holds
            stated = max(stated, float(stream.frames * (stream.time_base or 0)))
        if stated - self._end > max(END_SLACK, END_SLACK_FRAMES / rate):
            return f"breaks off after {count} frames, at {self._end:.1f} of {stated:.1f} s"
        # These state no length, but come in packets of one size.
        size = max(0, container.size or 0)
        if container.format.name == "mpegts" and all(size % n for n in TRANSPORT_PACKETS):
            return f"breaks off after {count} frames"
        if self._damaged_at is not None:
            return f"is damaged or cut near frame {self._damaged_at}; {count} frames could be read"
        return ""
