"""Boxes, anchors, pictures, the manifest and a model's description. Imports no torch."""
