"""A 1080p H.264 video to a JSON file, with and without drawing, by a whole process."""

from functools import partial
from pathlib import Path

import av

from benchmarks.turns import exported_peer, onnx_files, parser_for, predict, print_medians
from yolo.core.pictures import read_resized

PEER, SHAPE = "yolo26n", [160, 256]  # what a frame fills of a square of 256
WIDTH, HEIGHT, RATE, SCENES = 1920, 1080, 30, 20


def write_video(path: Path, pictures: list[Path]) -> None:
    """A second's pan across each photograph."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "veryfast"})
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        for picture in pictures[:SCENES]:
            pixels, _ = read_resized(picture, lambda _: (WIDTH + 4 * RATE, HEIGHT))
            for left in range(0, 4 * RATE, 4):
                frame = av.VideoFrame.from_ndarray(pixels[:, left : left + WIDTH], "rgb24")
                container.mux(stream.encode(frame))
        container.mux(stream.encode())


def main() -> None:
    options = parser_for(__doc__, rounds=1).parse_args()
    work = options.work.absolute() / "video"
    peer = exported_peer(options.peer_python, work, [PEER], SHAPE)
    if not (video := work / "clip.mp4").exists():
        write_video(video, sorted(options.pictures.glob("*.jpg")))
    models = onnx_files(options.models)
    for title, flags in {"the video": [], "the video, drawn": ["--draw"]}.items():
        jobs = {name: partial(predict, work, path, video, *flags) for name, path in models.items()}
        shared = {"folder": video, "imgsz": SHAPE, "save": bool(flags), "project": work / "drawn"}
        for form, batch in {"onnx": 1, "pt": 16}.items():
            job = partial(peer.job, "detect", work, model=f"{PEER}.{form}", batch=batch, **shared)
            jobs[f"{PEER}.{form}"] = job
        print_medians(title, jobs, options.rounds)


if __name__ == "__main__":
    main()
