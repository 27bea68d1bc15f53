"""The default network: an ImageNet backbone, a small neck, anchor heads and edge refinement."""
