"""The commands. Each reads its words, calls the Python API and prints."""
