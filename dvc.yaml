# DVC does not follow imports, so each stage lists the code that it runs.
# tests/pipeline/test_declarations.py checks these lists against what is really imported and read.
stages:
  extract:
    cmd: python -m stages.extract
    params: [data]
    deps:
      - ${data.source}
      - requirements.txt
      - stages/extract.py
      - stages/inputs.py
      - stages/project.py
      - yolo/__init__.py
      - yolo/data
      - yolo/boxes.py
      - yolo/errors.py
      - yolo/parallel.py
      - yolo/params.py
      - yolo/schema.py
      - yolo/settings.py
      - yolo/text.py
    outs:
      - data/extracted/train
      - data/extracted/val
      - data/extracted/monitor
      - data/extracted/instances_monitor.json
      - data/extracted/areas.json
    metrics:
      - metrics/data.json: {cache: false}

  train:
    cmd: python -m stages.train
    params: [model, train]
    deps:
      - data/extracted/train
      - data/extracted/monitor
      - ${model.files}
      - requirements.txt
      - stages/train.py
      - stages/inputs.py
      - stages/project.py
      - yolo/__init__.py
      - yolo/models
      - yolo/training
      - yolo/data/manifest.py
      - yolo/data/pictures.py
      - yolo/anchors.py
      - yolo/boxes.py
      - yolo/device.py
      - yolo/errors.py
      - yolo/parallel.py
      - yolo/params.py
      - yolo/schema.py
      - yolo/settings.py
      - yolo/tables.py
      - yolo/text.py
    outs:
      - models/model.safetensors
      - reports/snapshots.json
    plots:
      - metrics/loss.csv: {cache: false, x: epoch, y: total, title: Training loss}

  detect:
    cmd: python -m stages.detect
    params: [detect]
    deps:
      - data/extracted/val
      - models/model.safetensors
      - requirements.txt
      - stages/detect.py
      - stages/project.py
      - yolo/__init__.py
      - yolo/inference
      - yolo/models
      - yolo/data/manifest.py
      - yolo/data/pictures.py
      - yolo/anchors.py
      - yolo/boxes.py
      - yolo/device.py
      - yolo/errors.py
      - yolo/parallel.py
      - yolo/params.py
      - yolo/schema.py
      - yolo/settings.py
      - yolo/text.py
    outs:
      - reports/detections.json

  evaluate:
    cmd: python -m stages.evaluate
    params: [evaluate]
    deps:
      - data/extracted/val/instances_val.json
      - data/extracted/instances_monitor.json
      - reports/detections.json
      - reports/snapshots.json
      - requirements.txt
      - stages/evaluate.py
      - stages/project.py
      - yolo/__init__.py
      - yolo/evaluation
      - yolo/data/manifest.py
      - yolo/boxes.py
      - yolo/errors.py
      - yolo/params.py
      - yolo/schema.py
      - yolo/tables.py
      - yolo/text.py
    outs:
      - reports/evaluation.json
    metrics:
      - metrics/detection.json: {cache: false}
    plots:
      - metrics/classes.csv:
          {cache: false, template: bar_horizontal, x: map, y: class, title: AP by class}
      - metrics/confusion.csv: {cache: false, template: confusion_counts, x: detected, y: "true"}
      - metrics/precision_recall.csv:
          {cache: false, template: curves_by_class, x: recall, y: precision}
      - metrics/thresholds.csv:
          {cache: false, template: rates_by_threshold, x: threshold, y: detection_rate, title: Threshold sweep}
      - metrics/validation.csv: {cache: false, x: epoch, y: map, title: Validation map during training}

  plot:
    cmd: python -m stages.plot
    params:
      - params.yaml: # all of them, since the page shows them
    deps:
      - data/extracted/train
      - data/extracted/val
      - data/extracted/areas.json
      - metrics/data.json
      - metrics/loss.csv
      - metrics/validation.csv
      - models/model.safetensors
      - reports/detections.json
      - reports/evaluation.json
      - requirements.txt
      - stages/plot.py
      - stages/project.py
      - yolo/__init__.py
      - yolo/evaluation
      - yolo/figures
      - yolo/data/areas.py
      - yolo/data/manifest.py
      - yolo/models/spec.py
      - yolo/anchors.py
      - yolo/boxes.py
      - yolo/errors.py
      - yolo/parallel.py
      - yolo/params.py
      - yolo/schema.py
      - yolo/tables.py
      - yolo/text.py
    outs:
      - reports/figures
      - reports/index.html

  export:
    cmd: python -m stages.export
    params: [detect]
    deps:
      - models/model.safetensors
      - requirements.txt
      - stages/export.py
      - stages/project.py
      - yolo/__init__.py
      - yolo/inference
      - yolo/models
      - yolo/anchors.py
      - yolo/boxes.py
      - yolo/device.py
      - yolo/errors.py
      - yolo/parallel.py
      - yolo/params.py
      - yolo/schema.py
      - yolo/settings.py
      - yolo/text.py
    outs:
      - models/model.onnx

artifacts:
  detector:
    path: models/model.onnx
    type: model
    desc: The detector with its pre- and post-processing, for ONNX Runtime
  detector-weights:
    path: models/model.safetensors
    type: model
    desc: The detector's weights, for torch and for training further
