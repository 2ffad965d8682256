"""What runs keep on disk, and how to tell whether it is still current."""
