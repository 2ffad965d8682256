"""Downloading Sentinel-2 scenes from a STAC catalogue, and the Cropland Data Layer."""
