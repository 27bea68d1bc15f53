import pytest

from tests.datasets import coco, voc, write, yolo

OBJECTS = ["a", "b", "c"]


def with_backgrounds(root, count):
    """Three training pictures with a cat and a dog, and `count` with only a dog."""

    def edit(content, split):
        if split == "train":
            content["annotations"] = [
                one
                for one in content["annotations"]
                if one["image_id"] <= 3 or one["category_id"] == 2
            ]

    names = [f"empty{number}" for number in range(count)]
    return coco(root, edit, {"train": OBJECTS + names, "val": ["d"], "test": ["t"]})


def backgrounds(manifest):
    pairs = zip(manifest.source_names, manifest.object_counts, strict=True)
    return {name for name, objects in pairs if not objects}


@pytest.mark.parametrize(("bound", "kept"), [(0, 0), (0.5, 1), (2, 6), (1e308, 20)])
def test_the_bound_is_for_each_picture_with_an_object(bound, kept, tmp_path, extracted):
    result = extracted(with_backgrounds(tmp_path, 20), classes=["cat"], backgrounds=bound)
    counts = result.summary.splits[0]
    assert len(backgrounds(result.train)) == counts.backgrounds == kept
    assert (counts.images_kept, counts.backgrounds_left_out) == (3 + kept, 20 - kept)


def test_the_choice_is_seeded_and_new_pictures_do_not_reshuffle_it(tmp_path, extracted):
    def chosen(count, **params):
        source = with_backgrounds(tmp_path / str(count), count)
        return backgrounds(extracted(source, classes=["cat"], **params).train)

    first, later = chosen(30), chosen(36)
    assert chosen(30) == first != chosen(30, split_seed=1)
    assert later - first <= {f"train/empty{number}.png" for number in range(30, 36)}
    assert chosen(30, backgrounds=1) < first


def test_an_empty_label_is_a_background_and_a_missing_one_is_not(tmp_path, extracted):
    write(yolo(tmp_path / "yolo") / "labels/train/a.txt", "")
    (tmp_path / "yolo/labels/train/b.txt").unlink()
    write(voc(tmp_path / "voc") / "Annotations/a.xml", "<annotation></annotation>")
    (tmp_path / "voc/Annotations/b.xml").unlink()
    for source in (tmp_path / "yolo", tmp_path / "voc"):
        result = extracted(source)
        assert [name[-5:] for name in backgrounds(result.train)] == ["a.png"]
        assert result.summary.splits[0].images_unlabelled == 1
        assert "1 have no label file" in str(result.summary)
        assert len(backgrounds(extracted(source, keep_empty=True, backgrounds=0).train)) == 2


def test_an_object_under_the_cutoff_is_an_ignore_region(tmp_path, extracted):
    def edit(content, split):
        content["annotations"][0]["area"] = 5
        content["annotations"][2]["bbox"] = [10, 10, 0, 0]

    result = extracted(
        coco(tmp_path, edit, {"train": list("abc"), "val": list("def")}),
        classes=["cat"],
        min_area=100,
    )
    # The second has a cat whose box was lost, so it is no background.
    assert result.train.source_names == ["train/a.png", "train/c.png"]
    assert result.train.truth.crowds.tolist() == [True, False]
    cat = result.summary.splits[0].classes[0]
    assert (cat.kept, cat.under_cutoff, cat.crowds) == (1, 1, 0)


def test_the_monitored_images_are_vals_whichever_split_is_scored(tmp_path, extracted):
    source = with_backgrounds(tmp_path, 1)
    usual, final = extracted(source), extracted(source, val_split="test")
    assert usual.monitor.source_names == final.monitor.source_names == ["val/d.png"]
    assert usual.files("monitor") == final.files("monitor")
