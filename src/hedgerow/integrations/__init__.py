"""Thin, optional adapters: scikit-learn and river."""
