"""A JPEG of 100 megapixels to a JSON file, in tiles at its own scale. The peer runs under SAHI."""

from functools import partial
from itertools import cycle
from pathlib import Path

from PIL import Image

from benchmarks.turns import exported_peer, onnx_files, parser_for, predict, print_medians

PEER, SLICE, SIDE = "yolo26n", 640, 10_000


def write_mosaic(path: Path, pictures: list[Path]) -> None:
    mosaic, supply = Image.new("RGB", (SIDE, SIDE)), cycle(pictures)
    width, height = Image.open(pictures[0]).size
    for top in range(0, SIDE, height):
        for left in range(0, SIDE, width):
            mosaic.paste(Image.open(next(supply)), (left, top))
    mosaic.save(path, quality=90)


def main() -> None:
    options = parser_for(__doc__, rounds=1).parse_args()
    work = options.work.absolute() / "large"
    peer = exported_peer(options.peer_python, work, [PEER], SLICE)
    if not (picture := work / "mosaic.jpg").exists():
        write_mosaic(picture, sorted(options.pictures.glob("*.jpg")))
    models = onnx_files(options.models).items()
    jobs = {name: partial(predict, work, path, picture, "--scale", "1") for name, path in models}
    for model in (f"{PEER}.onnx", f"{PEER}.pt"):
        jobs[model] = partial(peer.job, "slice", work, model=model, picture=picture, side=SLICE)
    print_medians("the picture", jobs, options.rounds)


if __name__ == "__main__":
    main()
