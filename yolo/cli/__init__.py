"""The `yolo-dvc` command: the one part of the package that knows how a project is laid out."""
