"""Matching and the metrics built on it. Imports no torch."""
