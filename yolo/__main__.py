"""`python -m yolo` is `yolo-dvc`."""

from yolo.cli.main import main

main()
