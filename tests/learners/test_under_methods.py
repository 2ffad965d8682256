"""Each learner under each method that takes one, from the config to a saved run."""
