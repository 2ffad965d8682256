"""Benchmarks. Each module has `run(data)`, which returns a Markdown table."""
