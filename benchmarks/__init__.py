"""Benchmarks. Run one as `python -m benchmarks.<name>`; docs/benchmarks.md has the results."""
