"""`dataset=boston_mobility`: the weekly grid of visits, and its sources."""
