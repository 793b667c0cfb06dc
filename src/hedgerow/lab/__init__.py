"""The classic experiments of the field, ready to run."""
