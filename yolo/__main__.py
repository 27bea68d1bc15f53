"""`python -m yolo` is `yolo-dvc`."""

from yolo.commands.main import main

main()
