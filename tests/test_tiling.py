"""Scales, tiles and the choice of scale, around a stand-in network that finds white squares."""

from itertools import pairwise
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image

from yolo import Detector
from yolo.config.detect import DetectParams
from yolo.config.networks.yolo import YoloParams
from yolo.core.anchors import Grid
from yolo.core.pictures import resized
from yolo.core.placement import Placement
from yolo.core.scaling import Scaling
from yolo.core.spec import new_spec
from yolo.core.tiling import spans
from yolo.errors import UserError
from yolo.training.augment import lay_out, render

SIDE = 24  # of the squares that the network knows
SCENES = Scaling(image_size=256, smallest_scene=128, largest_scene=128)


def spec_of(scaling=SCENES, **changes):
    fields = {"scaling": scaling, "window": (64, 64), "keeps_shape": True} | changes
    return new_spec(
        classes=["square"],
        image_size=256,
        preprocessing={"mean": [0, 0, 0], "std": [1, 1, 1]},
        params=YoloParams(),
        grids=[Grid(cell=32, anchors=[(SIDE, SIDE)])],
        **fields,
    )


def detector(scale="auto", **changes):
    """It is surest of a square of SIDE, places it up to a pixel off, and also reports parts."""
    generator, inputs = np.random.default_rng(0), []

    def run(pixels, *_):
        inputs.append(pixels.shape[:3])
        rows = []
        for index, image in enumerate(pixels):
            boxes = cv2.connectedComponentsWithStats((image[..., 0] > 190).astype(np.uint8))[2][1:]
            for x, y, width, height, _ in boxes:
                score = 0.9 * np.exp(-2 * abs(np.log(max(width, height) / SIDE)))
                box = np.array([x, y, x + width, y + height]) + generator.uniform(-1, 1, 4)
                rows.append([index, *box, score, 1, 0])
        table = np.array(rows).reshape(-1, 8)
        return table[np.lexsort((-table[:, 5], table[:, 0]))]

    engine = SimpleNamespace(spec=spec_of(**changes), params=DetectParams(), run=run)
    engine.threshold, engine.batch_pixels = None, 16 * 256**2
    found = Detector(engine, 0.25, 2, scale)
    found.inputs = inputs
    return found


def scene(width, height, side, seed=0):
    """Squares at random places, one in each cell of a grid, so that none touch."""
    generator, pixels = np.random.default_rng(seed), np.zeros((height, width, 3), np.uint8)
    cells = np.mgrid[: width // (3 * side), : height // (3 * side)].reshape(2, -1).T
    corners = cells * 3 * side + generator.integers(0, 2 * side - 2, cells.shape)
    for x, y in corners:
        pixels[y : y + side, x : x + side] = 255
    return pixels, np.hstack([corners, corners + side])


def assert_each_found_once(found, boxes, tolerance):
    distances = np.abs(found.boxes[:, None] - boxes).max(axis=2)
    assert len(found) == len(boxes) and distances.min(axis=0).max() <= tolerance


@pytest.mark.parametrize(
    ("scaling", "size", "expected"),
    [
        (Scaling(image_size=256), (4000, 3000), [0.064]),
        (Scaling(image_size=256), (64, 128), [2]),
        (Scaling(image_size=256, min_scale=0.5), (4000, 3000), [0.5]),
        (SCENES, (160, 90), [1.6]),
        (SCENES, (1024, 90), [0.25, 2]),
        (SCENES, (32, 20), [2, 8]),
    ],
)
def test_a_picture_gets_its_scales(scaling, size, expected):
    assert scaling.scales(size) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(10))
def test_a_placement_moves_boxes_with_their_pixels_and_back(seed):
    generator = np.random.default_rng(seed)
    pixels, box = np.zeros((90, 70, 3), np.uint8), np.array([[20.0, 30, 50, 45]])
    pixels[30:45, 20:50] = 255
    scale = generator.uniform(0.6, 2, 2) * generator.choice([-1, 1], 2)
    placement = Placement(scale[None], generator.uniform(40, 50, (1, 2)) - scale * (35, 37))
    views = lay_out(1, (100, 80), 0, generator)
    (image,) = render(views, placement, np.array([[70, 90]]), [pixels], (100, 80))
    rows, columns = np.nonzero(image[..., 0] > 127)
    seen = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    np.testing.assert_allclose(placement.move(box)[0], seen, atol=0.6)
    np.testing.assert_allclose(placement.inverse().move(placement.move(box)), box)


