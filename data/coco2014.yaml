# COCO 2014 (cocodataset.org; see its terms of use). Only the selected images are downloaded.
# The addresses are those of COCO's own bucket: images.cocodataset.org has no valid certificate.
# For a local copy, put paths in their place; docs/datasets.md has an example.
kind: coco
splits:
  train:
    annotations: https://s3.amazonaws.com/images.cocodataset.org/annotations/annotations_trainval2014.zip
    member: annotations/instances_train2014.json
    sha256: 031296bbc80c45a1d1f76bf9a90ead27e94e99ec629208449507a4917a3bf009
    images: https://s3.amazonaws.com/images.cocodataset.org/train2014
  val:
    annotations: https://s3.amazonaws.com/images.cocodataset.org/annotations/annotations_trainval2014.zip
    member: annotations/instances_val2014.json
    sha256: 031296bbc80c45a1d1f76bf9a90ead27e94e99ec629208449507a4917a3bf009
    images: https://s3.amazonaws.com/images.cocodataset.org/val2014
