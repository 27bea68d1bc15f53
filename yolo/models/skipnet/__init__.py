"""SkipNet, the baseline."""
