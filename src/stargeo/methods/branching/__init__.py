"""How the STAR methods grow their tree: what joins `partition` to `training`."""