@pytest.mark.parametrize("half_scale", [False, True])
def test_tiles_cover_any_length_on_one_grid_and_their_cores_meet(half_scale):
    spec = spec_of(half_scale=half_scale)
    for length in range(1, 1500, 7):
        tiles = list(spans(length, spec))
        assert tiles[0].start == 0 and tiles[-1].start + tiles[-1].length == length
        assert all(t.start % spec.stride == 0 and t.length <= spec.tile_side for t in tiles)
        assert [tile.core[1] for tile in tiles[:-1]] == [tile.core[0] for tile in tiles[1:]]
        overlap = 128 if half_scale else 64
        assert all(a.start + a.length - b.start == overlap for a, b in pairwise(tiles))


@pytest.mark.parametrize("seed", range(5))
def test_a_larger_scene_keeps_the_trained_scale_and_seams_lose_and_double_nothing(seed):
    pixels, boxes = scene(1100 + 37 * seed, 700, SIDE // 2, seed)
    found = (tiled := detector())(pixels)
    assert found.scale == 2 and (np.diff(found.scores) <= 0).all()
    assert_each_found_once(found, boxes, tolerance=1)
    assert len(tiled.inputs) > 30
    assert max(map(np.prod, tiled.inputs)) <= tiled.engine.spec.tile_side**2


def test_the_same_scene_in_more_detail_is_shrunk():
    pixels, boxes = scene(1024, 768, 4 * SIDE)
    found = (fitted := detector())(pixels)
    assert found.scale == 0.25 and len(fitted.inputs) == 2
    assert_each_found_once(found, boxes, tolerance=6)


@pytest.mark.parametrize(("side", "scale"), [(SIDE // 2, 2), (SIDE // 4, 4)])
def test_a_smaller_picture_is_a_part_of_the_scene_or_all_of_it(side, scale):
    pixels, boxes = scene(64, 48, side)
    found = detector()(pixels)
    assert found.scale == scale
    assert_each_found_once(found, boxes, tolerance=1)


@pytest.mark.parametrize(
    ("size", "side"), [((64, 48), 12), ((128, 96), 12), ((512, 300), 12), ((512, 300), 48)]
)
def test_an_extracted_picture_is_seen_as_its_original_is(size, side, tmp_path):
    pixels, _ = scene(*size, side)
    Image.fromarray(resized(pixels, SCENES.extracted_size(size))).save(
        copy := tmp_path / "copy.png"
    )
    of_original, of_copy = detector(), detector()
    of_copy.source_sizes = {copy: size}
    expected, found = of_original(pixels), of_copy(copy)
    assert of_copy.inputs == of_original.inputs
    assert_each_found_once(expected, found.boxes * size[0] / found.size[0], tolerance=1)


def test_a_model_of_large_objects_always_shrinks_and_the_scale_can_be_given():
    pixels, boxes = scene(1024, 768, SIDE // 2)
    framed = {"scaling": Scaling(image_size=256)}
    assert len(detector(**framed)(pixels)) == len(detector("fit")(pixels)) == 0
    assert_each_found_once(detector(2, **framed)(pixels), boxes, tolerance=1)
    with pytest.raises(UserError, match="scale: this model stretches every picture to 64 x 64"):
        detector(2, keeps_shape=False)


def test_pictures_of_mixed_sizes_keep_their_order_and_shape(tmp_path):
    sizes = [(128, 72), (72, 128), (900, 300), (128, 72), (128, 108)]
    scenes = [scene(*size, SIDE // 2, seed) for seed, size in enumerate(sizes)]
    for index, (pixels, _) in enumerate(scenes):
        Image.fromarray(pixels).save(tmp_path / f"{index}.png")
    for pictures in (sorted(tmp_path.iterdir()), [pixels for pixels, _ in scenes]):
        results = (mixed := detector())(pictures)
        assert [found.size for found in results] == sizes and (1, 256, 144) in mixed.inputs
        for found, (_, boxes) in zip(results, scenes, strict=True):
            assert_each_found_once(found, boxes, tolerance=1)


def test_large_pictures_are_read_one_at_a_time():
    taken = []

    def pictures():
        for index in range(5):
            taken.append(index)
            yield np.zeros((600, 600, 3), np.uint8)

    next(detector().stream(pictures()))
    assert taken == [0]


def test_the_limit_on_detections_follows_what_a_tile_shows():
    assert spec_of(max_objects=200).max_detections == 600
    assert spec_of(max_objects=200, window=(256, 256)).max_detections == 8 * 600
    huge = Scaling(image_size=256, min_scale=1, smallest_scene=20_000, largest_scene=20_000)
    assert spec_of(huge, max_objects=50_000).max_detections == 3000
