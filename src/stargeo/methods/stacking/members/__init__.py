"""A file for each kind of model that a stack can hold."""
