"""The runs and the tables of `scripts.reproduce_table1`."""
