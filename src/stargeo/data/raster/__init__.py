"""`dataset=raster`: imagery in raster files, with labels as a raster, points or polygons."""
