"""The first step of a run: its tables become rows, and columns of advice."""
