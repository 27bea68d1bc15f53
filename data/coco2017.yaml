# COCO 2017 (cocodataset.org; see its terms of use). Only the selected images are downloaded.
# The addresses are those of COCO's own bucket: images.cocodataset.org has no valid certificate.
# For a local copy, put paths in their place; docs/datasets.md has an example.
kind: coco
splits:
  train:
    annotations: https://s3.amazonaws.com/images.cocodataset.org/annotations/annotations_trainval2017.zip
    member: annotations/instances_train2017.json
    sha256: 113a836d90195ee1f884e704da6304dfaaecff1f023f49b6ca93c4aaae470268
    images: https://s3.amazonaws.com/images.cocodataset.org/train2017
  val:
    annotations: https://s3.amazonaws.com/images.cocodataset.org/annotations/annotations_trainval2017.zip
    member: annotations/instances_val2017.json
    sha256: 113a836d90195ee1f884e704da6304dfaaecff1f023f49b6ca93c4aaae470268
    images: https://s3.amazonaws.com/images.cocodataset.org/val2017
