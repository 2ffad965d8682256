"""Metrics, tables, maps and the report."""
