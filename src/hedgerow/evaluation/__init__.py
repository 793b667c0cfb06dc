"""Scores and hindsight oracles."""
