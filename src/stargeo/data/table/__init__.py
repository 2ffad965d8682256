"""`dataset=table`: a user's own table, from a file or a frame."""

from stargeo.data.table.loader import from_frame

__all__ = ["from_frame"]
