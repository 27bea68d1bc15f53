"""The `yolo-dvc` command, a module for each subcommand."""
