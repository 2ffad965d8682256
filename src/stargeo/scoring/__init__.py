"""Scores of predictions against the truth, and what they cannot speak for."""
