"""Each network's own params and training defaults."""
