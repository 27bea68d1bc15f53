"""Dataset formats, sources and extraction. Imports no torch."""
