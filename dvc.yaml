# DVC does not follow imports, so each stage lists the code that it runs.
# tests/pipeline/test_declarations.py checks these lists against what is really imported and read,
# and names the few files that cannot change a result.
stages:
  extract:
    cmd: python -m stages.extract
    params: [data]
    deps:
      - ${data.source}
      - requirements.txt
      - stages/extract.py
      - yolo/config/data.py
      - yolo/config/fields.py
      - yolo/config/schema.py
      - yolo/config/settings.py
      - yolo/core/boxes.py
      - yolo/core/manifest.py
      - yolo/core/pictures.py
      - yolo/core/scaling.py
      - yolo/data
      - yolo/errors.py
      - yolo/utils/parallel.py
      - yolo/utils/text.py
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
      - yolo/app/torch_settings.py
      - yolo/config/fields.py
      - yolo/config/model.py
      - yolo/config/networks
      - yolo/config/schema.py
      - yolo/config/settings.py
      - yolo/config/train.py
      - yolo/core
      - yolo/errors.py
      - yolo/models
      - yolo/training
      - yolo/utils/parallel.py
      - yolo/utils/tables.py
      - yolo/utils/text.py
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
      - yolo/app/torch_settings.py
      - yolo/config/detect.py
      - yolo/config/fields.py
      - yolo/config/model.py
      - yolo/config/networks
      - yolo/config/schema.py
      - yolo/config/settings.py
      - yolo/core
      - yolo/errors.py
      - yolo/inference
      - yolo/models
      - yolo/utils/fonts.py
      - yolo/utils/parallel.py
      - yolo/utils/text.py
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
      - yolo/config/detect.py
      - yolo/config/evaluate.py
      - yolo/config/fields.py
      - yolo/config/schema.py
      - yolo/core/boxes.py
      - yolo/core/iou.py
      - yolo/core/manifest.py
      - yolo/core/scaling.py
      - yolo/errors.py
      - yolo/evaluation/average_precision.py
      - yolo/evaluation/bootstrap.py
      - yolo/evaluation/evaluate.py
      - yolo/evaluation/matching.py
      - yolo/evaluation/rates.py
      - yolo/evaluation/results.py
      - yolo/evaluation/summary.py
      - yolo/evaluation/tables.py
      - yolo/evaluation/validation_curve.py
      - yolo/utils/tables.py
      - yolo/utils/text.py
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
      - yolo/config/data.py
      - yolo/config/detect.py
      - yolo/config/evaluate.py
      - yolo/config/fields.py
      - yolo/config/model.py
      - yolo/config/networks
      - yolo/config/plot.py
      - yolo/config/schema.py
      - yolo/config/train.py
      - yolo/core/anchors.py
      - yolo/core/boxes.py
      - yolo/core/iou.py
      - yolo/core/manifest.py
      - yolo/core/pictures.py
      - yolo/core/placement.py
      - yolo/core/scaling.py
      - yolo/core/spec.py
      - yolo/data/areas.py
      - yolo/errors.py
      - yolo/evaluation/average_precision.py
      - yolo/evaluation/matching.py
      - yolo/evaluation/mistakes.py
      - yolo/evaluation/rates.py
      - yolo/evaluation/results.py
      - yolo/evaluation/summary.py
      - yolo/report
      - yolo/utils/fonts.py
      - yolo/utils/parallel.py
      - yolo/utils/tables.py
      - yolo/utils/text.py
    outs:
      - reports/figures
      - reports/index.html

  trace:
    cmd: python -m stages.trace
    params: [detect]
    deps:
      - models/model.safetensors
      - requirements.txt
      - stages/trace.py
      - yolo/config/detect.py
      - yolo/config/fields.py
      - yolo/config/model.py
      - yolo/config/networks
      - yolo/config/schema.py
      - yolo/config/settings.py
      - yolo/core/anchors.py
      - yolo/core/boxes.py
      - yolo/core/iou.py
      - yolo/core/placement.py
      - yolo/core/reach.py
      - yolo/core/scaling.py
      - yolo/core/spec.py
      - yolo/errors.py
      - yolo/export/onnx.py
      - yolo/export/opencv.py
      - yolo/inference/postprocess.py
      - yolo/inference/torch_engine.py
      - yolo/models
      - yolo/utils/parallel.py
      - yolo/utils/text.py
    outs:
      - models/traced.onnx

  export:
    cmd: python -m stages.export
    params: [evaluate]
    deps:
      - models/traced.onnx
      - requirements.txt
      - stages/export.py
      - yolo/config/detect.py
      - yolo/config/evaluate.py
      - yolo/config/fields.py
      - yolo/config/schema.py
      - yolo/errors.py
      - yolo/export/threshold.py
      - yolo/utils/text.py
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
