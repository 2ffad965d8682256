"""What a run leaves for people: metrics, tables, maps and the report."""
