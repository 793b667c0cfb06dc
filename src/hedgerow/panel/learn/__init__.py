"""Rows get their learners and their outcomes, and are played in the order of time."""
