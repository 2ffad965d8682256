"""What a user would find in a folder."""


def contents(folder):
    """Return the bytes of every file that is not hidden, by its path within the folder."""
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(f): (folder / f).read_bytes() for f in files if not f.parts[0].startswith(".")}


def hidden(folder):
    return [path.name for path in folder.glob(".*")]
