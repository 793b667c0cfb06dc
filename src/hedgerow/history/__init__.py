"""Run after run: the log of what was issued and observed, and all that needs it."""
