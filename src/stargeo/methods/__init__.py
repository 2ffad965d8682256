"""A short file per method, all with the interface in `stargeo.methods.interface`."""
