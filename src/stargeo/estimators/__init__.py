"""The array code of the baselines that are no networks: least squares, local fits and trees."""
