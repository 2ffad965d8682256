"""Writers of GeoTIFFs, spreadsheets and text tables, in which users' text stays text."""
