"""Sampling, augmentation, the loop, optimisers, checkpoints and distributed training."""
