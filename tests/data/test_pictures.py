import os
import struct
import warnings
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.datasets import BOXES, assert_boxes_on_objects, coco, picture, write, yolo
from yolo.core.pictures import BadPicture, read_square, read_upright
from yolo.errors import UserError

T = Image.Transpose
STORED_AS = {
    2: T.FLIP_LEFT_RIGHT,
    3: T.ROTATE_180,
    4: T.FLIP_TOP_BOTTOM,
    5: T.TRANSPOSE,
    6: T.ROTATE_90,
    7: T.TRANSVERSE,
    8: T.ROTATE_270,
}


def save_turned(image, path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    image.save(path, exif=exif, quality=95) if path.suffix == ".jpg" else image.save(
        path, exif=exif
    )


def with_first_image(root, name, **entry):
    """The test dataset, its first training image under another name and not yet written."""

    def edit(content, split):
        if split == "train":
            content["images"][0].update(file_name=name, **entry)

    (coco(root, edit) / "train/a.png").unlink()
    return root / "train" / name


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_labels_drawn_on_the_upright_picture(orientation, suffix, tmp_path, extracted):
    path = with_first_image(tmp_path, f"a{suffix}")
    save_turned(picture("a").transpose(STORED_AS[orientation]), path, orientation)
    assert_boxes_on_objects(extracted(tmp_path).train)


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_labels_drawn_on_the_stored_picture(orientation, suffix, tmp_path, extracted):
    path = with_first_image(tmp_path, f"a{suffix}")
    save_turned(picture("a"), path, orientation)
    result = extracted(tmp_path)
    assert_boxes_on_objects(result.train)
    assert result.summary.splits[0].repairs["labels_turned_with_their_image"] == 1
    upright = np.asarray(ImageOps.exif_transpose(Image.open(path)).resize((32, 64)), dtype=int)
    assert np.abs(np.asarray(Image.open(result.train.paths[0])) - upright).mean() < 6


def test_yolo_labels_are_on_the_upright_picture(tmp_path, extracted):
    save_turned(picture("a").transpose(T.ROTATE_90), yolo(tmp_path) / "images/train/a.png", 6)
    assert_boxes_on_objects(extracted(tmp_path).train)


@pytest.mark.parametrize(
    ("fix", "declared", "actual"),
    [("rescale", (160, 80), (320, 160)), ("keep", (640, 320), (160, 80))],
)
def test_a_wrong_declared_size_is_never_guessed(fix, declared, actual, tmp_path, extracted):
    path = with_first_image(tmp_path, "a.png", width=declared[0], height=declared[1])
    picture("a").resize(actual).save(path)
    with pytest.raises(UserError, match=f"declared as {declared[0]} x .* file is {actual[0]} x"):
        extracted(tmp_path)
    result = extracted(tmp_path, wrong_size=fix)
    assert_boxes_on_objects(result.train)
    assert result.summary.splits[0].repairs.total() == 1


def test_a_picture_turned_without_exif_is_not_rescaled(tmp_path, extracted):
    picture("a").transpose(T.ROTATE_90).save(with_first_image(tmp_path, "a.png"))
    with pytest.raises(UserError, match="no EXIF tag"):
        extracted(tmp_path, wrong_size="rescale")


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        ("RGBA", "a.png"),
        ("P", "a.png"),
        ("CMYK", "a.jpg"),
        ("CMYK", "a.tiff"),
        ("RGB", "a.webp"),
        ("RGB", "a.bmp"),
        ("RGB", "a.JPG"),
        ("RGB", "a é 猫 #1%.png"),
    ],
)
def test_every_kind_of_file_gives_the_right_picture(mode, name, tmp_path, extracted, clean):
    image = picture("a").quantize() if mode == "P" else picture("a").convert(mode)
    image.save(with_first_image(tmp_path / "données", name))
    got, wanted = (Image.open(r.train.paths[0]) for r in (extracted(tmp_path), clean))
    assert np.abs(np.asarray(got, dtype=int) - np.asarray(wanted)).mean() < 4


@pytest.mark.parametrize(
    ("pixels", "suffix"),
    [
        (np.full((8, 8), 100, np.uint8), "jpg"),
        (np.full((8, 8, 2), (100, 255), np.uint8), "png"),
        (np.full((8, 8), 100 * 257, np.uint16), "png"),
        (np.full((8, 8), 100 * 257, np.uint16), "tif"),
        (np.full((8, 8), 100 / 255, np.float32), "tif"),
    ],
)
def test_gray_of_any_depth_keeps_its_level(pixels, suffix, tmp_path):
    path = write(tmp_path / f"gray.{suffix}", Image.fromarray(pixels))
    np.testing.assert_array_equal(read_square(path, 4)[0], np.full((4, 4, 3), 100))


def test_transparent_pixels_are_white(tmp_path):
    path = write(tmp_path / "clear.png", Image.new("RGBA", (8, 8), (9, 200, 9, 0)))
    assert (read_square(path, 4)[0] == 255).all()


