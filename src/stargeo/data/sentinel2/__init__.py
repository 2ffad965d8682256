"""Sentinel-2 L2A imagery as half-month composites, with labels from the Cropland Data Layer."""
