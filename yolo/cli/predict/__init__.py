"""From files of images and video to files of detections: what `yolo-dvc predict` does."""
