"""One script for each stage of dvc.yaml."""

import time

STARTED_NS = time.time_ns()  # before any of a stage's code is read
