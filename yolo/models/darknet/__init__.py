"""YOLO networks in the .cfg and .weights files of Darknet."""
