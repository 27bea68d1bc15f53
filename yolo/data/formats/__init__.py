"""One reader a format. Each has `discover`, which finds its parts in a folder, and `read`."""
