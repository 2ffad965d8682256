"""The parts of `method=auto`: its folds, its members, and the weights that join them."""
