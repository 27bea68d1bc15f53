# docs/params.md explains each key.
data:
  # A dataset folder, or a source file such as data/coco2017.yaml.
  # `yolo-dvc add PATH` copies a folder into the project, where DVC versions it.
  source: data/sample.yaml
  classes: [cat, bus, pizza] # [] is every annotated class
  merge: {} # joins or renames the dataset's classes, such as {bird: [penguin, puffin]}
  min_area: 40000 # pixels in the original image; smaller objects are ignored, and 0 keeps all
  backgrounds: 3 # at most this many pictures without an object for each picture with one
  val_split: val
  image_size: 256 # the long side of the extracted pictures
  min_scale: 0 # but none is shrunk to less than this share of its size
  keep_empty: false
  skip_bad_images: false
  wrong_size: error
  crowds_are_objects: false
  val_fraction: 0.2
  split_seed: 0

model:
  name: yolo # yolo, skipnet or darknet
  grid_size: 32 # a cell's side in pixels, 8 to 64, or a list such as [8, 16, 32]
  anchors: [5, 3, 1, 1/3, 1/5] # ratios, [width, height] pairs, or auto
  backbone: mobilenetv4_conv_small.e2400_r224_in1k
  files: weights
  pretrained: true # true, false, or backbone weights or an earlier model in model.files
  cfg: "" # these three name a darknet model's files in model.files
  weights: ""
  names: ""

# `auto` suits model.name and train.optimizer. The comments give its value for yolo with muon.
train:
  epochs: auto # by the numbers of objects and classes
  length: 1 # a factor on `auto` epochs
  crop_size: 0 # the side of the crops to train on; 0 is whole pictures
  batch_size: auto # 16
  learning_rate: auto # 0.002
  seed: 0
  optimizer: auto # muon; or adamw, adam, sgd
  weight_decay: auto # 0.2
  schedule: auto # cosine
  backbone_rate: 0.05
  frozen_stride: 8
  start_scale: 0.625
  ema: auto # 0.99
  augment:
    flip: auto # 0.5
    flip_vertical: 0.0
    scale: auto # 0.2
    shift: auto # 0.15
    color: auto # 0.3
    mosaic: 0.0

detect:
  nms_iou: 0.4
  box_voting: true
  max_detections: auto # for each picture: 300, or more where the training pictures are crowded
  mirror: false
  clip: true

evaluate:
  threshold: 0.25 # or by class, as {cat: 0.3, bus: 0.5}

plot:
  examples: 3
