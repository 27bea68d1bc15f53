"""Small videos, written as cameras and editors write them."""

from fractions import Fraction

import av
import numpy as np

RATE = 25


def moving(picture, count):
    return [np.roll(picture, number, axis=1) for number in range(count)]


def write_video(path, frames, codec="mpeg4", sound=0, skipped=0, display=None):
    """`sound` is in seconds. An edit list hides the first `skipped` frames, as after a trim."""
    options = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, RATE, {"g": "10", "qmin": "2", "qmax": "2"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        if display:
            stream.set_display_matrix(display)
        audio = container.add_stream("aac", 8000, layout="mono") if sound else None
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts, frame.time_base = number - skipped, Fraction(1, RATE)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if audio:
            silence = np.zeros((1, 8000 * sound), np.float32)
            samples = av.AudioFrame.from_ndarray(silence, "fltp", "mono")
            samples.sample_rate, samples.pts = 8000, 0
            container.mux(audio.encode(samples) + audio.encode())
    return path


def decoded(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