def test_a_large_jpeg_keeps_its_boxes(tmp_path, extracted):
    def edit(content, split):
        if split == "train":
            content["images"][0].update(file_name="a.jpg", width=4000, height=2000)
            for row in content["annotations"][: len(BOXES)]:
                row["bbox"] = [25 * value for value in row["bbox"]]

    picture("a").resize((4000, 2000)).save(coco(tmp_path, edit) / "train/a.jpg")
    assert_boxes_on_objects(extracted(tmp_path).train)


def test_bad_images_come_in_one_error_or_are_skipped_and_counted(tmp_path, extracted):
    coco(tmp_path, splits={"train": list("abcd"), "val": list("ef")})
    (tmp_path / "train/a.png").unlink()
    write(tmp_path / "train/b.png", b"")
    picture("e").save(tmp_path / "val/e.png", "JPEG")
    for cut in (tmp_path / "train/c.png", tmp_path / "val/e.png"):
        os.truncate(cut, cut.stat().st_size * 3 // 4)
    with pytest.raises(
        UserError, match=r"(?s)4 images.*a.png: missing.*b.png: empty.*c.png.*e.png"
    ):
        extracted(tmp_path)
    result = extracted(tmp_path, skip_bad_images=True)
    assert result.train.source_names + result.val.source_names == ["train/d.png", "val/f.png"]
    assert [split.repairs["bad_images_skipped"] for split in result.summary.splits] == [3, 1]
    assert str(tmp_path) not in result.summary.to_json()


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    png = bytearray(write(tmp_path / "big.png", picture("a")).read_bytes())
    png[16:24] = struct.pack(">II", 20_000, 20_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    with pytest.raises(BadPicture, match="20000 x 20000 is over 250 megapixels"):
        read_square(write(tmp_path / "big.png", bytes(png)), 64)


@pytest.mark.parametrize("upright", [False, True])
def test_thin_objects_survive_when_one_side_shrinks_and_the_other_grows(upright):
    pixels, columns = np.zeros((255, 4000, 3), np.uint8), np.arange(20, 3980, 97)
    pixels[:, columns] = 255
    square = read_square(pixels.swapaxes(0, 1) if upright else pixels, 256)[0]
    line = square[:, 100, 0] if upright else square[100, :, 0]
    for centre in (columns * 256 / 4000).astype(int):
        assert line[centre - 1 : centre + 2].sum() == pytest.approx(255 * 256 / 4000, abs=1)


def deep_scene(low, high, dtype):
    """The test picture's levels, from `low` to `high`."""
    gray = np.asarray(picture("a").convert("L"), dtype=float)
    levels = (gray - gray.min()) / np.ptp(gray)
    return (low + levels * (high - low)).astype(dtype), levels * 255


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (0, 1023, np.uint16),
        (0, 16383, np.uint16),
        (29300, 30100, np.uint16),
        (-1000, 3000, np.int32),
        (18.5, 36.5, np.float32),
        (0, 4095, np.float32),
    ],
)
def test_a_narrow_range_is_stretched_in_files_arrays_and_images(low, high, dtype, tmp_path):
    pixels, wanted = deep_scene(low, high, dtype)
    pixels[0, 5], wanted[0, 5] = 65535, 255  # a hot pixel
    path = write(tmp_path / "a.tif", Image.fromarray(pixels))
    for source in (path, pixels, Image.fromarray(pixels), np.dstack([pixels] * 3)):
        np.testing.assert_allclose(read_upright(source), np.dstack([wanted] * 3), atol=1)


@pytest.mark.parametrize("factor", [np.uint16(257), np.float32(1), np.float64(1 / 255)])
def test_a_wide_range_keeps_its_levels(factor):
    pixels = np.asarray(picture("a")) // 2 + 20
    np.testing.assert_array_equal(read_upright(pixels * factor), pixels)


def test_values_that_are_no_numbers_are_black():
    pixels, wanted = deep_scene(20, 30, np.float32)
    pixels[:9, :9], wanted[:9, :9] = np.nan, 0
    np.testing.assert_allclose(read_upright(pixels)[..., 0], wanted, atol=1)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("alpha", [False, True])
def test_twelve_bits_of_colour_are_not_cut_to_four(suffix, alpha, tmp_path):
    pixels, path = np.asarray(picture("a")), tmp_path / f"a{suffix}"
    layers = [pixels[..., ::-1] * np.uint16(16), np.full(pixels.shape[:2], 65535, np.uint16)]
    cv2.imwrite(str(path), np.dstack(layers[: 1 + alpha]))
    with Image.open(path) as image:
        for source in (path, image):
            np.testing.assert_array_equal(read_upright(source), pixels)
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(BadPicture), warnings.catch_warnings(action="ignore"):
        read_upright(path)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 2}])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixels(options, tmp_path):
    path = tmp_path / "a.jpg"
    picture("a").save(path, **options)
    content, whole = path.read_bytes(), read_upright(path)
    for missing in (1, 2):
        np.testing.assert_array_equal(read_upright(write(path, content[:-missing])), whole)
    for missing in (6, 40, len(content) // 3):
        with pytest.raises(BadPicture, match="truncated"):
            read_upright(write(path, content[:-missing]))
