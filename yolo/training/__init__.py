"""Batches, augmentation, assignment, loss and the loop."""
