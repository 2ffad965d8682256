"""Setting finished runs side by side. Nothing here imports torch or runs code from a run."""
